{#- A select-list item that generates one row per integer from 0 to `count` - 1. -#}
{% macro unnest_range(count) -%}
    {{ return(adapter.dispatch('unnest_range', 'epimart')(count)) }}
{%- endmacro %}

{% macro duckdb__unnest_range(count) -%}
    unnest(range({{ count }}))
{%- endmacro %}

{% macro spark__unnest_range(count) -%}
    explode(sequence(0, {{ count }} - 1))
{%- endmacro %}
