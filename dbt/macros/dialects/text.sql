{#- The bigint value of the hexadecimal string `digits`. -#}
{% macro parse_hex(digits) -%}
    {{ return(adapter.dispatch('parse_hex', 'epimart')(digits)) }}
{%- endmacro %}

{% macro duckdb__parse_hex(digits) -%}
    cast('0x' || {{ digits }} as bigint)
{%- endmacro %}

{% macro spark__parse_hex(digits) -%}
    cast(conv({{ digits }}, 16, 10) as bigint)
{%- endmacro %}


{#- Whether all of `text` matches the regex `pattern`. Use no backslash: Spark parses it as a string escape. -#}
{% macro is_full_match(text, pattern) -%}
    {{ return(adapter.dispatch('is_full_match', 'epimart')(text, pattern)) }}
{%- endmacro %}

{% macro duckdb__is_full_match(text, pattern) -%}
    regexp_matches({{ text }}, '^(?:{{ pattern }})$')
{%- endmacro %}

{% macro spark__is_full_match(text, pattern) -%}
    regexp_like({{ text }}, '^(?:{{ pattern }})$')
{%- endmacro %}


{#- The replacement string that makes regexp_replace insert the capture group `group_number`. -#}
{% macro format_group_reference(group_number) -%}
    {{ return(adapter.dispatch('format_group_reference', 'epimart')(group_number)) }}
{%- endmacro %}

{% macro duckdb__format_group_reference(group_number) -%}
    '\{{ group_number }}'
{%- endmacro %}

{% macro spark__format_group_reference(group_number) -%}
    '${{ group_number }}'
{%- endmacro %}
