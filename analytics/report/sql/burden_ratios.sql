-- An indicator's ratios in the last year of each. For an indicator with no risk, also the share of every risk.
with levels as (
    select distinct location, location_id, level from marts.gbd_summary
)

select ratios.*, coalesce(levels.level, 'Other') as level
from marts.gbd_ratios as ratios
left join levels on ratios.location = levels.location and ratios.location_id is not distinct from levels.location_id
where
    round = $round and measure = $measure and cause is not distinct from $cause
    and (risk is not distinct from $risk or ($risk is null and ratio = 'Risk share'))
qualify year = max(year) over (partition by ratio, risk, ratios.location, ratios.location_id, sex)
order by risk
