-- A MEDS code starts with its vocabulary or its kind: ICD10CM/J44.9, DIAGNOSIS//ICD//10//J449, LAB//50912//mg/dL. An
-- event is inpatient from an admission to the discharge that follows it.
{% set diagnosis_vocabulary_pattern = 'ICD-?(9|10)-?(CM)?|SNOMED|READ' %}
{% set drug_pattern = 'MEDICATION|DRUG|PRESCRIPTION|INFUSION.*|RXNORM.*|NDC|ATC|CVX' %}

with meds_rows as (
    select
        *,
        upper(split_part(code, '/', 1)) as prefix,
        try_cast(left(time, 10) as date) as day
    from {{ source('claims', 'meds_events') }}
    where {{ epimart.classify_meds_row() }} = 'event'
),

stay_bounds as (
    select
        subject_id,
        time,
        try_cast(left(time, 10) as date) as day,
        code like 'HOSPITAL_DISCHARGE%' as is_discharge
    from {{ source('claims', 'meds_events') }}
    where code like 'HOSPITAL_ADMISSION%' or code like 'HOSPITAL_DISCHARGE%' or code in ('Visit/IP', 'Visit/ERIP')
),

stays as (
    select
        subject_id as person_id,
        day as first_day,
        case when not is_discharge and lead(is_discharge) over by_time then lead(day) over by_time end as last_day
    from stay_bounds
    window by_time as (partition by subject_id order by time, is_discharge)
),

stay_days as (
    {{ epimart.select_stay_days('stays') }}
),

classified_rows as (
    select
        *,
        case
            when prefix = 'DIAGNOSIS' or {{ epimart.is_full_match('prefix', diagnosis_vocabulary_pattern) }}
                then 'diagnosis'
            when {{ epimart.is_full_match('prefix', drug_pattern) }} then 'drug'
            when prefix in ('LAB', 'LOINC') or {{ epimart.nullify_blank('numeric_value') }} is not null
                then 'measurement'
            else 'procedure'
        end as kind
    from meds_rows
),

events as (
    select
        classified_rows.file_id,
        classified_rows.subject_id as person_id,
        classified_rows.time as date,
        classified_rows.kind,
        classified_rows.numeric_value,
        case
            when classified_rows.kind = 'diagnosis' then regexp_replace(classified_rows.code, '^.*/', '')
            when classified_rows.prefix in ('ATC', 'NDC', 'CPT4', 'HCPCS', 'LOINC')
                then regexp_replace(classified_rows.code, '^[^/]*/+', '')
            else classified_rows.code
        end as code,
        case
            when classified_rows.kind = 'diagnosis'
                then regexp_replace(classified_rows.code, '(?i)^DIAGNOSIS|/[^/]*$|/', '', 'g')
        end as code_system,
        case when stay_days.day is not null then 'inpatient' end as setting
    from classified_rows
    left join stay_days on classified_rows.subject_id = stay_days.person_id and classified_rows.day = stay_days.day
)

select {{ epimart.list_event_columns('kind', code_system='code_system', value='numeric_value') }}
from events
