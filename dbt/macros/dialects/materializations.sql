{#-
    DuckDB replaces a table or a view atomically in one statement. dbt's own materializations take five, and for small
    studies those cost more than the queries. Spark uses dbt's own.
-#}
{% materialization replaced_table, adapter='duckdb' %}
    {{ return(epimart.replace_relation('table')) }}
{% endmaterialization %}


{% materialization replaced_view, adapter='duckdb' %}
    {{ return(epimart.replace_relation('view')) }}
{% endmaterialization %}


{% materialization replaced_table, adapter='spark' %}
    {{ return(materialization_table_spark()) }}
{% endmaterialization %}


{% materialization replaced_view, adapter='spark' %}
    {{ return(materialization_view_spark()) }}
{% endmaterialization %}


{% macro replace_relation(relation_type) %}
    {% set existing_relation = load_cached_relation(this) %}
    {% if existing_relation and existing_relation.type != relation_type %}
        {% do adapter.drop_relation(existing_relation) %}
    {% endif %}
    {% call statement('main', auto_begin=false) -%}
        create or replace {{ relation_type }} {{ this }} as (
            {{ compiled_code }}
        )
    {%- endcall %}
    {{ return({'relations': [this.incorporate(type=relation_type)]}) }}
{% endmacro %}
