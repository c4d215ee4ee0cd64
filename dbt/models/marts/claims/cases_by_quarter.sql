-- One row per cohort and quarter, from its first case to the end of its study period. A fall shows data that tails off.
{% set to_quarter_number = 'year({0}) * 4 + quarter({0}) - 1' %}

with case_counts as (
    select
        cohort,
        {{ to_quarter_number.format('index_date') }} as quarter_number,
        count(*) as cases
    from {{ ref('epimart', 'cohort') }}
    where is_case
    group by cohort, {{ to_quarter_number.format('index_date') }}
),

ranges as (
    select
        case_counts.cohort,
        min(case_counts.quarter_number) as first_number,
        greatest(
            max(case_counts.quarter_number),
            max({{ to_quarter_number.format('least(designs.covered_to, designs.cases_to)') }})
        ) as last_number
    from case_counts
    inner join {{ ref('epimart', 'int_designs') }} as designs on case_counts.cohort = designs.cohort
    group by case_counts.cohort
),

offsets as (
    select
        cohort,
        first_number,
        {{ epimart.unnest_range('last_number - first_number + 1') }} as quarter_offset
    from ranges
),

quarters as (
    select
        cohort,
        first_number + quarter_offset as quarter_number
    from offsets
)

select
    quarters.cohort,
    make_date(cast(floor(quarters.quarter_number / 4) as integer), quarters.quarter_number % 4 * 3 + 1, 1) as quarter,
    coalesce(case_counts.cases, 0) as cases
from quarters
left join case_counts on quarters.cohort = case_counts.cohort and quarters.quarter_number = case_counts.quarter_number
order by quarters.cohort, quarter
