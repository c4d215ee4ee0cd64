{#-
    The count and the rate that a paper reports, by year. Both are for the same ages: the widest that have a
    standardised rate, or else the widest. A loaded standardised rate is preferred, since it has an uncertainty
    interval, unless it has fewer years or burden_standard is set. One series gives every year.
-#}
{% set topic_key = 'round, measure, cause, risk, location, location_id' %}

with estimates as not materialized (
    select
        *,
        {{ epimart.compute_topic_id() }} as topic_id,
        starts_with(age, 'Age-standardized') as is_standardised
    from {{ ref('epimart', 'int_gbd_trend_series') }}
    where
        is_selected and metric in ('Number', 'Rate') and measure <> 'Population' and age <> 'Unknown'
        and coalesce(standard = {{ epimart.get_default_standard() }}, true)
),

series as (
    select
        topic_id,
        sex,
        metric,
        age,
        is_standardised,
        case
            when age = 'Age-standardized' then 'All ages'
            when is_standardised then age[19:-2]  -- the ages in `Age-standardized (40+)`
            else age
        end as ages,
        max(age_width) as age_width,
        count(*) as year_count
    from estimates
    group by topic_id, sex, metric, age, is_standardised
),

chosen_ages as (
    select
        topic_id,
        sex,
        ages
    from series
    group by topic_id, sex, ages
    qualify row_number() over (
        partition by topic_id, sex
        order by
            bool_or(is_standardised) desc, ages = 'All ages' desc, max(year_count) > 1 desc,
            max(age_width) desc nulls last, ages asc
    ) = 1
),

widest_series as (
    select series.*
    from series
    semi join chosen_ages
        on series.topic_id = chosen_ages.topic_id and series.sex = chosen_ages.sex and series.ages = chosen_ages.ages
),

chosen_series as (
    select
        *,
        metric = 'Rate' and row_number() over (
            partition by topic_id, sex, metric
            order by
                is_standardised desc,
                {% if var('burden_standard', none) %} age = 'Age-standardized' asc, {% endif %}
                year_count desc, age asc
        ) = 1 as is_rate
    from widest_series
),

chosen_estimates as (
    select
        estimates.*,
        chosen.ages,
        chosen.is_rate,
        estimates.metric = 'Number' and not estimates.is_standardised as is_count
    from estimates
    inner join chosen_series as chosen
        on
            estimates.topic_id = chosen.topic_id and estimates.sex = chosen.sex
            and estimates.metric = chosen.metric and estimates.age = chosen.age
),

yearly as (
    select
        {{ topic_key }},
        sex,
        ages,
        year,
        {% for name in ['count', 'rate'] %}
            max(value) filter (is_{{ name }}) as {{ name }},
            max(lower) filter (is_{{ name }}) as {{ name }}_lower,
            max(upper) filter (is_{{ name }}) as {{ name }}_upper,
        {% endfor %}
        max(if(is_standardised, 'Age-standardized', 'Crude')) filter (is_rate) as rate_type,
        max(standard) filter (is_rate) as standard,
        max(population) as population
    from chosen_estimates
    group by {{ topic_key }}, sex, ages, year
    having coalesce(count, rate) is not null
),

rate_units as (
    select distinct
        measure,
        unit
    from {{ ref('epimart', 'gbd_estimates') }}
    where metric = 'Rate'
),

locations as (
    select * from {{ ref('epimart', 'int_gbd_locations') }}
),

indices as (
    select
        sdi.*,
        locations.known_id
    from {{ ref('epimart', 'gbd_sdi') }} as sdi
    inner join locations
        on sdi.location = locations.location and sdi.location_id is not distinct from locations.location_id
),

index_locations as (
    select
        round,
        location,
        location_id,
        known_id,
        sdi_quintile,
        count(*) as year_count
    from indices
    group by round, location, location_id, known_id, sdi_quintile
),

located as (
    select
        yearly.*,
        locations.* exclude (location, location_id, hierarchy_id)  -- noqa: RF02
    from yearly
    inner join locations
        on yearly.location = locations.location and yearly.location_id is not distinct from locations.location_id
),

estimate_locations as (
    select distinct
        round,
        location,
        known_id
    from located
),

-- A location takes every year's index from one round: its own if that is loaded, and otherwise the newest. A yearly
-- table of any round precedes a table of quintiles, which has one year.
index_sources as (
    select
        located.round,
        located.location,
        located.known_id,
        candidates.round as index_round,
        candidates.location as index_location,
        candidates.location_id as index_location_id,
        max(candidates.sdi_quintile) over same_location as sdi_quintile
    from estimate_locations as located
    inner join index_locations as candidates
        on coalesce(located.known_id = candidates.known_id, located.location = candidates.location)
    window same_location as (partition by located.round, located.location, located.known_id)
    qualify count(distinct candidates.known_id) over same_location <= 1 and row_number() over (
        same_location order by
            candidates.year_count > 1 desc, candidates.round = located.round desc,
            try_cast(candidates.round as integer) desc, candidates.year_count desc, candidates.location asc
    ) = 1
)

select
    located.* exclude (known_id),  -- noqa: AM04, RF02
    coalesce(units.unit, 'per 100,000') as unit,
    indices.sdi,
    sources.sdi_quintile
from located
left join rate_units as units on located.measure = units.measure
left join index_sources as sources
    on
        located.round = sources.round and located.location = sources.location
        and located.known_id is not distinct from sources.known_id
left join indices
    on
        sources.index_round = indices.round and sources.index_location = indices.location
        and sources.index_location_id is not distinct from indices.location_id and located.year = indices.year
