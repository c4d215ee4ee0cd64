-- One row per staged event that is rejected, or that is used without its value, in which case `reason` is null.

with invalid_or_ambiguous_codes as (
    select distinct
        kind,
        raw_code,
        code_system,
        concept_id,
        setting,
        is_ambiguous,
        rejection_reason
    from {{ ref('epimart', 'int_claim_codes') }}
    where
        rejection_reason is not null
        or (is_ambiguous and (select bool_or(eras.system is null) from {{ ref('epimart', 'int_code_eras') }} as eras))
),

invalid_or_ambiguous_days as (
    select *
    from {{ ref('epimart', 'int_code_eras') }}
    where day is null or system is null
),

validated_events as (
    select
        claims.file_id,
        claims.row_id,
        claims.row_code_count,
        claims.person_id,
        claims.date,
        claims.kind,
        claims.code,
        claims.code_system,
        claims.concept_id,
        claims.setting,
        claims.value,
        case
            when days.file_id is not null and days.day is null then 'the date is not a date'
            when persons.person_id is null then '{{ epimart.get_unknown_person_reason() }}'
            when codes.rejection_reason is not null then codes.rejection_reason
            when codes.is_ambiguous and days.file_id is not null
                then 'the code is in both ICD-9 and ICD-10; add a code_system column or set icd10_from'
        end as reason,
        case
            when claims.value is null then false
            when {{ epimart.parse_number('claims.value') }} is not null then false
            else {{ epimart.nullify_blank('claims.value') }} is not null
        end as has_invalid_value
    from {{ ref('epimart', 'stg_event_rows') }} as claims
    left join invalid_or_ambiguous_codes as codes on {{ epimart.match_code_key('codes') }}
    left join invalid_or_ambiguous_days as days on {{ epimart.match_date_key('days') }}
    left join {{ ref('epimart', 'int_persons') }} as persons on claims.person_id = persons.person_id
)

select * from validated_events
where reason is not null or has_invalid_value
