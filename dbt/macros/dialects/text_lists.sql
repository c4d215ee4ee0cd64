{% macro get_text_list_type() -%}
    {{ return(adapter.dispatch('get_text_list_type', 'epimart')()) }}
{%- endmacro %}

{% macro duckdb__get_text_list_type() -%}
    varchar[]
{%- endmacro %}

{% macro spark__get_text_list_type() -%}
    array<string>
{%- endmacro %}


{#- Select-list items that generate the columns `name` and `value` from the parallel lists `names` and `values`. -#}
{% macro unnest_pairs(names, values) -%}
    {{ return(adapter.dispatch('unnest_pairs', 'epimart')(names, values)) }}
{%- endmacro %}

{% macro duckdb__unnest_pairs(names, values) -%}
    unnest({{ names }}) as name, unnest({{ values }}) as value
{%- endmacro %}

{% macro spark__unnest_pairs(names, values) -%}
    inline(arrays_zip({{ names }}, {{ values }})) as (name, value)
{%- endmacro %}
