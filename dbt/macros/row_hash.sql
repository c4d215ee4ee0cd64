{#-
    An aggregate: a hash of a group of distinct rows, whatever their order. Runs store it, so it uses md5, which unlike
    DuckDB's own hash functions is the same in every version.
-#}
{% macro aggregate_row_hash(columns) -%}
    {%- set row_digest -%}
        md5(concat({% for column in columns %}{{ column }}, chr(31){{ ', ' if not loop.last }}{% endfor %}))
    {%- endset -%}
    concat(count(*), ':', bit_xor({{ epimart.parse_hex('substr(' ~ row_digest ~ ', 1, 15)') }}))
{%- endmacro %}
