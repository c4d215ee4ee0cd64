-- All topics that the burden section can chart, in order of preference: topics with forecasts first, one location
-- per cause before a second location of any cause, Global before other locations, and larger counts first.
with topic_results as (
    select
        round, measure, cause, risk, location, location_id,
        case when is_validation then 2 else 3 end as priority, (metric = 'Number')::int * value as burden_count
    from forecasts
    union all
    select
        round, measure, cause, risk, location, location_id,
        1 as priority, (metric = 'Number')::int * to_value as burden_count
    from joinpoints
    union all
    select
        round, measure, cause, risk, location, location_id,
        1 as priority, 0 as burden_count
    from age_period_cohort
    union all
    select
        round, measure, cause, risk, location, location_id,
        0 as priority, to_count as burden_count
    from decomposition
),

topics as (
    select
        round, measure, cause, risk, location, location_id,
        max(priority) as priority, max(burden_count) as burden_count
    from topic_results
    group by all
)

select
    * exclude (priority, burden_count),
    row_number() over (
        order by measure = 'Population', priority desc, rank_in_cause, burden_count desc, cause, measure, location
    ) as topic_rank
from (
    select
        *,
        row_number() over (
            partition by cause, priority order by location <> 'Global', burden_count desc, location, measure, round desc
        ) as rank_in_cause
    from topics
)
order by topic_rank
