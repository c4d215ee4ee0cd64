-- The series of `filtered_estimates` to forecast, with an `exclusion_reason` for each that cannot be forecast.
-- Age bands take precedence over their totals, and Male and Female over Both.
with series as (
    select
        panel_id,
        round,
        measure,
        metric,
        cause,
        risk,
        location,
        location_id,
        sex,
        age,
        age_start,
        age_end,
        list(year order by year) as years,
        list(value order by year) as observed,
        arg_max(is_band, year) and not $has_age_filter as is_panel_band,
        max(period_years) as period_years,
        min(value) as min_value
    from filtered_estimates
    where year <= $through and (age_start >= $min_age or $min_age = 0)
        and not list_contains($excluded_years::integer[], year)
    group by panel_id, round, measure, metric, cause, risk, location, location_id, sex, age, age_start, age_end
),

validated_series as (
    select
        *,
        case when is_panel_band then panel_id else panel_id || ' ' || age end as panel,
        case
            when period_years = 1 and len(years) < $min_years
                then 'fewer than ' || $min_years || ' years; download more years'
            when period_years > 1 and len(years) < $min_periods then 'fewer than ' || $min_periods || ' periods'
            when 2 * len(years) * period_years <= years[-1] - years[1]
                then 'estimates for under half of its years; download every year'
            when not list_bool_and([(known_year - years[1]) % period_years = 0 for known_year in years])
                then 'periods of different lengths; load periods of one length'
            when min_value < 0 then 'negative values, which cannot be forecast on a log scale'
        end as exclusion_reason
    from series
),

end_year_checked_series as (
    select
        * exclude (exclusion_reason, min_value),
        coalesce(exclusion_reason, case
            when years[-1] < max(years[-1]) filter (exclusion_reason is null) over (partition by panel)
                then 'no estimate for the last year of its panel; pass --through its own last year'
        end) as exclusion_reason
    from validated_series
),

age_selected_series as (
    select * from end_year_checked_series
    qualify
        is_panel_band
        or $has_age_filter
        or not bool_or(is_panel_band and exclusion_reason is null) over (partition by panel_id, sex)
)

select * from age_selected_series
qualify
    sex <> 'Both'
    or count(*) filter (sex <> 'Both' and exclusion_reason is null) over (partition by panel_id, age) < 2
    or not (is_panel_band or metric = 'Number')  -- an all-ages rate for Both cannot be derived from each sex
order by panel, sex, age_start
