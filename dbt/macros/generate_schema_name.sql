{#- Use `marts`, not dbt's default `main_marts`. If `schema_override` is set, every model goes in that schema. -#}
{% macro generate_schema_name(custom_schema_name, node) -%}
    {{ var('schema_override', none) or custom_schema_name or target.schema }}
{%- endmacro %}
