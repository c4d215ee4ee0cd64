{#- The columns that identify a panel: the series of all sexes and ages for one measure, cause and location. -#}
{% macro get_panel_columns() -%}
    panel_id, round, measure, metric, cause, risk, location, location_id
{%- endmacro %}


{#- Two relations' locations are compared by id where both have one, and otherwise by name. -#}
{% macro is_same_location(first, second) -%}
    coalesce({{ first }}.location_id = {{ second }}.location_id, {{ first }}.location = {{ second }}.location)
{%- endmacro %}


{#- The id of a row's panel, or of its twin in another `metric`. Studies store it, so it must not change. -#}
{% macro compute_panel_id(metric='metric') -%}
    left(md5(to_json([round, measure, {{ metric }}, cause, risk, coalesce(location_id, location)])), 16)
{%- endmacro %}


{#- Whether two relations' rows are of the same series, whatever their metric and age. -#}
{% macro is_same_series(first, second) -%}
    {%- for column in ['round', 'measure', 'cause', 'risk', 'location', 'location_id', 'sex'] %}
    {{ 'and ' if not loop.first }}{{ first }}.{{ column }} is not distinct from {{ second }}.{{ column }}
    {%- endfor %}
{%- endmacro %}


{#- The join of int_gbd_populations to a relation of estimates, through their row of int_gbd_population_panels. -#}
{% macro is_population_of(populations, panels, estimates) -%}
    {{ populations }}.population_panel_id = {{ panels }}.population_panel_id
    and {{ populations }}.age = replace({{ estimates }}.age, 'Age-standardized', 'All ages')
    {%- for column in ['sex', 'year', 'period_years'] %}
    and {{ populations }}.{{ column }} = {{ estimates }}.{{ column }}
    {%- endfor %}
{%- endmacro %}


{#- A number for a row's round, measure, cause, risk and location. It is much faster to join on than those columns. -#}
{% macro compute_topic_id() -%}
    hash([round, measure, cause, risk, location, location_id])
{%- endmacro %}


{#- The columns in which the rows of gbd_burden must agree for their countries to be compared. -#}
{% macro get_comparison_columns() -%}
    round, measure, cause, risk, sex, ages, rate_type, standard
{%- endmacro %}


{#- The minimum number of countries for a correlation, an expected rate or an index of inequality. -#}
{% macro get_min_country_count() -%}
    5
{%- endmacro %}
