{#-
    The count and the population over all loaded bands, and over those within the chosen ages.

    Bands that hold all of the burden are labelled `All ages`. Their population is then the whole one, which includes
    the ages that have no cases. A rate that is not per 100,000 people, such as an exposure value, has no count.
-#}
{% set series_key = 'round, measure, cause, risk, location, location_id, sex' %}

with scoped_bands as (
    {{ epimart.select_age_scopes(ref('epimart', 'int_gbd_bands')) }}
),

sums as (
    select
        topic_id,
        panel_id,
        {{ series_key }},
        year,
        is_chosen,
        {{ epimart.aggregate_age_range() }} as band_ages,
        {{ epimart.aggregate_age_coverage() }} as age_coverage,
        case when count(population) = count(*) then sum(population) end as band_population,
        case
            when metric = 'Number' then sum(value)
            when band_population is not null and unit = 'per 100,000' then sum(value * population) / 1e5
        end as count
    from scoped_bands
    group by topic_id, panel_id, {{ series_key }}, metric, unit, year, is_chosen
    having count(*) > 1
    qualify metric = min(metric) over (partition by topic_id, sex, year, is_chosen)
),

labelled_sums as (
    select
        sums.*,
        case when complete.age_coverage is null then sums.band_ages else 'All ages' end as ages
    from sums
    left join {{ ref('epimart', 'int_gbd_complete_ages') }} as complete
        on
            {{ epimart.is_same_series('sums', 'complete') }}
            and sums.age_coverage = complete.age_coverage and not sums.is_chosen
    where sums.count is not null
),

group_populations as (
    select
        cells.topic_id,
        cells.sex,
        cells.year,
        sums.ages,
        max(cells.population) as population
    from {{ ref('epimart', 'int_gbd_cells') }} as cells
    inner join labelled_sums as sums
        on
            cells.topic_id = sums.topic_id and cells.sex = sums.sex and cells.year = sums.year
            and replace(cells.age, 'Age-standardized', 'All ages') = sums.ages
    group by cells.topic_id, cells.sex, cells.year, sums.ages
),

totals as (
    select
        sums.*,
        coalesce(case when sums.ages = sums.band_ages then sums.band_population end, groups.population) as population
    from labelled_sums as sums
    left join group_populations as groups
        on
            sums.topic_id = groups.topic_id and sums.sex = groups.sex
            and sums.year = groups.year and sums.ages = groups.ages
)

select
    topic_id,
    panel_id,
    {{ series_key }},
    ages,
    band_ages,
    age_coverage[2] as age_width,
    year,
    count,
    population,
    {{ epimart.is_selected_total() }} as is_selected
from totals
qualify is_chosen = max(is_chosen) over (partition by topic_id, sex, ages, year)
