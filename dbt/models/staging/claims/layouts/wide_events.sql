-- An extract that the setting claims_columns maps with several code columns, or with a rule for inpatient claims.

with codes as (
    {{ epimart.unnest_codes(source('claims', 'wide_diagnoses'), has_procedures=true) }}
),

events as (
    select
        * exclude (setting),
        case
            when file_setting is not null then file_setting
            when {{ epimart.nullify_blank('admission_date') }} is not null then 'inpatient'
            when inpatient_values is null then setting
            when list_contains(string_split(inpatient_values, chr(10)), lower(trim(setting))) then 'inpatient'
        end as setting
    from codes
)

select {{ epimart.list_event_columns('kind', code_system='code_system', has_code_list=true) }}
from events
