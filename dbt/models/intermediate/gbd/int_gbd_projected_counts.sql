{#-
    One row per band and future year of the counts that were forecast through a population, from the preferred such run
    of each panel. The suffix `_1` is the origin and `_2` is the future year. `Both` sums males and females.
-#}
{{ config(materialized='replaced_view') }}
{% set series_key = 'run_id, model, round, measure, cause, risk, location, location_id, is_validation, is_current' %}

with counts as (
    select
        forecasts.*,
        forecasts.value as count_2,
        forecasts.population as population_2,
        origin_bands.value as count_1,
        origin_bands.population as origin_population
    from {{ source('results', 'forecast_variants') }} as forecasts
    inner join {{ source('results', 'forecast_runs') }} as runs
        on forecasts.run_id = runs.run_id and forecasts.panel = runs.panel
    inner join {{ ref('epimart', 'int_gbd_bands') }} as origin_bands
        on
            forecasts.panel = origin_bands.panel_id and forecasts.sex = origin_bands.sex
            and forecasts.age = origin_bands.age and forecasts.origin = origin_bands.year
    where forecasts.metric = 'Number' and forecasts.population is not null
    qualify runs.precedence = min(runs.precedence) over (partition by forecasts.panel)
),

-- A count of zero implies no population at the origin. The first projected year's stands in for it.
bands as (
    select
        * exclude (origin_population),
        coalesce(origin_population, first(population_2) over (partition by panel, sex, age order by year))
            as population_1,
        count_1 / population_1 * population_2 as constant_rate_count
    from counts
),

both_sexes as (
    select
        {{ series_key }},
        panel,
        'Both' as sex,
        age,
        age_start,
        age_end,
        origin,
        year,
        sum(count_1) as count_1,
        sum(count_2) as count_2,
        sum(constant_rate_count) as constant_rate_count,
        sum(population_1) as population_1,
        sum(population_2) as population_2
    from bands
    where sex <> 'Both'
    group by {{ series_key }}, panel, age, age_start, age_end, origin, year
    having count(*) = 2
)

select * exclude (metric, value, lower, upper, population, horizon) from bands  -- noqa: AM04
union all by name
select * from both_sexes
