-- A lookup table of each file's distinct date strings, by kind of event. `day` is null for an invalid date.

with distinct_dates as (
    select
        file_id,
        kind,
        date,
        count(*) as event_count
    from {{ ref('epimart', 'stg_event_rows') }}
    group by file_id, kind, date
),

parsed_dates as (
    select
        distinct_dates.*,
        {{ epimart.parse_date('distinct_dates.date', 'files.day_first') }} as parsed_day
    from distinct_dates
    left join {{ source('raw', 'files') }} as files on distinct_dates.file_id = files.file_id
)

select
    file_id,
    kind,
    date,
    event_count,
    case when {{ epimart.is_plausible_date('parsed_day') }} then parsed_day end as day
from parsed_dates
