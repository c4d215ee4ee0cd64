{#- The date that is `day_count` days after `day`. -#}
{% macro add_days(day, day_count) -%}
    {{ return(adapter.dispatch('add_days', 'epimart')(day, day_count)) }}
{%- endmacro %}

{% macro duckdb__add_days(day, day_count) -%}
    ({{ day }} + ({{ day_count }}))
{%- endmacro %}

{% macro spark__add_days(day, day_count) -%}
    date_add({{ day }}, {{ day_count }})
{%- endmacro %}


{#- The number of days from `start_date` to `end_date`. -#}
{% macro count_days_between(start_date, end_date) -%}
    {{ return(adapter.dispatch('count_days_between', 'epimart')(start_date, end_date)) }}
{%- endmacro %}

{% macro duckdb__count_days_between(start_date, end_date) -%}
    ({{ end_date }} - {{ start_date }})
{%- endmacro %}

{% macro spark__count_days_between(start_date, end_date) -%}
    datediff({{ end_date }}, {{ start_date }})
{%- endmacro %}
