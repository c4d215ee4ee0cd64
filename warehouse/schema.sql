create schema if not exists meta;
create schema if not exists raw;
create schema if not exists results;

create table if not exists meta.study (format_version integer, declarations varchar);

-- A source has a row while its marts are whole. dbt's hooks keep it: see macros/build_record.sql.
create table if not exists meta.builds (build varchar, fingerprint varchar, complete boolean);

create table if not exists raw.files (
    file_id integer,
    source varchar,
    raw_table varchar,
    name varchar,
    origin varchar,
    digest varchar,
    separator varchar,
    day_first boolean,
    simulated boolean,
    row_count bigint,
    loaded_at timestamp
);
-- These are null for a file that was loaded in format 1: see FileRecord in warehouse/loaders/file_registry.py.
alter table raw.files add column if not exists content_digest varchar;
alter table raw.files add column if not exists column_mapping varchar;
alter table raw.files add column if not exists ignored_columns varchar[];

-- The present fingerprint of each input of a source, as `name=fingerprint`: see warehouse/lineage.py.
create table if not exists meta.inputs (source varchar, cache_key varchar, entries varchar[]);

-- The cohorts that --fit-through has asked for, which every build includes: see warehouse/designs.py.
create table if not exists meta.cutoff_cohorts (base_cohort varchar, day date);

-- People erased by id, whom later loads leave out. `id_hash` is the SHA-256 of `salt` followed by the id.
create table if not exists meta.erased_persons (source varchar, salt varchar, id_hash varchar);
