-- The staging contract for events, as text: one row per code. The macro list_event_columns describes the columns.
{{ config(materialized=epimart.get_staging_materialization()) }}

with layouts as (
    {{ epimart.union_layouts('events', ['simple', 'wide', 'synpuf', 'omop', 'meds', 'nhird']) }}
    {% for model_name in epimart.parse_list('event_models') %}
        union all
        {{ epimart.select_model_events(model_name, -loop.index) }}
    {% endfor %}
)

select
    file_id,
    row_id,
    row_code_count,
    {{ epimart.normalize_id('person_id') }} as person_id,
    -- Removing the time reduces the number of distinct strings that int_claim_days must parse.
    case
        when date not like '%:%' then date
        when date like '____-__-__%' then left(date, 10)
        else regexp_replace(date, '[ T:]+[0-9]{1,2}:[0-9]{2}.*', '')
    end as date,
    kind,
    code,
    code_system,
    concept_id,
    setting,
    is_provisional,
    value
from layouts
