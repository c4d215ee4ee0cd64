-- The population at risk and the matched cases of each split of one cohort.
with case_counts as (
    select split, count(*) as cases from marts.cohort
    where cohort = $cohort and is_case
    group by split
),

follow_up as (
    select * from marts.cohort_follow_up
    where cohort = $cohort
)

select
    split,
    coalesce(persons, 0) as persons,
    coalesce(person_years, 0) as person_years,
    coalesce(deaths, 0) as deaths,
    coalesce(outcomes, 0) as outcomes,
    coalesce(cases, 0) as cases
from (values (1, 'train'), (2, 'validation'), (3, 'test')) as splits (position, split)
left join follow_up using (split)
left join case_counts using (split)
order by position
