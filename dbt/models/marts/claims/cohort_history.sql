-- One row per member and ICD-9 category seen in the look-back, with how many years before it was first seen.

select
    cohort,
    set_id,
    person_id,
    substr(feature, length('icd9:') + 1) as icd9,
    years_before
from {{ ref('epimart', 'features') }}
where feature like 'icd9:%' and feature not like '%.%'
