-- The observed and projected total counts and standardised rates of one run and topic, and the scenarios of the counts.
with scenarios as (
    from forecast_scenarios
    where run_id = $run_id and round = $round and measure = $measure and location = $location
        and (cause, risk, location_id) is not distinct from ($cause::varchar, $risk::varchar, $location_id::varchar)
),

bands as (
    select distinct panel, age from results.forecasts
    semi join scenarios using (run_id, round, measure, location)
    where metric = 'Number'
        and (cause, risk, location_id) is not distinct from ($cause::varchar, $risk::varchar, $location_id::varchar)
),

observed_rates as (
    from marts.gbd_standardised_rates
    where is_default_standard and round = $round and measure = $measure and location = $location
        and (cause, risk, location_id) is not distinct from ($cause::varchar, $risk::varchar, $location_id::varchar)
),

projected_rates as (
    from forecast_standardised_rates
    where run_id = $run_id and round = $round and measure = $measure and location = $location
        and (cause, risk, location_id) is not distinct from ($cause::varchar, $risk::varchar, $location_id::varchar)
        and standard in (select standard from observed_rates)
)

select 'Number' as metric, scenario as series, sex, ages, year, value, lower, upper from scenarios
union all by name
select 'Number' as metric, 'observed' as series, sex, year, sum(value) as value
from intermediate.int_gbd_bands
inner join bands on panel_id = panel and int_gbd_bands.age = bands.age
group by sex, year
union all by name
select 'Rate' as metric, 'forecast' as series, sex, ages, standard, year, value, lower, upper from projected_rates
union all by name
select 'Rate' as metric, 'observed' as series, sex, ages, standard, year, value
from observed_rates
semi join projected_rates using (sex, ages)
order by metric, series, sex, year
