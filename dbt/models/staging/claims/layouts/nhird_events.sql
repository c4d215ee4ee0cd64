-- Taiwan changed to ICD-10-CM on 1 January 2016, and kept the names of the ICD9CM columns.

with claims as (
    {{ epimart.unnest_codes(source('claims', 'nhird_claims')) }}

    union all by name

    select
        file_id,
        1 as row_code_count,
        id,
        appl_date as date,
        code
    from {{ source('claims', 'nhird_catastrophic_illness') }}
    where not {{ epimart.is_cancer_certificate() }}
)

select
    {{ epimart.list_event_columns(
        "'diagnosis'", person_id='id', date=epimart.impute_nhird_date('date'), has_code_list=true,
        code_system="case when regexp_extract(date, '(?:19|20)[0-9]{2}') < '2016' then 'icd9' else 'icd10' end"
    ) }}
from claims
