-- The staging contract for a cancer registry, as text. A row has an ICD-O-3 site or an ICD-9 code.
{{ config(materialized=epimart.get_staging_materialization()) }}

with layouts as (
    {{ epimart.union_layouts('registry', ['simple', 'nhird']) }}
)

select
    file_id,
    {{ epimart.normalize_id('person_id') }} as person_id,
    date,
    upper(replace(trim(site), '.', '')) as site,
    replace(trim(icd9), '.', '') as icd9,
    upper({{ epimart.nullify_blank('behaviour') }}) as behaviour,
    upper({{ epimart.nullify_blank('histology') }}) as histology
from layouts
