-- MEDS has no enrolment, so a subject's spell runs from their first event after birth to their last. A row with no
-- time, such as RACE//ASIAN, is an attribute.

with meds_rows as (
    select
        *,
        {{ epimart.classify_meds_row() }} as row_type,
        regexp_replace(code, '^[^/]*/+', '') as code_suffix
    from {{ source('claims', 'meds_events') }}
),

subjects as (
    select
        subject_id,
        min(file_id) as file_id,
        string_agg(distinct code_suffix, ' and ') filter (row_type = 'sex') as sex,
        min(time) filter (row_type = 'birth') as birth_time,
        max(time) filter (row_type = 'death') as death_time,
        min(try_cast(left(time, 10) as date)) filter (row_type in ('event', 'death')) as first_day,
        max(try_cast(left(time, 10) as date)) filter (row_type in ('event', 'death')) as last_day,
        list(
            [lower(split_part(code, '/', 1)), coalesce({{ epimart.nullify_blank('numeric_value') }}, code_suffix)]
        ) filter (row_type = 'attribute') as attributes
    from meds_rows
    group by subject_id
)

select
    {{ epimart.list_person_columns(
        person_id='subject_id', sex='sex', birth_date='birth_time', death_date='death_time',
        has_spell='first_day is not null', enrolled_from='first_day', enrolled_to='last_day',
        attribute_names='list_transform(attributes, lambda pair: pair[1])',
        attribute_values='list_transform(attributes, lambda pair: pair[2])'
    ) }}
from subjects
