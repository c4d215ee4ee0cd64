{#-
    The input of the trend analyses: every loaded series, both sexes together, totals over the age bands, and every
    series that Epimart standardises. The `panel_id` of a derived series is that of its counts or its rates: the hash of
    either covers both. `is_selected` marks the chosen years and ages.
-#}
{{ config(materialized='replaced_view') }}
{% set topic_key = 'round, measure, cause, risk, location, location_id' %}

with age_groups as not materialized (
    select * from {{ ref('epimart', 'int_gbd_cells') }}  -- noqa: AM07
    union all by name
    select * from {{ ref('epimart', 'gbd_estimates') }}
    where metric not in ('Number', 'Rate') or measure = 'Population'
),

totals as not materialized (
    select
        totals.*,
        metrics.metric,
        case metrics.metric when 'Number' then totals.count else 1e5 * totals.count / totals.population end as value
    from {{ ref('epimart', 'int_gbd_totals') }} as totals
    cross join (values ('Number'), ('Rate')) as metrics (metric)
    anti join {{ ref('epimart', 'int_gbd_cells') }} as cells
        on
            totals.topic_id = cells.topic_id and totals.sex = cells.sex and totals.year = cells.year
            and totals.ages = cells.age and metrics.metric = cells.metric
)

select  -- noqa: AM07
    panel_id,
    {{ topic_key }},
    sex,
    metric,
    age,
    null::varchar as standard,
    year,
    value,
    lower,
    upper,
    population,
    {{ epimart.get_finite_age_end() }} - age_start as age_width,
    {{ epimart.is_chosen_year() }} and {{ epimart.is_chosen_age() }} as is_selected
from age_groups
union all by name
select
    panel_id,
    {{ topic_key }},
    sex,
    metric,
    ages as age,
    year,
    value,
    population,
    age_width,
    is_selected
from totals
where value is not null
union all by name
select
    panel_id,
    {{ topic_key }},
    sex,
    'Rate' as metric,
    'Age-standardized (' || ages || ')' as age,
    standard,
    year,
    value,
    is_selected
from {{ ref('epimart', 'gbd_standardised_rates') }}
