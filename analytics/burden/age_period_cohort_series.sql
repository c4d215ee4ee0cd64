-- One row per series of `bands`, with the count and the person-years of each closed age band and year. Counts are the
-- loaded ones if there are any, and otherwise the rates times the populations. The model is of rates in either case.
with preferred_bands as (
    select
        *,
        age_end is not null and population > 0 as is_usable
    from bands
    qualify metric = min(metric) over (partition by round, measure, cause, risk, location, location_id, sex)
),

series as (
    select
        round, measure, cause, risk, location, location_id, sex,
        min(panel_id) as panel_id,
        list(
            {
                age_start: age_start,
                age_end: age_end,
                first_year: year - (period_years - 1) // 2,
                period_years: period_years,
                count: case when metric = 'Number' then value else value * population / 1e5 end,
                person_years: population
            }
            order by age_start, year
        ) filter (is_usable) as cells
    from preferred_bands
    group by all
)

select
    * exclude (cells),
    'Rate' as metric,
    null::varchar as age,
    [cell.age_start::double for cell in cells] as age_starts,
    [cell.age_end::double for cell in cells] as age_ends,
    [cell.first_year for cell in cells] as first_years,
    [cell.period_years for cell in cells] as period_years,
    [cell.count for cell in cells] as counts,
    [cell.person_years for cell in cells] as person_years,
    case when cells is null then 'no closed age group has a population' end as exclusion_reason
from series
order by round, measure, cause, risk, location, location_id, sex
