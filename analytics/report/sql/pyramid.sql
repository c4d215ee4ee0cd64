-- One topic's counts and rates by age band in the last chosen year: of men and women, or else of both sexes together.
with bands as (
    select *
    from intermediate.int_gbd_bands
    where
        is_selected and not is_sum_of_sexes and round = $round and measure = $measure and location = $location
        and (cause, risk, location_id) is not distinct from ($cause, $risk, $location_id)
    qualify year = max(year) over ()
)

select year, bands.period_years, bands.metric, sex, age, bands.value, estimates.lower, estimates.upper
from bands
left join marts.gbd_estimates as estimates using (panel_id, sex, age, year)
where sex <> 'Both' or not exists (from bands where sex <> 'Both')
order by bands.age_start, bands.metric, sex desc
