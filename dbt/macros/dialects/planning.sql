{#-
    A final clause that stops DuckDB from reordering later joins into a subquery. `as materialized` is no substitute,
    because a stored view does not preserve it.
-#}
{% macro add_join_barrier() -%}
    {{ return(adapter.dispatch('add_join_barrier', 'epimart')()) }}
{%- endmacro %}

{% macro duckdb__add_join_barrier() -%}
    offset 0
{%- endmacro %}

{% macro spark__add_join_barrier() -%}
    {{ return('') }}
{%- endmacro %}


{#-
    A final clause for a subquery with few rows. Without it, Spark pushes down each consumer's filters, and scans the
    claims once per consumer. The limit is the largest that Spark accepts.
-#}
{% macro add_filter_barrier() -%}
    {{ return(adapter.dispatch('add_filter_barrier', 'epimart')()) }}
{%- endmacro %}

{% macro duckdb__add_filter_barrier() -%}
    {{ return('') }}
{%- endmacro %}

{% macro spark__add_filter_barrier() -%}
    limit 2147483647
{%- endmacro %}


{#-
    The materialization of a model that reads the claims without storing them. It is ephemeral on Spark, where the
    sources are temporary views, which a persistent view cannot reference.
-#}
{% macro get_staging_materialization() -%}
    {{ return(adapter.dispatch('get_staging_materialization', 'epimart')()) }}
{%- endmacro %}

{% macro duckdb__get_staging_materialization() -%}
    {{ return('replaced_view') }}
{%- endmacro %}

{% macro spark__get_staging_materialization() -%}
    {{ return('ephemeral') }}
{%- endmacro %}
