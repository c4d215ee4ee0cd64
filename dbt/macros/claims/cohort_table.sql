{#-
    A table materialization that does nothing if Spark built the study's cohort. The warehouse then has no claims to
    rebuild from, so the imported table is preserved, and other models can still ref() it. A Spark build of
    format 1 lacks source_coverage, which the warehouse's own models read, so that table is built if it is missing.
-#}
{% materialization cohort_table, adapter='duckdb' %}
    {% set is_missing_coverage = model.name == 'source_coverage' and load_cached_relation(this) is none %}
    {% if is_missing_coverage or not epimart.is_cohort_from_spark() %}
        {{ return(epimart.replace_relation('table')) }}
    {% endif %}
    {% call noop_statement('main', message='KEPT, as Spark built it') %}{% endcall %}
    {{ return({'relations': [this.incorporate(type='table')]}) }}
{% endmaterialization %}


{% materialization cohort_table, adapter='spark' %}
    {{ return(materialization_table_spark()) }}
{% endmaterialization %}


{% macro is_cohort_from_spark() %}
    {{ return(env_var('EPIMART_SPARK_NOTICE', '') != '') }}
{% endmacro %}
