{#- The same as dbt's default. It is defined here so that a user's macro of this name does not rename our tables. -#}
{% macro generate_alias_name(custom_alias_name, node) -%}
    {{ custom_alias_name or node.name }}
{%- endmacro %}
