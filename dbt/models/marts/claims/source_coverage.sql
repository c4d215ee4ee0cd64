-- One row per cohort and source of events, with the period in which its data is dense.
--
-- The typical rate is that of the middle half of the events. The period maximizes the number of events in it, less a
-- tenth of the typical rate for each of its days, so a few stray dates cannot pay for the empty years before them.
-- The scores are integers, so that every engine gives the same days.
{% set rate_divisor = 10 %}
{#- With fewer events, or fewer distinct days in the middle half, there is no typical rate and every date counts. #}
{% set min_event_count = 30 %}
{% set min_middle_day_count = 5 %}

with source_days as (
    select
        kind as source,
        day,
        event_count
    from {{ ref('epimart', 'int_event_days') }}
    union all
    select
        'registry' as source,
        day,
        count(*) as event_count
    from {{ ref('epimart', 'int_registry_tumours') }}
    group by day
),

cumulative_days as (
    select
        designs.cohort,
        source_days.*,
        {{ epimart.count_days_between("date '1970-01-01'", 'source_days.day') }} as day_number,
        sum(source_days.event_count) over (partition by designs.cohort, source_days.source order by source_days.day)
            as cumulative_count,
        sum(source_days.event_count) over (partition by designs.cohort, source_days.source) as total_count
    from source_days
    cross join {{ source('design', 'designs') }} as designs
    where source_days.day <= coalesce(designs.data_through, source_days.day)
),

flagged_days as (
    select
        *,
        case
            when 4 * cumulative_count >= total_count and 4 * (cumulative_count - event_count) <= 3 * total_count
                then day_number
        end as middle_day_number
    from cumulative_days
),

rates as (
    select
        *,
        min(middle_day_number) over (partition by cohort, source) as middle_from,
        max(middle_day_number) over (partition by cohort, source) as middle_to,
        total_count >= {{ min_event_count }}
        and count(middle_day_number) over (partition by cohort, source) >= {{ min_middle_day_count }} as has_rate
    from flagged_days
),

scores as (
    {% set scale = '2 * ' ~ rate_divisor ~ ' * (middle_to - middle_from + 1)' %}
    select
        *,
        case
            when not has_rate then 0
            when day_number <= middle_from
                then total_count * day_number - (cumulative_count - event_count) * {{ scale }}
        end as start_score,
        case
            when not has_rate then 0
            when day_number >= middle_to then cumulative_count * {{ scale }} - total_count * day_number
        end as end_score
    from rates
),

best_scores as (
    select
        *,
        start_score = max(start_score) over (partition by cohort, source) as is_start,
        end_score = max(end_score) over (partition by cohort, source) as is_end
    from scores
),

dense_periods as (
    select
        cohort,
        source,
        min(case when is_start then day end) as first_day,
        max(case when is_end then day end) as last_day
    from best_scores
    group by cohort, source
),

-- A registry has few rows a day, so it is taken to cover whole months.
periods as (
    select
        dense_periods.cohort,
        dense_periods.source,
        case
            when dense_periods.source <> 'registry' then dense_periods.first_day
            else coalesce(
                designs.stated_registry_from,
                make_date(year(dense_periods.first_day), month(dense_periods.first_day), 1)
            )
        end as first_day,
        case
            when dense_periods.source <> 'registry' then dense_periods.last_day
            else least(coalesce(designs.stated_registry_to, last_day(dense_periods.last_day)), designs.data_through)
        end as last_day
    from dense_periods
    inner join {{ source('design', 'designs') }} as designs on dense_periods.cohort = designs.cohort
)

select
    periods.cohort,
    periods.source,
    periods.first_day,
    periods.last_day,
    cast(sum(days.event_count) as bigint) as events,
    cast(
        sum(case when days.day between periods.first_day and periods.last_day then 0 else days.event_count end)
        as bigint
    ) as events_outside
from periods
inner join cumulative_days as days on periods.cohort = days.cohort and periods.source = days.source
group by periods.cohort, periods.source, periods.first_day, periods.last_day
