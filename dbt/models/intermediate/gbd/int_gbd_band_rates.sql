{#-
    The rates to standardise: the loaded ones if there are any, and otherwise the counts divided by their population.
    Counts in narrower bands than the population's are summed first.
-#}
{{ config(materialized='ephemeral') }}
{% set series_key = 'round, measure, cause, risk, location, location_id, sex' %}

with rates as (
    select * replace (case when metric = 'Rate' then value else 1e5 * value / population end as value)
    from {{ ref('epimart', 'int_gbd_bands') }}
    where metric = 'Rate' or population is not null
    qualify metric = max(metric) over (partition by topic_id, sex, year)
),

pooled_rates as (
    select
        {% for column in ['topic_id', 'panel_id', 'metric', 'year'] + series_key.split(', ') %}
            counts.{{ column }},
        {% endfor %}
        groups.age,
        groups.age_start,
        groups.age_end,
        groups.value as population,
        1e5 * sum(counts.value) / max(groups.value) as value
    from {{ ref('epimart', 'int_gbd_bands') }} as counts
    inner join {{ ref('epimart', 'int_gbd_population_panels') }} as panels on counts.panel_id = panels.panel_id
    inner join {{ ref('epimart', 'int_gbd_loaded_estimates') }} as groups
        on
            panels.population_panel_id = groups.panel_id and counts.sex = groups.sex and counts.year = groups.year
            and counts.period_years = groups.period_years and {{ epimart.is_within_ages('counts', 'groups') }}
    where counts.metric = 'Number' and counts.population is null and groups.is_band and groups.value > 0
    group by all
    having
        round(sum({{ epimart.get_finite_age_end('counts') }} - counts.age_start), 3)
        = round(max({{ epimart.get_finite_age_end('groups') }} - groups.age_start), 3)
)

select * from rates  -- noqa: AM04, AM07
union all by name
select pooled_rates.*
from pooled_rates
anti join rates
    on
        pooled_rates.topic_id = rates.topic_id and pooled_rates.sex = rates.sex
        and pooled_rates.year = rates.year and {{ epimart.has_age_overlap('pooled_rates', 'rates') }}
