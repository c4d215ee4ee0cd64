-- Each file's dates, with the code system of its ambiguous V and E codes on that date, or null if it is unknown. The
-- system comes from the setting icd10_from, or else from the dates of the file's codes that are valid in only one
-- system.

with unambiguous_codes as (
    select distinct
        kind,
        raw_code,
        code_system,
        concept_id,
        setting,
        system
    from {{ ref('epimart', 'int_claim_codes') }}
    where is_era_evidence and rejection_reason is null
),

days as (
    select distinct
        file_id,
        date,
        day
    from {{ ref('epimart', 'int_claim_days') }}
),

icd10_start as (
    select
        claims.file_id,
        min(days.day) as first_day
    from {{ ref('epimart', 'stg_event_rows') }} as claims
    inner join unambiguous_codes
        on {{ epimart.match_code_key('unambiguous_codes') }} and unambiguous_codes.system = 'icd10'
    inner join days on {{ epimart.match_date_key('days') }}
    group by claims.file_id
),

icd9_end as (
    select
        claims.file_id,
        max(days.day) as last_day
    from {{ ref('epimart', 'stg_event_rows') }} as claims
    inner join icd10_start on claims.file_id = icd10_start.file_id
    inner join unambiguous_codes
        on {{ epimart.match_code_key('unambiguous_codes') }} and unambiguous_codes.system = 'icd9'
    inner join days on {{ epimart.match_date_key('days') }}
    group by claims.file_id
)

select
    days.file_id,
    days.date,
    days.day,
    case
        when days.day < {{ epimart.get_date_setting('icd10_from') }} then 'icd9'
        when days.day >= {{ epimart.get_date_setting('icd10_from') }} then 'icd10'
        when icd10_start.first_day is null then 'icd9'
        when icd9_end.last_day is null then 'icd10'
        when days.day < icd10_start.first_day and days.day <= icd9_end.last_day then 'icd9'
        when days.day >= icd10_start.first_day and days.day > icd9_end.last_day then 'icd10'
    end as system
from days
left join icd10_start on days.file_id = icd10_start.file_id
left join icd9_end on days.file_id = icd9_end.file_id
