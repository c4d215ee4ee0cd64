{#- An aggregate: the sorted list of the distinct values of `expression`. -#}
{% macro collect_sorted_set(expression) -%}
    {{ return(adapter.dispatch('collect_sorted_set', 'epimart')(expression)) }}
{%- endmacro %}

{% macro duckdb__collect_sorted_set(expression) -%}
    list_sort(list_distinct(list({{ expression }})))
{%- endmacro %}

{% macro spark__collect_sorted_set(expression) -%}
    sort_array(collect_set({{ expression }}))
{%- endmacro %}
