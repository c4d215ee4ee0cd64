{#-
    Totals of forecasts. Each total is made from the bands of one run, including bands that a later run has forecast
    again. Its bounds are from the run's joint draws. A run without draws has the totals of its bands' bounds, which are
    wider.
-#}
{{ config(materialized='replaced_view', schema='main') }}
{% set run_columns = 'panel, origin, horizon, is_validation, is_current' %}
{% set panel_key = 'run_id, model, round, measure, metric, cause, risk, location, location_id, ' ~ run_columns %}
{% set value_columns = ['value', 'lower', 'upper'] %}

with variants as (
    select distinct
        run_id,
        panel,
        horizon,
        is_validation,
        is_current
    from {{ source('results', 'forecast_variants') }}
),

forecasts as (
    select
        stored.* exclude (is_validation),  -- noqa: RF02
        variants.* exclude (run_id, panel),  -- noqa: RF02
        stored.panel = left(stored.panel, 16) as is_band
    from {{ source('all_results', 'forecasts') }} as stored
    inner join variants on stored.run_id = variants.run_id and stored.panel = variants.panel
),

-- The male share of each band in the last observed year: solved from the estimates for males, females and both sexes,
-- or else taken from the population.
male_shares as (
    select
        estimates.panel_id as panel,
        estimates.age,
        estimates.year as origin,
        {% for sex in ['Male', 'Female', 'Both'] %}
            max(estimates.value) filter (estimates.sex = '{{ sex }}') as {{ sex | lower }}_value,
        {% endfor %}
        max(bands.population) filter (estimates.sex = 'Male') as male_population,
        max(bands.population) filter (estimates.sex = 'Female') as female_population,
        case
            when male_value = female_value then 0.5
            when both_value is not null
                then least(greatest((both_value - female_value) / (male_value - female_value), 0), 1)
            when max(estimates.metric) = 'Rate' then male_population / (male_population + female_population)
        end as male_share
    from {{ ref('epimart', 'gbd_estimates') }} as estimates
    left join {{ ref('epimart', 'int_gbd_bands') }} as bands
        on
            estimates.panel_id = bands.panel_id and estimates.sex = bands.sex
            and estimates.age = bands.age and estimates.year = bands.year
    where estimates.is_band and estimates.year in (select forecasts.origin from forecasts)
    group by estimates.panel_id, estimates.age, estimates.year
),

weighted_forecasts as (
    select
        forecasts.*,
        case
            when forecasts.metric = 'Number' then 1
            when count(forecasts.population) over same_band = 2
                then forecasts.population / sum(forecasts.population) over same_band
            when forecasts.sex = 'Male' then shares.male_share
            else 1 - shares.male_share
        end as weight
    from forecasts
    left join male_shares as shares
        on forecasts.panel = shares.panel and forecasts.age = shares.age and forecasts.origin = shares.origin
    where forecasts.sex <> 'Both'
    window same_band as (partition by forecasts.run_id, forecasts.panel, forecasts.age, forecasts.year)
),

both_sexes as (
    select
        {{ panel_key }},
        is_band,
        'Both' as sex,
        age,
        age_start,
        age_end,
        year,
        sum(population) as population,
    {% for column in value_columns %}
        sum({{ column }} * weight) as {{ column }}
        {{ ',' if not loop.last }}
    {% endfor %}
    from weighted_forecasts
    group by {{ panel_key }}, is_band, age, age_start, age_end, year
    having count(weight) = 2
),

all_bands as (
    select * from forecasts  -- noqa: AM07
    where is_band
    union all by name
    select * from both_sexes
    where is_band
),

-- The oldest bands are pooled by their future populations, or else by those of the origin.
rates as (
    select
        all_bands.* exclude (population),  -- noqa: RF02
        coalesce(all_bands.population, bands.population) as population
    from all_bands
    left join {{ ref('epimart', 'int_gbd_bands') }} as bands
        on
            all_bands.panel = bands.panel_id and all_bands.sex = bands.sex
            and all_bands.age = bands.age and all_bands.origin = bands.year
    where all_bands.metric = 'Rate'
),

standardised as (
    {{ epimart.standardise_rates('rates', panel_key ~ ', sex', value_columns, 'population') }}
),

totals as (
    select
        {{ panel_key }},
        sex,
        {{ epimart.aggregate_age_range() }} as age,
        null::varchar as standard,
        year,
    {% for column in value_columns %}
        sum({{ column }}) as {{ column }}
        {{ ',' if not loop.last }}
    {% endfor %}
    from all_bands
    where metric = 'Number'
    group by {{ panel_key }}, sex, year
    having count(*) > 1
    union all by name
    select
        * exclude (is_band, age_start, age_end, population),
        age as band
    from both_sexes
    union all by name
    select
        * exclude (standard_share, ages),
        'Age-standardized (' || ages || ')' as age
    from standardised
)

select
    totals.* exclude (band) replace (  -- noqa: AM04, RF02
        coalesce(totals.value * bounds.lower_ratio, totals.lower) as lower,
        coalesce(totals.value * bounds.upper_ratio, totals.upper) as upper
    )
from totals
left join {{ source('all_results', 'forecast_total_bounds') }} as bounds
    on
        totals.run_id = bounds.run_id and totals.panel = bounds.panel and totals.sex = bounds.sex
        and totals.year = bounds.year and totals.band is not distinct from bounds.age
        and totals.standard is not distinct from bounds.standard
