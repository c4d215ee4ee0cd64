{#- A hash of each data set, for warehouse/lineage.py. It reads the raw rows, so a load shows here before a build. -#}
{{ config(materialized='view') }}
{% set hashed_columns = [
    'path', 'patient_id', 'lower(label)', 'split', 'group_id', 'digest', 'mask_digest',
    'pixel_spacing_mm', 'window_low', 'window_high'
] %}

select
    dataset as name,
    {{ epimart.aggregate_row_hash(hashed_columns) }} as content_hash
from {{ ref('epimart', 'int_listed_images') }}
where reason is null
group by dataset
