{#- Das Gupta's decomposition of the projected change in counts since the origin. -#}
{{ config(materialized='replaced_view', schema='main') }}
{% set series_key = 'run_id, model, round, measure, cause, risk, location, location_id, sex' %}

with factor_values as (
    select
        {% for period in [1, 2] %}
            sum(population_{{ period }}) over (partition by panel, sex, year) as size_{{ period }},
            population_{{ period }} / size_{{ period }} as share_{{ period }},
            count_{{ period }} / population_{{ period }} as rate_{{ period }},
        {% endfor %}
        *
    from {{ ref('epimart', 'int_gbd_projected_counts') }}
)

select
    {{ series_key }},
    {{ epimart.aggregate_age_range() }} as ages,
    origin as from_year,
    year as to_year,
    sum(count_1) as from_count,
    sum(count_2) as to_count,
    {{ epimart.aggregate_das_gupta_components() }},
    to_count - from_count as change,
    is_validation,
    is_current
from factor_values
group by {{ series_key }}, origin, year, is_validation, is_current
