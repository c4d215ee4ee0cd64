{#-
    A hash of each panel, for warehouse/lineage.py. It reads the raw rows, so a load shows here before a build.

    The hash of counts or rates also covers what gives their population: the panel's twin in the other of those two
    metrics, and the populations loaded for its round and location.
-#}
{{ config(materialized='replaced_view') }}

with loaded_panels as (
    select
        panel_id,
        round,
        measure,
        metric,
        cause,
        risk,
        min(location_id) as location_id,
        arg_min(location, (file_id, row_id)) as location,
        bool_or(is_registry) as is_registry,
        {{ epimart.aggregate_row_hash(
            ['sex', 'age', 'year', 'period_years', 'value', 'lower', 'upper', 'is_registry', 'is_table_total']
        ) }} as row_hash
    from {{ ref('epimart', 'int_gbd_live_rows') }}
    where reason is null or is_missing
    group by panel_id, round, measure, metric, cause, risk
),

-- gbd_estimates derives rates from a registry's counts.
derived_panels as (
    select * replace ({{ epimart.compute_panel_id("'Rate'") }} as panel_id, 'Rate' as metric)
    from loaded_panels
    where is_registry and metric = 'Number' and measure <> 'Population'
),

panels as (
    select * from loaded_panels
    union all
    select derived_panels.*
    from derived_panels
    anti join loaded_panels on derived_panels.panel_id = loaded_panels.panel_id
),

count_and_rate_panels as (
    select * from panels
    where metric in ('Number', 'Rate')
),

dependencies as (
    select
        panel_id,
        row_hash
    from panels
    union
    select
        panel.panel_id,
        twin.row_hash
    from count_and_rate_panels as panel
    inner join count_and_rate_panels as twin
        on
            panel.round = twin.round and panel.measure = twin.measure
            and panel.cause is not distinct from twin.cause and panel.risk is not distinct from twin.risk
            and coalesce(panel.location_id, panel.location) = coalesce(twin.location_id, twin.location)
    union
    select
        panel.panel_id,
        population.row_hash
    from count_and_rate_panels as panel
    inner join panels as population
        on panel.round = population.round and {{ epimart.is_same_location('panel', 'population') }}
    where population.measure = 'Population' and population.metric = 'Number'
)

select
    panels.panel_id as name,
    md5(panels.location || string_agg(dependencies.row_hash, ' ' order by dependencies.row_hash)) as content_hash
from panels
inner join dependencies on panels.panel_id = dependencies.panel_id
group by panels.panel_id, panels.location
