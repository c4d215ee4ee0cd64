-- The tables that warehouse/design_tables.py fills. Most columns of `designs` are the settings of the same name.
create or replace table {schema}.designs (
    cohort varchar,
    base_cohort varchar,
    outcome_title varchar,
    outcome_source varchar,
    is_cancer boolean,
    has_sites boolean,
    is_claimed_outcome_earlier_disease boolean,
    -- These four are text for display. design_codes has the ranges.
    outcome_codes varchar,
    outcome_sites varchar,
    earlier_disease_codes varchar,
    non_feature_codes varchar,
    confirmation_window_days integer,
    require_confirmation boolean,
    cases_from date,
    cases_to date,
    min_age integer,
    max_age integer,
    controls_per_case integer,
    control_pool varchar,
    washout_days integer,
    enrolment_gap_days integer,
    workup_days integer,
    required_list_count integer,
    has_code_list_criteria boolean,
    stated_registry_from date,
    stated_registry_to date,
    history_setting varchar, -- null if both care settings count
    lookback_years integer,
    lookback_days integer,
    lag_days integer,
    data_through date,
    seed integer,
    test_hash_limit bigint,
    validation_hash_limit bigint
);

create or replace table {schema}.design_codes (
    cohort varchar,
    role varchar,
    system varchar,
    first_code varchar,
    last_code varchar,
    name varchar,
    weight integer,
    includes_mapped boolean
);

create or replace table {schema}.design_columns (cohort varchar, setting varchar, name varchar);

create table if not exists {schema}.code_titles (system varchar, code varchar, title varchar);
