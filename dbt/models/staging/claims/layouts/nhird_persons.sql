select
    {{ epimart.list_person_columns(
        person_id='id', sex='id_sex', birth_date=epimart.impute_nhird_date('id_birthday'),
        enrolled_from=epimart.impute_nhird_date('id_in_date'),
        enrolled_to="case when trim(id_out_date, ' 09') <> '' then " ~ epimart.impute_nhird_date('id_out_date') ~ ' end',
        attribute_values='attribute_values'
    ) }}
from {{ source('claims', 'nhird_enrolment') }}

union all

select
    {{ epimart.list_person_columns(
        person_id='id', sex='id_s', birth_date='id_birth_y', enrolled_from="trim(prem_ym) || '01'",
        enrolled_to="strftime(last_day(try_strptime(trim(prem_ym), '%Y%m')), '%Y-%m-%d')",
        attribute_values='attribute_values'
    ) }}
from {{ source('claims', 'nhird_monthly_enrolment') }}

union all

-- These rows are counted as registry entries or as diagnoses, so their file_id is null here.
select
    {{ epimart.list_person_columns(
        file_id='null', person_id='id', death_date=epimart.impute_nhird_date('death_date')
    ) }}
from {{ source('claims', 'nhird_catastrophic_illness') }}
where trim(death_date, ' 09') <> ''
