-- people_at_risk(cohort_name, days, share, splits): the people who are eligible on each of `days` and have had no
-- outcome by then, with the event that ends their follow-up. It includes everyone who later has the outcome, and a
-- seeded, weighted `share` of the others. Follow-up ends with the data, or at cases_to.
-- On a day after the end of the data, whoever was enrolled at its end is taken to be enrolled still.
{{ config(
    materialized='table_function',
    parameters=['cohort_name', 'days', 'share', 'splits'],
    enabled=epimart.is_warehouse_target()
) }}
{% set bucket_count = 1000000 %}

with sampled_spells as (
    select
        *,
        case when outcome_date is null then 1 / share else 1 end as weight
    from {{ ref('epimart', 'int_eligibility') }}
    where
        cohort = cohort_name
        and list_contains(splits, split)
        and (outcome_date is not null or id_hash % {{ bucket_count }} < share * {{ bucket_count }})
),

landmarks as (
    select unnest(days) as index_date
),

designs as (
    select
        *,
        least(covered_to, claims_to, cases_to) as followed_to
    from {{ ref('epimart', 'int_designs') }}
),

members as (
    select
        spells.*,
        landmarks.index_date,
        landmarks.index_date as set_id,
        least(spells.spell_to, designs.followed_to) as censoring_date,
        -- Enrolment often ends at the month boundary before a death.
        least(spells.spell_to + designs.enrolment_gap_days, designs.followed_to) as death_cutoff_date
    from sampled_spells as spells
    cross join landmarks
    inner join designs on spells.cohort = designs.cohort
    left join {{ ref('epimart', 'int_disease_dates') }} as dates
        on spells.cohort = dates.cohort and spells.person_id = dates.person_id
    where
        landmarks.index_date >= spells.eligible_from
        and (spells.outcome_date is null or spells.outcome_date > landmarks.index_date)
        and case
            when landmarks.index_date <= designs.covered_to then landmarks.index_date <= spells.eligible_to
            else
                spells.spell_to >= greatest(least(landmarks.index_date, designs.claims_to), spells.eligible_from)
                and landmarks.index_date <= least(
                    landmarks.index_date, spells.death_date, spells.age_to, dates.disease_free_to,
                    dates.excluded_list_date
                )
        end
),

observation_times as (
    {{ epimart.select_observed_years('members') }}
)

select
    members.set_id,
    members.person_id,
    members.index_date,
    members.sex,
    members.birth_date,
    members.birth_year,
    members.split,
    members.weight,
    observation_times.observed_years,
    case
        when members.outcome_date <= least(members.censoring_date, members.death_date) then 'outcome'
        when members.death_date <= members.death_cutoff_date then 'death'
        else 'censored'
    end as ending,
    greatest(
        0,
        case ending
            when 'outcome' then members.outcome_date
            when 'death' then members.death_date
            else members.censoring_date
        end
        - members.index_date
    ) / 365.25 as years_followed
from members
inner join observation_times
    on members.set_id = observation_times.set_id and members.person_id = observation_times.person_id
