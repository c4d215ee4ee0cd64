select
    file_id,
    id as person_id,
    {{ epimart.impute_nhird_date('diag_dt') }} as date,
    casite as site,
    null as icd9,
    behaviour,
    histology
from {{ source('claims', 'nhird_cancer_registry') }}

union all by name

select
    file_id,
    id as person_id,
    {{ epimart.impute_nhird_date('appl_date') }} as date,
    case when trim(code) like 'C%' then left(replace(trim(code), '.', ''), 4) end as site,
    case when trim(code) not like 'C%' then code end as icd9
from {{ source('claims', 'nhird_catastrophic_illness') }}
where {{ epimart.is_cancer_certificate() }}
