-- One row per person and further column of the person files that has a value. If a person's rows differ, the value is
-- that of the earliest spell, because a later one may follow the outcome.
{{ config(materialized='replaced_view') }}

with attributes as (
    select
        person_id,
        spell_from,
        {{ epimart.unnest_pairs('attribute_names', 'attribute_values') }}
    from {{ ref('epimart', 'int_person_rows') }}
    where rejection_reason is null and attribute_values is not null
),

ranked_attributes as (
    select
        person_id,
        name,
        trim(value) as value,
        row_number() over (partition by person_id, name order by spell_from nulls first, trim(value)) as value_rank
    from attributes
    -- None is a category, as in smoking=none, although it is a missing date or code.
    where {{ epimart.nullify_blank('value') }} is not null or upper(trim(value)) = 'NONE'
)

select
    person_id,
    name,
    value
from ranked_attributes
where value_rank = 1
