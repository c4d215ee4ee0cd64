{% macro get_unknown_person_reason() -%}
    the person has no usable row in the files of people
{%- endmacro %}


{#- `id` without what a spreadsheet or an export changes: letter case, padding, separators and leading zeros. -#}
{% macro simplify_id(id) -%}
    {%- set simplified = namespace(sql='upper(' ~ id ~ ')') -%}
    {%- for character in ['-', ',', ' ', '"', '_', '='] -%}
        {%- set simplified.sql = 'replace(' ~ simplified.sql ~ ", '" ~ character ~ "', '')" -%}
    {%- endfor -%}
    regexp_replace(replace({{ simplified.sql }}, chr(39), ''), '^0+', '')
{%- endmacro %}


{#-
    The body of a data test that fails with the first messages in the one column of `violations_query`. It is skipped in
    the warehouse if Spark built the cohort, because Spark ran it, and the warehouse has only examples of its rejections.
-#}
{% macro raise_violations(violations_query) %}
    {% set max_message_count = 10 %}
    {% if epimart.is_cohort_from_spark() %}
        {{ return('select 1 as message where false') }}
    {% endif %}
    {% if execute and flags.WHICH in ['build', 'test', 'retry'] %}
        {% set messages = run_query(violations_query).columns[0].values() | sort %}
        {% if messages %}
            {{ exceptions.raise_compiler_error(messages[:max_message_count] | join('\n')) }}
        {% endif %}
    {% endif %}
    {{ violations_query }}
{% endmacro %}
