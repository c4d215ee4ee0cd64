-- One row per cohort and spell of continuous observation. Spells that are separated by at most enrolment_gap_days
-- uncovered days are merged, and then the periods in which a person's claims cannot be seen are removed.
{{ config(materialized='replaced_view') }}

with spells as (
    select
        designs.cohort,
        designs.enrolment_gap_days,
        spells.person_id,
        spells.spell_from,
        least(spells.spell_to, designs.data_through) as spell_to
    from {{ ref('epimart', 'int_person_spells') }} as spells
    cross join {{ ref('epimart', 'int_designs') }} as designs
    where spells.is_observable and spells.spell_from <= coalesce(designs.data_through, spells.spell_from)
),

-- Most people have one spell, and need no sorting.
multi_spell_persons as (
    select person_id from {{ ref('epimart', 'int_person_spells') }}
    group by person_id
    having count(*) > 1
),

running_coverage as (
    select
        *,
        max(spell_to) over (
            partition by cohort, person_id order by spell_from, spell_to
            rows between unbounded preceding and 1 preceding
        ) as covered_to
    from spells
    where person_id in (select multi_spell_persons.person_id from multi_spell_persons)
),

grouped_spells as (
    select
        *,
        count(
            case when {{ epimart.count_days_between('covered_to', 'spell_from') }} - 1 > enrolment_gap_days then 1 end
        ) over (partition by cohort, person_id order by spell_from, spell_to) as cumulative_gap_count
    from running_coverage
),

merged_spells as (
    select
        cohort,
        person_id,
        min(spell_from) as spell_from,
        max(spell_to) as spell_to
    from grouped_spells
    group by cohort, person_id, cumulative_gap_count

    union all

    select
        cohort,
        person_id,
        spell_from,
        spell_to
    from spells
    where not exists (
        select 1 from multi_spell_persons
        where multi_spell_persons.person_id = spells.person_id
    )
),

unobservable_spells as (
    select distinct
        person_id,
        spell_from,
        spell_to
    from {{ ref('epimart', 'int_person_spells') }}
    where not is_observable
),

-- The interval before each unobservable spell, and the one after the last. A null bound is open.
observable_intervals as (
    select
        person_id,
        max({{ epimart.add_days('spell_to', 1) }}) over (
            partition by person_id order by spell_from, spell_to rows between unbounded preceding and 1 preceding
        ) as interval_from,
        {{ epimart.add_days('spell_from', -1) }} as interval_to
    from unobservable_spells

    union all

    select
        person_id,
        max({{ epimart.add_days('spell_to', 1) }}) as interval_from,
        cast(null as date) as interval_to
    from unobservable_spells
    group by person_id
),

observable_spells as (
    select
        merged_spells.cohort,
        merged_spells.person_id,
        greatest(merged_spells.spell_from, observable_intervals.interval_from) as spell_from,
        least(merged_spells.spell_to, observable_intervals.interval_to) as spell_to
    from merged_spells
    left join observable_intervals on merged_spells.person_id = observable_intervals.person_id
)

select * from observable_spells
where spell_from <= spell_to
