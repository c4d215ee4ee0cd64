-- Each row of the person files, parsed, with its rejection reason if it is invalid.

with imputed_rows as (
    select
        person_rows.*,
        files.day_first,
        -- A birth date often has only the year or the month, so impute the midpoint.
        case length(trim(person_rows.birth_date))
            when 4 then concat(trim(person_rows.birth_date), '0701')
            when 6 then concat(trim(person_rows.birth_date), '15')
            when 7 then concat(trim(person_rows.birth_date), '-15')
            else person_rows.birth_date
        end as full_birth_date
    from {{ ref('epimart', 'stg_person_rows') }} as person_rows
    left join {{ source('raw', 'files') }} as files on person_rows.file_id = files.file_id
),

parsed_rows as (
    select
        *,
        {{ epimart.parse_sex('sex') }} as parsed_sex,
        {{ epimart.parse_date('full_birth_date', 'day_first') }} as parsed_birth_date,
        {{ epimart.parse_date('enrolled_from', 'day_first') }} as parsed_start_date,
        {{ epimart.parse_date('enrolled_to', 'day_first') }} as parsed_end_date,
        {{ epimart.parse_date('death_date', 'day_first') }} as parsed_death_date,
        case
            when {{ epimart.nullify_blank('observable') }} is null then true
            when upper(trim(observable)) in ('Y', 'YES', 'T', 'TRUE', '1', '1.0') then true
            when upper(trim(observable)) in ('N', 'NO', 'F', 'FALSE', '0', '0.0') then false
        end as is_observable
    from imputed_rows
),

validated_rows as (
    select
        *,
        case
            when person_id is null then 'no person id'
            when has_demographics and parsed_sex is null then 'the sex is not male or female'
            when has_demographics and not {{ epimart.is_plausible_date('parsed_birth_date') }}
                then 'the birth date is not a date'
            when has_spell and not {{ epimart.is_plausible_date('parsed_start_date') }}
                then 'the start of enrolment is not a date'
            when has_spell and parsed_end_date < parsed_start_date then 'enrolment ends before it starts'
            when has_spell and parsed_end_date is null and {{ epimart.nullify_blank('enrolled_to') }} is not null
                then 'the end of enrolment is not a date'
            when is_observable is null then 'observable is not yes or no'
            when parsed_death_date is null and {{ epimart.nullify_blank('death_date') }} is not null
                then 'the death date is not a date'
            when parsed_death_date < parsed_birth_date then 'death is before birth'
        end as rejection_reason
    from parsed_rows
)

select
    file_id,
    person_id,
    parsed_sex as sex,
    parsed_birth_date as birth_date,
    case when has_spell then parsed_start_date end as spell_from,
    -- A spell with no end date is still open.
    case when has_spell then least(parsed_end_date, {{ epimart.get_max_date() }}) end as spell_to,
    is_observable,
    case when {{ epimart.is_plausible_date('parsed_death_date') }} then parsed_death_date end as death_date,
    attribute_names,
    attribute_values,
    rejection_reason,
    case
        when rejection_reason is not null
            then concat_ws(', ', person_id, sex, birth_date, enrolled_from, enrolled_to, death_date)
    end as content
from validated_rows
