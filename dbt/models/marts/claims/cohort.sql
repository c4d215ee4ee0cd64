-- One row per cohort and member of a matched set. A case with no control has no set.

with set_members as (
    select
        cohort,
        set_id,
        person_id
    from {{ ref('epimart', 'int_controls') }}
    union all
    select distinct
        cohort,
        set_id,
        set_id as person_id
    from {{ ref('epimart', 'int_controls') }}
),

members as (
    select
        set_members.*,
        cases.index_date,
        cases.split
    from set_members
    inner join {{ ref('epimart', 'int_cases') }} as cases
        on set_members.cohort = cases.cohort and set_members.set_id = cases.person_id
),

observation_times as (
    {{ epimart.select_observed_years('members') }}
)

select
    members.cohort,
    members.set_id,
    members.person_id,
    members.set_id = members.person_id as is_case,
    members.index_date,
    persons.sex,
    persons.birth_year,
    observation_times.observed_years,
    members.split,
    {{ epimart.compute_age('persons.birth_date', 'members.index_date') }} as age
from members
inner join {{ ref('epimart', 'int_persons') }} as persons on members.person_id = persons.person_id
inner join observation_times
    on
        members.cohort = observation_times.cohort
        and members.set_id = observation_times.set_id
        and members.person_id = observation_times.person_id
