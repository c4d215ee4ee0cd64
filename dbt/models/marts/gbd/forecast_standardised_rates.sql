{#- The standardised rates of projected counts, for a run that forecast no rates. -#}
{{ config(materialized='replaced_view', schema='main') }}
{% set run_columns = 'run_id, model, is_validation, is_current' %}
{% set series_key = run_columns ~ ', round, measure, cause, risk, location, location_id, sex' %}

with rates as (
    select
        *,
        'Number' as metric,
        1e5 * count_2 / population_2 as value
    from {{ ref('epimart', 'int_gbd_projected_counts') }}
),

standardised as (
    {{ epimart.standardise_rates('rates', series_key ~ ', metric, panel', ['value'], 'population_2') }}
)

select
    standardised.* exclude (metric, panel, standard_share),  -- noqa: AM04, RF02
    standardised.value * bounds.lower_ratio as lower,
    standardised.value * bounds.upper_ratio as upper
from standardised
left join {{ source('all_results', 'forecast_total_bounds') }} as bounds
    on
        standardised.run_id = bounds.run_id and standardised.panel = bounds.panel and standardised.sex = bounds.sex
        and standardised.year = bounds.year and standardised.standard = bounds.standard
