{#- The loaded estimates, the zeros that a table of counts omits, and the rates from a registry's counts. -#}
with estimates as (
    select
        *,
        'loaded' as derivation
    from {{ ref('epimart', 'int_gbd_loaded_estimates') }}
    union all by name
    select
        *,
        'omitted zero' as derivation
    from {{ ref('epimart', 'int_gbd_omitted_zeros') }}
),

registry_counts as (
    select
        *,
        {{ epimart.compute_panel_id("'Rate'") }} as rate_panel_id
    from estimates
    where is_registry and metric = 'Number' and measure <> 'Population'
),

loaded_rate_series as (
    select distinct
        panel_id,
        sex,
        age,
        is_band
    from {{ ref('epimart', 'int_gbd_loaded_estimates') }}
    where metric = 'Rate'
),

derived_rates as (
    select
        counts.* replace (
            counts.rate_panel_id as panel_id,
            'Rate' as metric,
            {% for column in ['value', 'lower', 'upper'] %}
                1e5 * counts.{{ column }} / populations.population as {{ column }},
            {% endfor %}
            'count / population' as derivation
        )
    from registry_counts as counts
    anti join loaded_rate_series as loaded
        on
            counts.rate_panel_id = loaded.panel_id and counts.sex = loaded.sex
            and (counts.age = loaded.age or (counts.is_band and loaded.is_band))
    inner join {{ ref('epimart', 'int_gbd_population_panels') }} as panels on counts.panel_id = panels.panel_id
    inner join {{ ref('epimart', 'int_gbd_populations') }} as populations
        on {{ epimart.is_population_of('populations', 'panels', 'counts') }}
    where populations.population > 0
),

all_estimates as (
    select * from estimates
    union all by name
    select * from derived_rates
),

kinds as (
    select distinct
        measure,
        metric
    from {{ ref('epimart', 'int_gbd_loaded_estimates') }}
    union
    select
        measure,
        'Rate' as metric
    from registry_counts
),

kind_units as (
    select
        kinds.measure,
        kinds.metric,
        coalesce(arg_max(units.unit, length(units.measure_pattern)), lower(kinds.metric)) as unit
    from kinds
    left join {{ ref('epimart', 'units') }} as units
        on kinds.metric = units.metric and regexp_matches(lower(kinds.measure), units.measure_pattern)
    group by kinds.measure, kinds.metric
)

select
    all_estimates.* exclude (is_registry, is_table_total, rate_panel_id),  -- noqa: AM04, RF02
    kind_units.unit
from all_estimates
inner join kind_units on all_estimates.measure = kind_units.measure and all_estimates.metric = kind_units.metric
