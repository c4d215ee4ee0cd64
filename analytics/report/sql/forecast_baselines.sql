-- Each compared method's forecast of one panel: of its total if it holds counts, and otherwise of its highest series.
with series as (
    select *, max(observed) over (partition by sex, age) as max_observed from results.forecast_baselines
    where run_id = $run_id and panel = $panel
),

selected_series as (
    from series
    qualify metric = 'Number' or rank() over (order by max_observed desc, sex, age) = 1
)

select
    model,
    case when metric = 'Number' then 'the sum of all forecast series' else sex || ', ' || age end as series,
    year,
    sum(value) as value,
    sum(observed) as observed
from selected_series
group by all
order by model, year
