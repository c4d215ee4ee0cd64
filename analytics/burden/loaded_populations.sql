-- The loaded population of each age band and year of the panels in $panel_ids, whose origins are $origins.
-- A panel takes one population of its location: one that outlasts its origin, then one of its round, then the longest.
with panels as (
    select distinct panel_id, round, location, location_id, origin
    from (select unnest($panel_ids::varchar[]) as panel_id, unnest($origins::integer[]) as origin)
    inner join marts.gbd_estimates using (panel_id)
),

populations as (
    select *, coalesce(age_end, $max_age) as closed_age_end from marts.gbd_estimates
    where measure = 'Population' and metric = 'Number' and is_band and value > 0
),

sources as (
    select panel_id as source_panel_id, round, location, location_id, max(year) as last_year
    from populations
    group by all
),

selected_sources as (
    select panels.panel_id, sources.source_panel_id, panels.origin
    from panels
    inner join sources on coalesce(panels.location_id = sources.location_id, panels.location = sources.location)
    where sources.last_year > panels.origin or sources.round = panels.round
    qualify
        count(distinct sources.location_id) over (partition by panels.panel_id) <= 1  -- two locations can share a name
        and row_number() over (
            partition by panels.panel_id
            order by
                sources.last_year > panels.origin desc, sources.round = panels.round desc, sources.last_year desc,
                sources.source_panel_id
        ) = 1
),

bands as (
    select distinct
        panel_id, source_panel_id, sex, age, age_start, coalesce(age_end, $max_age) as closed_age_end, period_years
    from marts.gbd_estimates
    inner join selected_sources using (panel_id)
    where is_band and year <= origin
),

-- Narrower groups are summed if they cover the band exactly, and so are males and females for both sexes.
-- The result is in person-years of the band's period.
band_sums as (
    select
        bands.panel_id,
        bands.source_panel_id,
        bands.sex,
        bands.age,
        populations.year,
        populations.sex = bands.sex as is_same_sex,
        sum(populations.value / populations.period_years * bands.period_years) as population
    from bands
    inner join populations
        on
            bands.source_panel_id = populations.panel_id and bands.sex in (populations.sex, 'Both')
            and bands.age_start <= populations.age_start and bands.closed_age_end >= populations.closed_age_end
    group by all
    having
        abs(
            sum(populations.closed_age_end - populations.age_start)
            - max(bands.closed_age_end - bands.age_start) * case when is_same_sex then 1 else 2 end
        ) < 0.01
)

select panel_id, source_panel_id, sex, age, year, arg_max(population, is_same_sex) as population
from band_sums
group by all
