-- One row per cohort and split, for the population from which the matched sets are drawn. A person is at risk on the
-- days of the study period on which they are eligible, up to and including the day of their outcome.

with spells as (
    select
        spells.cohort,
        spells.split,
        spells.person_id,
        spells.outcome_date,
        spells.death_date,
        spells.enrolled_to,
        greatest(spells.eligible_from, designs.cases_from) as at_risk_from,
        least(spells.eligible_to, spells.outcome_date, designs.cases_to) as at_risk_to,
        -- Enrolment often ends at the month boundary before a death.
        least(
            {{ epimart.add_days('spells.spell_to', 'designs.enrolment_gap_days') }},
            designs.covered_to,
            designs.cases_to
        ) as death_cutoff_date
    from {{ ref('epimart', 'int_eligibility') }} as spells
    inner join {{ ref('epimart', 'int_designs') }} as designs on spells.cohort = designs.cohort
),

endings as (
    select
        cohort,
        split,
        person_id,
        {{ epimart.count_days_between('at_risk_from', 'at_risk_to') }} + 1 as day_count,
        case
            when outcome_date = at_risk_to then 'outcome'
            when at_risk_to = enrolled_to and death_date <= death_cutoff_date then 'death'
        end as ending
    from spells
    where at_risk_from <= at_risk_to
)

select
    cohort,
    split,
    count(distinct person_id) as persons,
    count(case when ending = 'outcome' then 1 end) as outcomes,
    count(distinct case when ending = 'death' then person_id end) as deaths,
    cast(sum(day_count) as double) / 365.25 as person_years
from endings
group by cohort, split
