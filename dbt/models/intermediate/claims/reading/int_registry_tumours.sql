-- One row per valid registry row. It has an ICD-O-3 site such as C341, or else an undotted ICD-9 code.
{{ config(materialized='replaced_view') }}

select
    person_id,
    day,
    site,
    icd9,
    behaviour,
    histology
from {{ ref('epimart', 'int_registry_rows') }}
where rejection_reason is null
