{#-
    Counts and rates, each with its population, and both sexes together where only males and females are loaded.

    The population is the loaded one of the same round if there is one, and otherwise the one that the count and the
    rate imply. Files of unknown round may be from different rounds, so for them a loaded population only fills
    missing values. A count of zero implies none, so it is interpolated on the log scale from the years beside it, or
    extrapolated for up to `max_extrapolation_years`. An age-standardized rate has the population of all ages.
-#}
{% set max_extrapolation_years = 5 %}

with estimates as not materialized (
    select
        *,
        {{ epimart.compute_topic_id() }} as topic_id
    from {{ ref('epimart', 'gbd_estimates') }}
    where metric in ('Number', 'Rate') and measure <> 'Population'
),

implied as (
    select
        topic_id,
        sex,
        age,
        year,
        1e5 * max(value) filter (metric = 'Number') / nullif(max(value) filter (metric = 'Rate'), 0) as quotient,
        case when quotient > 0 then quotient end as population
    from estimates
    group by topic_id, sex, age, year
    having count(*) = 2
),

interpolated as (
    select
        implied.topic_id,
        implied.sex,
        implied.age,
        implied.year,
        exp(fill(ln(implied.population)) over (same_series order by implied.year)) as population
    from implied
    semi join implied as gaps
        on
            implied.topic_id = gaps.topic_id and implied.sex = gaps.sex and implied.age = gaps.age
            and gaps.population is null
    window same_series as (partition by implied.topic_id, implied.sex, implied.age)
    qualify
        min(implied.year) filter (implied.population > 0) over same_series
        <= implied.year + {{ max_extrapolation_years }}
        and max(implied.year) filter (implied.population > 0) over same_series
        >= implied.year - {{ max_extrapolation_years }}
),

cells as (
    select
        estimates.*,
        coalesce(
            case when estimates.round <> 'unknown' then populations.population end,
            implied.population,
            populations.population,
            interpolated.population
        ) as population
    from estimates
    {% for relation in ['implied', 'interpolated'] %}
        left join {{ relation }}
            on
                estimates.topic_id = {{ relation }}.topic_id and estimates.sex = {{ relation }}.sex
                and estimates.age = {{ relation }}.age and estimates.year = {{ relation }}.year
    {% endfor %}
    left join {{ ref('epimart', 'int_gbd_population_panels') }} as panels on estimates.panel_id = panels.panel_id
    left join {{ ref('epimart', 'int_gbd_populations') }} as populations
        on {{ epimart.is_population_of('populations', 'panels', 'estimates') }} and populations.population > 0
),

loaded_both_sexes as (
    select
        panel_id,
        year,
        list(age) as ages,
        bool_or(is_band) as has_bands
    from estimates
    where sex = 'Both'
    group by panel_id, year
),

-- Uncertainty intervals do not add up, so a sum has none.
both_sexes as (
    select
        males.* replace (  -- noqa: RF02
            'Both' as sex,
            case
                when males.metric = 'Number' or (males.value = 0 and females.value = 0) then males.value + females.value
                else
                    (males.value * males.population + females.value * females.population)
                    / (males.population + females.population)
            end as value,
            null as lower,
            null as upper,
            males.population + females.population as population,
            males.is_band and females.is_band and not coalesce(loaded.has_bands, false) as is_band
        )
    from cells as males
    inner join cells as females
        on
            males.panel_id = females.panel_id and males.age = females.age and males.year = females.year
            and males.period_years = females.period_years
    left join loaded_both_sexes as loaded on males.panel_id = loaded.panel_id and males.year = loaded.year
    where
        males.sex = 'Male' and females.sex = 'Female' and males.age <> 'Age-standardized'
        and not coalesce(list_contains(loaded.ages, males.age), false)
)

select
    *,  -- noqa: AM04
    false as is_sum_of_sexes
from cells
union all
select
    *,
    true as is_sum_of_sexes
from both_sexes
where value is not null
