{#- Fails the build with the first few messages on invalid rows that cluster, and on values that show a wrong unit. -#}
{% set max_message_count = 10 %}
{% set violations_query %}
    select message from ({{ epimart.select_clustered_rejections() }})
    union all
    select message from ({{ epimart.select_impossible_values() }})
{% endset %}
{% if execute and flags.WHICH in ['build', 'test', 'retry'] %}
    {% set messages = run_query(violations_query).columns[0].values() %}
    {% if messages %}
        {{ exceptions.raise_compiler_error((messages | sort)[:max_message_count] | join('\n')) }}
    {% endif %}
    select null as message where false
{% else %}
    {{ violations_query }}
{% endif %}
