-- The staging contract for persons, as text. The macro list_person_columns describes the columns.
{{ config(materialized=epimart.get_staging_materialization()) }}

with layouts as (
    {{ epimart.union_layouts('persons', ['simple', 'synpuf', 'omop', 'meds', 'nhird']) }}
)

select
    layouts.file_id,
    nullif({{ epimart.normalize_id('layouts.person_id') }}, '') as person_id,
    layouts.has_demographics,
    layouts.sex,
    layouts.birth_date,
    layouts.has_spell,
    layouts.enrolled_from,
    layouts.enrolled_to,
    layouts.observable,
    layouts.death_date,
    coalesce(layouts.attribute_names, headers.attribute_names) as attribute_names,
    layouts.attribute_values
from layouts
left join {{ source('claims', 'claims_headers') }} as headers on layouts.file_id = headers.file_id
