"""The inputs of runs, and their present fingerprints.

An input is a whole source (`gbd`) or one part of it: a cohort (`claims:main`), a panel (`gbd:<panel_id>`) or an
image data set (`images:<dataset>`). The study's `seed` is an input of each run that took it as its default. A run
stores an entry `name=fingerprint` for each input that it read, and the view `runs` derives `is_current` by comparing
those with the present entries.
"""

import hashlib
import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

import duckdb

from warehouse.build_state import FINGERPRINT_LENGTH, BuildState
from warehouse.database import Connection, has_table, open_transaction, quote_literal
from warehouse.dbt_package import SOURCES
from warehouse.settings import MAIN_COHORT
from warehouse.study_directory import StudyDirectory

SEED_INPUT = "seed"
# Views with a row (name, content_hash) per part. They read the raw tables, so a load shows in them before a build.
PART_VIEWS = {"gbd": "int_gbd_inputs", "images": "int_image_inputs"}
COHORT_HASH_EXPRESSION = (
    "bit_xor(md5_number(concat_ws(',', set_id, person_id, index_date, sex, birth_year, split)))::varchar"
)


@dataclass(frozen=True)
class SourceInputs:
    cache_key: str  # changes with the source's files, its settings and its build
    entries: list[str]


def read_present_inputs(connection: Connection, build_state: BuildState) -> dict[str, SourceInputs]:
    """Return the inputs of each source: from `meta.inputs` where its cache key matches, or else recomputed."""
    stored_inputs, present_inputs = _read_stored_inputs(connection), {}
    for source in SOURCES:
        fingerprint = build_state.compute_input_fingerprint([source])
        cache_key = f"{fingerprint} {build_state.build_fingerprints.get(source)}"
        if source in stored_inputs and stored_inputs[source].cache_key == cache_key:
            present_inputs[source] = stored_inputs[source]
            continue
        parts = _describe_parts(connection, build_state, source)
        entries = [f"{source}:{name}={_hash_value(value)}" for name, value in parts.items()]
        present_inputs[source] = SourceInputs(cache_key, [f"{source}={fingerprint}", *entries])
    seed_entry = f"{SEED_INPUT}={build_state.settings.seed}"
    return present_inputs | {SEED_INPUT: SourceInputs(seed_entry, [seed_entry])}


def select_entries(inputs: Mapping[str, SourceInputs], names: Iterable[str]) -> list[str]:
    """Return the entries of the inputs `names`. A part that has no entry is covered by its whole source."""
    entry_by_name = {entry.rpartition("=")[0]: entry for source in inputs.values() for entry in source.entries}
    return sorted({entry_by_name.get(name) or entry_by_name[name.partition(":")[0]] for name in names})


def bind_present_inputs(connection: Connection, build_state: BuildState) -> None:
    """Make `is_current` use the present inputs on this connection, whatever `meta.inputs` holds."""
    inputs = read_present_inputs(connection, build_state)
    if inputs != _read_stored_inputs(connection):
        entries = [entry for source in inputs.values() for entry in source.entries]
        connection.execute(f"set variable present_inputs = {_format_list(entries)}")


def store_present_inputs(study: StudyDirectory, timeout_multiplier: float = 1) -> None:
    """Update `meta.inputs`, which other programs' connections use. It takes the write lock only for a change."""
    settings = study.read_settings()
    with study.connect(timeout_multiplier=timeout_multiplier) as connection:
        build_state = BuildState(connection, settings)
        inputs = read_present_inputs(connection, build_state)
        legacy_runs = connection.execute("select distinct sources from results.runs where parent_run_ids is null")
        legacy_sources = [sources for (sources,) in legacy_runs.fetchall()]
        if inputs == _read_stored_inputs(connection) and not legacy_sources:
            return
    with study.connect(write=True, timeout_multiplier=timeout_multiplier) as connection, open_transaction(connection):
        connection.execute("delete from meta.inputs")
        for source, value in inputs.items():
            row = f"{quote_literal(source)}, {quote_literal(value.cache_key)}, {_format_list(value.entries)}"
            connection.execute(f"insert into meta.inputs values ({row})")
        if legacy_sources:
            _recover_lineage(connection, build_state, inputs, legacy_sources)
        if connection.execute("from results.runs where builds is null limit 1").fetchall():
            connection.execute(Path(__file__).with_name("narrow_lineage.sql").read_text())


def _read_stored_inputs(connection: Connection) -> dict[str, SourceInputs]:
    rows = connection.execute("select source, cache_key, entries from meta.inputs").fetchall()
    return {source: SourceInputs(cache_key, entries) for source, cache_key, entries in rows}


def _describe_parts(connection: Connection, build_state: BuildState, source: str) -> dict[str, object]:
    """Return, for each part of `source`, a value that changes whenever a fresh build would change that part."""
    if source == "claims":
        return _describe_cohorts(connection, build_state)
    if source not in build_state.file_digests:
        return {}
    settings = build_state.settings.get_fingerprint_settings(source)
    settings.pop("max_rejected_share", None)  # decides whether a build passes, and changes no row
    try:
        rows = connection.execute(f"select name, content_hash from intermediate.{PART_VIEWS[source]} order by name")
    except duckdb.CatalogException, duckdb.BinderException:  # not built yet, or built for other raw tables
        return {}
    return {name: [content_hash, settings] for name, content_hash in rows.fetchall()}


def _describe_cohorts(connection: Connection, build_state: BuildState) -> dict[str, object]:
    """The files and settings show a change before a build, and the members show a change of Epimart's rules."""
    if not has_table(connection, "marts", "cohort"):
        return {}
    # The table of format 1 holds the main cohort alone, and has no column `cohort`.
    columns = connection.sql("from marts.cohort").columns
    cohort_expression = "cohort" if "cohort" in columns else quote_literal(MAIN_COHORT)
    query = f"select {cohort_expression}, {COHORT_HASH_EXPRESSION} from marts.cohort as members group by all"
    member_hashes = dict(connection.execute(query).fetchall())
    return {
        name: [build_state.compute_cohort_fingerprint(name), member_hashes.get(name)] for name in build_state.cohorts
    }


def _recover_lineage(
    connection: Connection, build_state: BuildState, inputs: Mapping[str, SourceInputs], source_lists: list[list[str]]
) -> None:
    connection.execute("create temp table recoverable (fingerprint varchar, inputs varchar[])")
    for sources in source_lists:
        names = [f"claims:{MAIN_COHORT}" if source == "claims" else source for source in sources]
        fingerprint = quote_literal(build_state.compute_input_fingerprint(sources))
        entries = _format_list(select_entries(inputs, names))
        connection.execute(f"insert into recoverable values ({fingerprint}, {entries})")
    connection.execute(Path(__file__).with_name("recover_lineage.sql").read_text())


def _hash_value(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:FINGERPRINT_LENGTH]


def _format_list(values: Iterable[str]) -> str:
    """A literal, because DuckDB imports pandas to bind a list parameter."""
    return f"[{', '.join(map(quote_literal, values))}]::varchar[]"
