-- One row per cohort and spell, with the first and last day in it on which the person is eligible, as a case or a
-- control: alive; enrolled, and covered by the claims, for the last washout_days; covered by the source of the cases;
-- within the age limits; without earlier disease; with every required code list before that day, and no excluded one.

with match_keys as (
    select
        design_columns.cohort,
        attributes.person_id,
        bit_xor({{ epimart.compute_hash(['attributes.name', 'attributes.value']) }}) as match_key
    from {{ source('design', 'design_columns') }} as design_columns
    inner join {{ ref('epimart', 'int_person_attributes') }} as attributes on design_columns.name = attributes.name
    where design_columns.setting = 'match_on'
    group by design_columns.cohort, attributes.person_id
),

spells as (
    select
        spells.cohort,
        spells.person_id,
        persons.sex,
        persons.birth_date,
        persons.birth_year,
        case when persons.death_date <= coalesce(designs.data_through, persons.death_date) then persons.death_date end
            as death_date,
        coalesce(match_keys.match_key, 0) as match_key,
        {{ epimart.compute_hash(['designs.seed', "'split'", 'spells.person_id']) }} as id_hash,
        spells.spell_from,
        spells.spell_to,
        {{ epimart.add_days(
            'greatest(spells.spell_from, case when designs.washout_days > 0 then designs.claims_from end)',
            'designs.washout_days'
        ) }} as enrolled_from,
        least(spells.spell_to, persons.death_date) as enrolled_to,
        {{ epimart.get_birthday('persons.birth_date', 'designs.min_age') }} as age_from,
        {{ epimart.add_days(epimart.get_birthday('persons.birth_date', 'designs.max_age + 1'), -1) }} as age_to
    from {{ ref('epimart', 'int_spells') }} as spells
    inner join {{ ref('epimart', 'int_persons') }} as persons on spells.person_id = persons.person_id
    inner join {{ ref('epimart', 'int_designs') }} as designs on spells.cohort = designs.cohort
    left join match_keys on spells.cohort = match_keys.cohort and spells.person_id = match_keys.person_id
)

select
    spells.*,
    case
        when spells.id_hash < designs.test_hash_limit then 'test'
        when spells.id_hash < designs.validation_hash_limit then 'validation'
        else 'train'
    end as split,
    greatest(
        spells.enrolled_from,
        designs.covered_from,
        spells.age_from,
        case
            when designs.required_list_count > 0
                then {{ epimart.add_days('coalesce(dates.required_lists_date, spells.spell_to)', 1) }}
        end
    ) as eligible_from,
    least(spells.enrolled_to, designs.covered_to, spells.age_to, dates.disease_free_to, dates.excluded_list_date)
        as eligible_to,
    dates.outcome_date,
    coalesce(dates.outcome_date, dates.disease_free_to) is not null as ever_has_disease
from spells
inner join {{ ref('epimart', 'int_designs') }} as designs on spells.cohort = designs.cohort
left join {{ ref('epimart', 'int_disease_dates') }} as dates
    on spells.cohort = dates.cohort and spells.person_id = dates.person_id
