with persons as (
    select
        *,
        case try_cast(gender_concept_id as bigint) when 8507 then 'M' when 8532 then 'F' end as sex,
        concat_ws(
            '-',
            {{ epimart.normalize_id('year_of_birth') }},
            coalesce(nullif(try_cast(month_of_birth as integer), 0), 7),
            coalesce(nullif(try_cast(day_of_birth as integer), 0), 1)
        ) as birth_date
    from {{ source('claims', 'omop_person') }}
)

select {{ epimart.list_person_columns(sex='sex', birth_date='birth_date', attribute_values='attribute_values') }}
from persons

union all

select
    {{ epimart.list_person_columns(
        enrolled_from='observation_period_start_date', enrolled_to='observation_period_end_date'
    ) }}
from {{ source('claims', 'omop_observation_period') }}

union all

select {{ epimart.list_person_columns(death_date='coalesce(' ~ epimart.nullify_blank('death_date') ~ ", 'missing')") }}
from {{ source('claims', 'omop_death') }}
