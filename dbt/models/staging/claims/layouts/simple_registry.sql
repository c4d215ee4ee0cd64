select
    file_id,
    person_id,
    date,
    site,
    cast(null as string) as icd9,
    behaviour,
    histology
from {{ source('claims', 'registry') }}
