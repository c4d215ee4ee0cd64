-- The topics that the marts have a table or an omission for, in order of preference: causes before their risks,
-- Global, then countries before regions, and larger counts first.
select round, measure, cause, risk, location, location_id
from (
    from marts.gbd_summary
    union all by name
    select distinct round, measure, cause, risk, location, location_id from marts.gbd_estimates
    where measure <> 'Population' and (metric in ('Number', 'Rate') or risk is not null)
)
group by round, measure, cause, risk, location, location_id
order by
    risk is not null, location <> 'Global', coalesce(max(level), 'Other') not in ('Country', 'Other'),
    max(to_count) desc nulls last, cause, measure, risk, location, round desc
