-- The pairs of cohorts that share more than half of the smaller one's cases.
with cases as (
    select cohort, person_id, count(*) over (partition by cohort) as case_count from marts.cohort
    where is_case
)

select cases.cohort, other_cases.cohort as other_cohort
from cases
inner join cases as other_cases on cases.person_id = other_cases.person_id and cases.cohort <> other_cases.cohort
group by cases.cohort, other_cases.cohort
having 2 * count(*) > min(least(cases.case_count, other_cases.case_count))
