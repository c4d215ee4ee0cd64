{#- Whether the target is the study's warehouse, which alone has meta.builds and supports table functions. -#}
{% macro is_warehouse_target() -%}
    {{ return(adapter.dispatch('is_warehouse_target', 'epimart')()) }}
{%- endmacro %}

{% macro duckdb__is_warehouse_target() -%}
    {{ return(true) }}
{%- endmacro %}

{% macro spark__is_warehouse_target() -%}
    {{ return(false) }}
{%- endmacro %}


{#- The claims `layouts` that have source tables on the target. Spark reads only the simple layout. -#}
{% macro filter_supported_layouts(layouts) -%}
    {{ return(adapter.dispatch('filter_supported_layouts', 'epimart')(layouts)) }}
{%- endmacro %}

{% macro duckdb__filter_supported_layouts(layouts) -%}
    {{ return(layouts) }}
{%- endmacro %}

{% macro spark__filter_supported_layouts(layouts) -%}
    {{ return(['simple']) }}
{%- endmacro %}


{#- The error message's remedy for too many rows in `rejected_relation`. It must contain no single quote. -#}
{% macro format_rejection_remedy(rejected_relation) -%}
    {{ return(adapter.dispatch('format_rejection_remedy', 'epimart')(rejected_relation)) }}
{%- endmacro %}

{% macro duckdb__format_rejection_remedy(rejected_relation) -%}
    See {{ rejected_relation.schema }}.{{ rejected_relation.identifier }}, and load the corrected files with --replace.
{%- endmacro %}

{% macro spark__format_rejection_remedy(rejected_relation) -%}
    Correct the source, or raise max_rejected_share to see examples in marts.rejected_rows.
{%- endmacro %}
