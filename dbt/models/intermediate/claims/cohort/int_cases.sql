-- One row per cohort and person with the outcome, with the first criterion of the case definition that they fail.

with spells as (
    select
        cohort,
        person_id,
        min(match_key) as match_key,
        min(split) as split,
        bool_or(outcome_date between enrolled_from and enrolled_to) as is_enrolled,
        bool_or(outcome_date < age_from or outcome_date > age_to) as is_outside_ages,
        bool_or(outcome_date between eligible_from and eligible_to) as is_eligible
    from {{ ref('epimart', 'int_eligibility') }}
    where outcome_date is not null
    group by cohort, person_id
)

select
    dates.cohort,
    dates.person_id,
    persons.sex,
    persons.birth_year,
    spells.match_key,
    spells.split,
    dates.outcome_date as index_date,
    case
        when
            dates.outcome_date < greatest(designs.cases_from, designs.covered_from)
            or dates.outcome_date > least(designs.cases_to, designs.covered_to)
            then 'period'
        when not coalesce(spells.is_enrolled, false) then 'enrolment'
        when spells.is_outside_ages then 'age'
        when dates.outcome_date > dates.disease_free_to then 'earlier_disease'
        when not spells.is_eligible then 'code_lists'
    end as failed_criterion
from {{ ref('epimart', 'int_disease_dates') }} as dates
inner join {{ ref('epimart', 'int_persons') }} as persons on dates.person_id = persons.person_id
inner join {{ ref('epimart', 'int_designs') }} as designs on dates.cohort = designs.cohort
left join spells on dates.cohort = spells.cohort and dates.person_id = spells.person_id
where dates.outcome_date is not null
