{#-
    One row per code of a raw `table` whose `code` column is a list of diagnoses, with its `kind`. With
    `has_procedures`, the list `procedure` is unnested too. A row with no code gives one diagnosis with null.
-#}
{% macro unnest_codes(table, has_procedures=false) %}
    {% set is_nonblank = "lambda raw_code: trim(raw_code) not in ('', 'NA', '.')" %}
    {% set procedures = 'coalesce(procedure, [])' if has_procedures else 'cast([] as varchar[])' %}
    select
        * exclude (nonblank_codes, diagnosis_count, code_number),
        case when code_number <= diagnosis_count or code is null then 'diagnosis' else 'procedure' end as kind
    from (
        select
            * exclude (diagnosis_codes, procedure_codes),
            len(diagnosis_codes) as diagnosis_count,
            diagnosis_codes || procedure_codes as nonblank_codes,
            greatest(len(nonblank_codes), 1) as row_code_count,
            unnest(nonblank_codes) as code,
            unnest(range(1, row_code_count + 1)) as code_number
        from (
            select
                * exclude (code),
                rowid as row_id,
                list_filter(code, {{ is_nonblank }}) as diagnosis_codes,
                list_filter({{ procedures }}, {{ is_nonblank }}) as procedure_codes
            from {{ table }}
        )
    )
{% endmacro %}


{#-
    The distinct (person_id, day) of `stays`, a relation of person_id, first_day and last_day. A stay with no plausible
    last day has only its first.
-#}
{% macro select_stay_days(stays) %}
    {% set max_stay_days = 365 %}
    select distinct
        person_id,
        first_day + cast(unnest(range(
            1 + case when last_day - first_day between 0 and {{ max_stay_days }} then last_day - first_day else 0 end
        )) as integer) as day
    from {{ stays }}
{% endmacro %}


{#- What a row of raw.meds_events holds: birth, death, sex, attribute or event. -#}
{% macro classify_meds_row() -%}
    case
        when code in ('MEDS_BIRTH', 'SNOMED/184099003') then 'birth'
        when code in ('MEDS_DEATH', 'SNOMED/419620001') then 'death'
        when upper(split_part(code, '/', 1)) in ('GENDER', 'SEX') then 'sex'
        when {{ epimart.nullify_blank('time') }} is null and code not like 'DIAGNOSIS%' and code not like 'ICD%'
            then 'attribute'
        else 'event'
    end
{%- endmacro %}


{#- The NHIRD encodes an unknown month or day as 99. Impute the middle of the year or of the month. -#}
{% macro impute_nhird_date(text) -%}
    case
        when {{ text }} like '____99__' then left({{ text }}, 4) || '0701'
        when {{ text }} like '______99' then left({{ text }}, 6) || '15'
        else {{ text }}
    end
{%- endmacro %}


{#- A catastrophic illness certificate for a cancer is the fixed-width NHIRD's cancer registry. -#}
{% macro is_cancer_certificate() -%}
    coalesce(left(trim(code), 3) between '140' and '208' or trim(code) like 'C%', false)
{%- endmacro %}
