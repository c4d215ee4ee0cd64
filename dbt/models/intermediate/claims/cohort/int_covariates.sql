-- One row per cohort, person and covariate that has a value. A column is numeric if all its values are numbers, and
-- otherwise each of its values is a feature.

with attributes as (
    select
        person_id,
        name,
        value,
        {{ epimart.parse_number('value') }} as numeric_value
    from {{ ref('epimart', 'int_person_attributes') }}
    where name in (
        select design_columns.name from {{ source('design', 'design_columns') }} as design_columns
        where design_columns.setting = 'covariates'
    )
),

column_types as (
    select
        name,
        count(numeric_value) = count(*) as is_numeric
    from attributes
    group by name
)

select
    design_columns.cohort,
    attributes.person_id,
    concat('covariate:', attributes.name, case when column_types.is_numeric then '' else '=' || attributes.value end)
        as feature,
    case when column_types.is_numeric then attributes.numeric_value else 1 end as value,
    column_types.is_numeric
from attributes
inner join column_types on attributes.name = column_types.name
inner join {{ source('design', 'design_columns') }} as design_columns on attributes.name = design_columns.name
where design_columns.setting = 'covariates'
