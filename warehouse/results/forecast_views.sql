-- The views of forecast results. A series can have been forecast by several runs, with different recipes, origins and
-- horizons, so "the newest run" does not identify the one to show.

-- A validation comes after every forecast. Among forecasts the newest has the latest origin that the data allowed.
create or replace view main.forecast_runs as
with panels as (
    select
        run_id,
        panel,
        model,
        min(origin) as origin,
        max(year - origin) as horizon,
        coalesce(bool_or(is_validation), false) as is_validation
    from results.forecasts
    group by run_id, panel, model
)

select
    panels.*,
    dense_rank() over (
        partition by split_part(panels.panel, ' ', 1)
        order by panels.is_validation, case when panels.is_validation then panels.origin end desc, panels.run_id desc
    ) as precedence,
    runs.is_current
from panels
inner join main.runs as runs on panels.run_id = runs.run_id;

create or replace view main.forecast_variants as
select forecasts.* exclude (is_validation), runs.is_validation, runs.horizon, runs.is_current
from results.forecasts as forecasts
inner join main.forecast_runs as runs on forecasts.run_id = runs.run_id and forecasts.panel = runs.panel
qualify runs.run_id = max(runs.run_id) over (
    partition by split_part(runs.panel, ' ', 1), forecasts.sex, forecasts.age, runs.model, runs.origin, runs.horizon
);

create or replace view main.forecasts as
select forecasts.* exclude (is_validation), runs.is_validation, runs.is_current
from results.forecasts as forecasts
inner join main.forecast_runs as runs on forecasts.run_id = runs.run_id and forecasts.panel = runs.panel
qualify runs.precedence = min(runs.precedence) over (
    partition by split_part(runs.panel, ' ', 1), forecasts.sex, forecasts.age
);

create or replace view main.backtests as
select backtests.*, series.is_current
from results.backtests as backtests
inner join (select distinct run_id, panel, sex, age, is_current from main.forecasts) as series
    using (run_id, panel, sex, age);

-- All methods of a panel and split come from one run, so they were scored on the same series and years.
create or replace view main.forecast_scores as
with forecast_panels as (
    select run_id, panel from main.forecast_runs
    semi join main.forecasts using (run_id, panel)
    qualify precedence = min(precedence) over (partition by panel)
),

test_panels as (
    select max(run_id) as run_id, panel from results.forecast_scores where split = 'test' group by panel
)

select scores.*, runs.is_current
from results.forecast_scores as scores
inner join (
    select run_id, panel, 'backtest' as split from forecast_panels
    union all
    select run_id, panel, 'test' as split from test_panels
) as selected using (run_id, panel, split)
inner join main.runs as runs on scores.run_id = runs.run_id;

create or replace view main.forecast_variant_scores as
select scores.*, runs.model as forecast_model, runs.origin, runs.is_validation, runs.horizon, runs.is_current
from results.forecast_scores as scores
inner join main.forecast_runs as runs using (run_id, panel)
semi join main.forecast_variants using (run_id, panel);

create or replace view main.attention_weights as
select weights.*, runs.is_current
from results.attention_weights as weights
inner join (
    select run_id, panel, is_current from main.forecast_runs
    qualify precedence = min(precedence) over (partition by panel)
) as runs using (run_id, panel);

create or replace view main.forecast_members as
select members.*, runs.is_current
from results.forecast_members as members
inner join main.forecast_runs as runs using (run_id, panel)
qualify runs.precedence = min(runs.precedence) over (partition by runs.panel);

create or replace view main.forecast_tuning as
select tuning.*, runs.is_current
from results.forecast_tuning as tuning
inner join main.forecast_runs as runs using (run_id, panel)
qualify runs.precedence = min(runs.precedence) over (partition by runs.panel)
