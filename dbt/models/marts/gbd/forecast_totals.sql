{#- Each derived series once, from the first run by precedence among those that `forecasts` shows for its panel. -#}
{{ config(materialized='replaced_view', schema='main') }}

select
    totals.* exclude (panel, origin, horizon, is_validation, is_current),  -- noqa: AM04, RF02
    totals.is_validation,
    totals.is_current
from {{ ref('epimart', 'forecast_variant_totals') }} as totals
inner join {{ source('results', 'forecast_runs') }} as runs
    on totals.run_id = runs.run_id and totals.panel = runs.panel
where
    exists (
        select 1 from {{ source('results', 'forecasts') }} as forecasts
        where totals.run_id = forecasts.run_id and totals.panel = forecasts.panel
    )
qualify runs.precedence = min(runs.precedence) over (
    partition by split_part(totals.panel, ' ', 1), totals.sex, totals.age, totals.standard
)
