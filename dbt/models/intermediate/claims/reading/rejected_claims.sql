-- Every rejected claims row, and every unused code or value of a row that is otherwise used. `content` starts with the
-- person's id. A spell of an unknown person is a surplus row, which does not count towards max_rejected_share.

with rejected_codes as (
    select
        *,
        -- A layout with one code per row has no row_id. Partitioning by person_id too avoids skew onto one worker.
        row_code_count = 1 or row_code_count = count(*) over (partition by file_id, row_id, person_id)
            as is_row_rejected,
        row_number() over (partition by file_id, row_id, person_id order by code) as code_rank
    from {{ ref('epimart', 'int_rejected_events') }}
),

person_rows as (
    select
        person_rows.*,
        persons.person_id is not null as is_known_person,
        persons.death_date as used_death_date
    from {{ ref('epimart', 'int_person_rows') }} as person_rows
    left join {{ ref('epimart', 'int_persons') }} as persons on person_rows.person_id = persons.person_id
)

select
    file_id,
    case when reason is null then 'value' when is_row_rejected then 'row' else 'code' end as scope,
    coalesce(reason, 'the value is not a number') as reason,
    concat_ws(', ', person_id, date, coalesce(code, cast(concept_id as string)), value) as content
from rejected_codes
where row_id is null or code_rank = 1 or not is_row_rejected

union all

select
    file_id,
    case when rejection_reason is null and sex is null and spell_from is not null then 'surplus row' else 'row' end
        as scope,
    case
        when rejection_reason is not null then rejection_reason
        when sex is not null then 'the rows of this person disagree on sex or year of birth'
        else '{{ epimart.get_unknown_person_reason() }}'
    end as reason,
    coalesce(content, person_id) as content
from person_rows
where file_id is not null and (rejection_reason is not null or not is_known_person)

union all

select
    file_id,
    'value' as scope,
    'another row of this person has a later death date, which is used' as reason,
    concat_ws(', ', person_id, death_date, used_death_date) as content
from person_rows
where file_id is not null and rejection_reason is null and death_date < used_death_date

union all

select
    person_rows.file_id,
    'value' as scope,
    'the spell has no end, but another row states its end, which is used' as reason,
    concat_ws(', ', person_rows.person_id, person_rows.spell_from) as content
from person_rows
where
    person_rows.is_known_person
    and person_rows.rejection_reason is null
    and person_rows.spell_to = {{ epimart.get_max_date() }}
    and not exists (
        select 1 from {{ ref('epimart', 'int_person_spells') }} as spells
        where
            spells.person_id = person_rows.person_id
            and spells.spell_from = person_rows.spell_from
            and spells.spell_to = person_rows.spell_to
            and spells.is_observable = person_rows.is_observable
    )

union all

select
    file_id,
    case when rejection_reason is null then 'value' else 'row' end as scope,
    coalesce(rejection_reason, 'the histology or the behaviour is not an ICD-O-3 code') as reason,
    content
from {{ ref('epimart', 'int_registry_rows') }}
where rejection_reason is not null or has_invalid_morphology
