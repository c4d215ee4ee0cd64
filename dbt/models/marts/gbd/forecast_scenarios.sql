{#- Total counts if the origin's rates stay constant or change by 1% a year, beside the forecast. -#}
{{ config(materialized='replaced_view', schema='main') }}
{% set series_key = 'run_id, model, round, measure, cause, risk, location, location_id, sex' %}

with scenarios (scenario, yearly_factor) as (
    values ('forecast', null), ('constant rates', 1.0), ('rates up 1% a year', 1.01), ('rates down 1% a year', 0.99)
),

scenario_counts as (
    select
        counts.*,
        scenarios.scenario,
        scenarios.yearly_factor
    from {{ ref('epimart', 'int_gbd_projected_counts') }} as counts
    cross join scenarios
),

totals as (
    select
        {{ series_key }},
        {{ epimart.aggregate_age_range() }} as ages,
        scenario,
        origin,
        year,
        sum(coalesce(constant_rate_count * power(yearly_factor, year - origin), count_2)) as value,
        panel,
        is_validation,
        is_current
    from scenario_counts
    group by {{ series_key }}, scenario, origin, year, panel, is_validation, is_current
)

select
    totals.* exclude (panel),  -- noqa: AM04, RF02
    totals.value * bounds.lower_ratio as lower,
    totals.value * bounds.upper_ratio as upper
from totals
left join {{ source('all_results', 'forecast_total_bounds') }} as bounds
    on
        totals.run_id = bounds.run_id and totals.panel = bounds.panel and totals.sex = bounds.sex
        and totals.year = bounds.year and totals.scenario = 'forecast'
        and bounds.age is null and bounds.standard is null
