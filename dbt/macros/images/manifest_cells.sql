{#- Trim a manifest cell, and convert the missing-value markers of R and spreadsheets to null. -#}
{% macro clean_manifest_cell(column) -%}
    nullif(regexp_replace(trim({{ column }}, ' ' || chr(9) || chr(160)), '^(NA|#?N/A|NaN|nan|NULL)$', ''), '')
{%- endmacro %}
