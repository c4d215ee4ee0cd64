-- One row per run and panel: its headline series in the final year, and that run's backtest errors on that panel.
-- The headline is the most aggregated series, on the standard of its own GBD round where there is one.
with run_panels as (
    select *, (run_id, panel) in (select run_id, panel from forecasts) as is_primary
    from forecast_runs
    semi join forecast_variants using (run_id, panel)
    where is_current or is_primary
),

final_year as (
    select
        * exclude (model, origin),
        coalesce(max(value) filter (sex = 'Male') over same_age, 0) as male_value,
        coalesce(max(value) filter (sex = 'Female') over same_age, 0) as female_value,
        case
            when male_value < $max_minor_sex_ratio * female_value then 'Female'
            when female_value < $max_minor_sex_ratio * male_value then 'Male'
            else 'Both'
        end as headline_sex
    from forecast_series
    window same_age as (partition by run_id, panel, age, standard, year)
    qualify year = max(year) over (partition by run_id, panel)
),

backtest_scores as (
    select run_id, panel, model, mape from results.forecast_scores
    where split = 'backtest'
)

select
    final_year.*,
    run_panels.* exclude (run_id, panel),
    scores.mape,
    baseline_scores.mape as last_value_mape
from run_panels
inner join final_year using (run_id, panel)
left join backtest_scores as scores using (run_id, panel, model)
left join (from backtest_scores where model = 'last-value') as baseline_scores using (run_id, panel)
qualify 1 = row_number() over (
    partition by run_id, panel
    order by
        regexp_matches(age, '^Age-standardized|^All ages') desc,
        age_start is null desc,
        sex = headline_sex desc,
        standard = 'GBD ' || round desc,
        starts_with(standard, 'GBD') desc,
        standard desc,
        value desc
)
order by cause, measure, location, round, metric, panel, precedence
