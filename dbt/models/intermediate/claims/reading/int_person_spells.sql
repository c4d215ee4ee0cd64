-- One row per enrolment spell of a valid person, unmerged. An open spell is left out if another row states its end, as
-- a newer extract does. rejected_claims lists it.

with spells as (
    select
        person_rows.person_id,
        person_rows.spell_from,
        person_rows.spell_to,
        person_rows.is_observable
    from {{ ref('epimart', 'int_person_rows') }} as person_rows
    inner join {{ ref('epimart', 'int_persons') }} as persons on person_rows.person_id = persons.person_id
    where person_rows.rejection_reason is null and person_rows.spell_from is not null
),

closed_spells as (
    select * from spells
    where spell_to < {{ epimart.get_max_date() }}
)

select
    person_id,
    spell_from,
    spell_to,
    is_observable
from closed_spells

union all

select
    spells.person_id,
    spells.spell_from,
    spells.spell_to,
    spells.is_observable
from spells
where
    spells.spell_to = {{ epimart.get_max_date() }}
    and not exists (
        select 1 from closed_spells
        where
            closed_spells.person_id = spells.person_id
            and closed_spells.spell_from = spells.spell_from
            and closed_spells.is_observable = spells.is_observable
    )
