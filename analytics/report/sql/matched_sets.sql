-- The size of one cohort. `control_count` counts a person once per matched set, and `distinct_control_count` once.
with matched_sets as (
    select count(*) - 1 as set_control_count from marts.cohort
    where cohort = $cohort
    group by set_id
)

select
    count(*) as case_count,
    sum(set_control_count)::bigint as control_count,
    max(set_control_count) as controls_per_case,
    count(*) filter (set_control_count < (select max(set_control_count) from matched_sets)) as incomplete_set_count,
    (select count(distinct person_id) from marts.cohort where cohort = $cohort and not is_case) as distinct_control_count
from matched_sets
