{#- Join conditions from the staged events, aliased `claims`, to the lookup tables of distinct codes and dates. -#}

{% macro match_code_key(codes_alias) -%}
    claims.code is not distinct from {{ codes_alias }}.raw_code
    and claims.kind is not distinct from {{ codes_alias }}.kind
    and claims.code_system is not distinct from {{ codes_alias }}.code_system
    and claims.concept_id is not distinct from {{ codes_alias }}.concept_id
    and claims.setting is not distinct from {{ codes_alias }}.setting
{%- endmacro %}


{% macro match_date_key(days_alias) -%}
    claims.file_id = {{ days_alias }}.file_id and claims.date is not distinct from {{ days_alias }}.date
{%- endmacro %}


{#-
    The events that have a valid code and date. `person_query` selects the person ids to keep, and is applied before
    the lookups. `code_query` selects the code ids to keep, and is applied to the code lookup before its join.
-#}
{% macro select_events(person_query=none, code_query=none) %}
    select
        claims.person_id,
        days.day,
        codes.code_id,
        codes.care_setting,
        claims.is_provisional,
        {{ epimart.parse_number('claims.value') }} as value
    {%- if person_query %}
    from (
        select * from {{ ref('epimart', 'stg_event_rows') }}
        where person_id in ({{ person_query }})
        {{ epimart.add_join_barrier() }}
    ) as claims
    {%- else %}
    from {{ ref('epimart', 'stg_event_rows') }} as claims
    {%- endif %}
    inner join (
        select * from {{ ref('epimart', 'int_claim_codes') }}
        {%- if code_query %}
        where code_id in ({{ code_query }})
        {{ epimart.add_join_barrier() }}
        {%- endif %}
    ) as codes on {{ epimart.match_code_key('codes') }}
    inner join {{ ref('epimart', 'int_code_eras') }} as days on {{ epimart.match_date_key('days') }}
    where
        codes.rejection_reason is null
        and days.day is not null
        and (not codes.is_ambiguous or codes.system = days.system)
{% endmacro %}
