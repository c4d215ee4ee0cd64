{#-
    Countries are ordered by SDI. A country's relative rank is the midpoint of its share of the cumulative population.

    The slope index is the population-weighted slope of rate on that rank. The concentration index is twice their
    weighted covariance over the mean rate. The intervals use the HC3 sandwich estimator, because a few countries have
    most of the weight, and for the concentration index the delta method.
-#}
{% set group_key = epimart.get_comparison_columns() ~ ', year' %}

with shares as (
    select
        *,
        population / sum(population) over same_year as weight,
        sum(population * rate) over same_year / sum(population) over same_year as mean_rate,
        (sum(population) over (same_year order by sdi) - sum(population) over (partition by {{ group_key }}, sdi) / 2)
        / sum(population) over same_year - 0.5 as centred_rank
    from {{ ref('epimart', 'gbd_burden') }}
    where level = 'Country' and sdi is not null and rate is not null and population > 0
    window same_year as (partition by {{ group_key }})
    qualify
        count(*) over same_year >= {{ epimart.get_min_country_count() }} and mean_rate > 0
        and count(distinct sdi) over same_year > 2
),

fits as (
    select
        *,
        sum(weight * centred_rank ** 2) over same_year as rank_variance,
        sum(weight * centred_rank * rate) over same_year / rank_variance as slope,
        weight * (1 + centred_rank ** 2 / rank_variance) as leverage,
        weight * (rate - mean_rate - slope * centred_rank) / (1 - leverage) as mean_influence,
        mean_influence * centred_rank / rank_variance as slope_influence,
        sum(weight) over lower_sdi as cumulative_population_share,
        sum(weight * rate) over lower_sdi / mean_rate as cumulative_burden_share
    from shares
    window
        same_year as (partition by {{ group_key }}),
        lower_sdi as (partition by {{ group_key }} order by sdi, location)
),

indices as (
    select
        {{ group_key }},
        count(*) as country_count,
        any_value(mean_rate) as mean_rate,
        any_value(mean_rate - slope / 2) as intercept,
        any_value(slope) as slope_index,
        any_value(2 * rank_variance * slope / mean_rate) as concentration_index,
        sqrt(sum(slope_influence ** 2)) as slope_index_error,
        sqrt(sum(
            (2 * rank_variance / mean_rate * (slope_influence - slope / mean_rate * mean_influence)) ** 2
        )) as concentration_index_error,
        {{ epimart.compute_t_critical_value('(count(*) - 2)') }} as critical_value,
        list({
            'location': location, 'iso3': iso3, 'sdi': sdi, 'rate': rate, 'population': population,
            'relative_rank': centred_rank + 0.5, 'cumulative_population_share': cumulative_population_share,
            'cumulative_burden_share': cumulative_burden_share
        } order by sdi, location) as countries
    from fits
    group by {{ group_key }}
)

select
    {{ group_key }},
    country_count,
    mean_rate,
    intercept,
    {% for index in ['slope_index', 'concentration_index'] %}
        {{ index }},
        {{ index }} - critical_value * {{ index }}_error as {{ index }}_lower,
        {{ index }} + critical_value * {{ index }}_error as {{ index }}_upper,
    {% endfor %}
    countries
from indices
