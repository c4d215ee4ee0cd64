{#-
    The sets of age bands that hold all of a series' burden, so that every other age is zero. GBD omits the ages at
    which it does not model a cause, and only a total distinguishes those from ages that were not downloaded.

    The bands must give the total in every year that has one. The most exact total decides: the count for all ages,
    then the rate for all ages with a loaded population, then GBD's age-standardized rate.
-#}
{% set series_key = 'round, measure, cause, risk, location, location_id, sex' %}
{% set count_tolerance = 2e-5 %}
{# GBD publishes its standard populations rounded, and its own rates differ from ours by up to about 0.1%. #}
{% set standardised_tolerance = 2e-3 %}
{% set rounding_error = 0.005 %}

with totals as (
    select
        loaded.*,
        populations.population
    from {{ ref('epimart', 'int_gbd_loaded_estimates') }} as loaded
    left join {{ ref('epimart', 'int_gbd_population_panels') }} as panels on loaded.panel_id = panels.panel_id
    left join {{ ref('epimart', 'int_gbd_populations') }} as populations
        on {{ epimart.is_population_of('populations', 'panels', 'loaded') }}
    where loaded.age in ('All ages', 'Age-standardized', 'Unknown') and not loaded.is_table_total
),

weighted_bands as (
    select
        bands.*,
        weights.standard,
        weights.weight
    from {{ ref('epimart', 'int_gbd_bands') }} as bands
    inner join {{ ref('epimart', 'int_gbd_band_weights') }} as weights on bands.age = weights.age
    semi join totals on bands.panel_id = totals.panel_id and bands.sex = totals.sex and bands.year = totals.year
    where
        (weights.standard = 'GBD 2019' and coalesce(try_cast(bands.round as integer) < 2021, true))
        or (weights.standard = 'GBD 2021' and coalesce(try_cast(bands.round as integer) >= 2021, true))
),

band_sums as (
    select
        panel_id,
        {{ series_key }},
        metric,
        year,
        standard,
        {{ epimart.aggregate_age_coverage() }} as age_coverage,
        sum(value) as value_sum,
        sum(value * population) as population_weighted_sum,
        sum(value * weight) as standardised_sum,
        if(bool_and(value = round(value, 2)) and bool_or(value <> floor(value)), count(*) * {{ rounding_error }}, 0)
            as max_rounding_error
    from weighted_bands
    group by all
),

comparisons as (
    select
        band_sums.*,
        case
            when totals.age = 'All ages' and totals.metric = 'Number' then 1
            when totals.age = 'All ages' and totals.metric = 'Rate' and totals.population > 0 then 2
            when totals.age = 'Age-standardized' and totals.metric = 'Rate' and not totals.is_registry then 3
        end as precedence,
        case precedence
            when 1
                then
                    abs(band_sums.value_sum + coalesce(unknown_ages.value, 0) - totals.value)
                    <= {{ count_tolerance }} * abs(totals.value) + band_sums.max_rounding_error
            when 2
                then
                    abs(band_sums.population_weighted_sum / totals.population - totals.value)
                    <= {{ count_tolerance }} * abs(totals.value)
            when 3
                then abs(band_sums.standardised_sum - totals.value) <= {{ standardised_tolerance }} * abs(totals.value)
        end as is_equal
    from band_sums
    inner join totals
        on band_sums.panel_id = totals.panel_id and band_sums.sex = totals.sex and band_sums.year = totals.year
    left join totals as unknown_ages
        on
            totals.panel_id = unknown_ages.panel_id and totals.sex = unknown_ages.sex
            and totals.year = unknown_ages.year and unknown_ages.age = 'Unknown'
    where precedence is not null and totals.value <> 0
    qualify precedence = min(precedence) over (
        partition by band_sums.{{ series_key | replace(', ', ', band_sums.') }}, band_sums.age_coverage
    )
),

matching_standards as (
    select
        {{ series_key }},
        age_coverage
    from comparisons
    group by {{ series_key }}, age_coverage, standard
    having bool_and(coalesce(is_equal, false))
),

complete_series as (
    select distinct * from matching_standards
)

-- Forecasts derive both sexes from males and females.
select * from complete_series  -- noqa: AM04
union
select * replace ('Both' as sex)  -- noqa: AM04
from complete_series
where sex <> 'Both'
qualify count(*) over (partition by {{ series_key | replace(', sex', '') }}, age_coverage) = 2
