{{ config(materialized='view') }}

select
    file_id,
    'row' as scope,
    reason,
    concat_ws(', ', path, patient_id, label) as content
from {{ ref('epimart', 'int_listed_images') }}
where reason is not null
