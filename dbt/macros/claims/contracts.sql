{#-
    The staging contracts that every layout maps onto. Each argument is a SQL expression for the column of its name.
-#}

{#- The union of the models named <layout>_<contract>, where `contract` is events, persons or registry. -#}
{% macro union_layouts(contract, layouts) %}
    {% for layout in epimart.filter_supported_layouts(layouts) %}
        select * from {{ ref('epimart', layout ~ '_' ~ contract) }}
        {{ 'union all' if not loop.last }}
    {% endfor %}
{% endmacro %}


{#-
    The select list of an event. `kind` is diagnosis, drug, procedure or measurement. `concept_id` is null outside
    OMOP. With `has_code_list`, the rows come from unnest_codes, and the codes of one source row share a row_id.
-#}
{% macro list_event_columns(
    kind, file_id='file_id', person_id='person_id', date='date', code='code', code_system='null', concept_id='null',
    setting='setting', is_provisional='false', value='null', has_code_list=false
) -%}
    {{ file_id }} as file_id,
    cast({{ 'row_id' if has_code_list else 'null' }} as bigint) as row_id,
    {{ 'row_code_count' if has_code_list else 1 }} as row_code_count,
    cast({{ person_id }} as string) as person_id,
    cast({{ date }} as string) as date,
    cast({{ kind }} as string) as kind,
    cast({{ code }} as string) as code,
    cast({{ code_system }} as string) as code_system,
    cast({{ concept_id }} as bigint) as concept_id,
    cast({{ setting }} as string) as setting,
    cast({{ is_provisional }} as boolean) as is_provisional,
    cast({{ value }} as string) as value
{%- endmacro %}


{#-
    The select list of a person row, which has one or more of: demographics (sex and birth date), an enrolment spell,
    and a death date. `attribute_names` defaults to the names that the loader recorded for the file.
-#}
{% macro list_person_columns(
    file_id='file_id', person_id='person_id', sex='null', birth_date='null', has_spell=none, enrolled_from='null',
    enrolled_to='null', observable='null', death_date='null', attribute_names='null', attribute_values='null'
) -%}
    cast({{ file_id }} as integer) as file_id,
    {{ person_id }} as person_id,
    {{ 'false' if sex == 'null' else 'true' }} as has_demographics,
    cast({{ sex }} as string) as sex,
    cast({{ birth_date }} as string) as birth_date,
    {{ has_spell or ('false' if enrolled_from == 'null' else 'true') }} as has_spell,
    cast({{ enrolled_from }} as string) as enrolled_from,
    cast({{ enrolled_to }} as string) as enrolled_to,
    cast({{ observable }} as string) as observable,
    cast({{ death_date }} as string) as death_date,
    cast({{ attribute_names }} as {{ epimart.get_text_list_type() }}) as attribute_names,
    cast({{ attribute_values }} as {{ epimart.get_text_list_type() }}) as attribute_values
{%- endmacro %}


{#- The events of the study's own model `model_name`. Its `file_id` is negative, because it is not in raw.files. -#}
{% macro select_model_events(model_name, file_id) %}
    {% set relation = ref(model_name) %}
    {% set names = adapter.get_columns_in_relation(relation) | map(attribute='name') | map('lower') | list %}
    {% set missing_names = ['person_id', 'date', 'code'] | reject('in', names) | list %}
    {% if names and missing_names %}
        {{ exceptions.raise_compiler_error(
            'The model ' ~ model_name ~ ' in event_models has no column ' ~ missing_names | join(' and no column ')
            ~ '. It needs person_id, date and code, and may have kind, code_system, setting, is_provisional and value.'
        ) }}
    {% endif %}
    select
        {{ epimart.list_event_columns(
            'lower(kind)' if 'kind' in names else "'diagnosis'",
            file_id=file_id,
            code_system='code_system' if 'code_system' in names else 'null',
            setting='setting' if 'setting' in names else 'null',
            is_provisional='coalesce(is_provisional, false)' if 'is_provisional' in names else 'false',
            value='value' if 'value' in names else 'null'
        ) }}
    from {{ relation }}
{% endmacro %}
