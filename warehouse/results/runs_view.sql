-- The only definition of `is_current`. Every other view of results joins this one.
create or replace view main.runs as
with recursive ancestors (run_id, ancestor_id) as (
    select run_id, unnest(parent_run_ids) from results.runs
    union
    select ancestors.run_id, unnest(parents.parent_run_ids)
    from ancestors
    inner join results.runs as parents on ancestors.ancestor_id = parents.run_id
),

present as (
    -- Epimart's own connections set the variable, so they are right even while `meta.inputs` cannot be written.
    select coalesce(getvariable('present_inputs')::varchar[], flatten(list(entries)), []) as entries from meta.inputs
),

checked as (
    select
        runs.run_id,
        coalesce(list_has_all(present.entries, runs.inputs), false) as has_unchanged_inputs,
        runs.run_id = max(runs.run_id) over (partition by runs.cohort, runs.model, runs.scope) as is_newest
    from results.runs as runs
    cross join present
),

with_stale_ancestor as (
    select ancestors.run_id
    from ancestors
    left join checked on ancestors.ancestor_id = checked.run_id
    where not coalesce(checked.has_unchanged_inputs and checked.is_newest, false)
)

select
    runs.*,
    checked.has_unchanged_inputs and runs.run_id not in (select run_id from with_stale_ancestor) as is_current
from results.runs as runs
inner join checked on runs.run_id = checked.run_id
