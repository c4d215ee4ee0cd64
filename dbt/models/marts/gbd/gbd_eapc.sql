{% set series_key = 'round, measure, metric, cause, risk, location, location_id, sex, age, standard' %}

with trends as (
    select
        {{ series_key }},
        min(year) as from_year,
        max(year) as to_year,
        count(*) as years,
        {{ epimart.aggregate_eapc('value') }}
    from {{ ref('epimart', 'int_gbd_trend_series') }}
    where is_selected
    group by {{ series_key }}
)

select
    * exclude (slope, margin, eapc_lower, eapc_upper),
    eapc_lower as lower,
    eapc_upper as upper
from trends
where eapc is not null
