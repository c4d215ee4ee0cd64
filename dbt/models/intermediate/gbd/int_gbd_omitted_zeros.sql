{#-
    The cells of zero that a table of observed counts omits, as a tabulation of case records does.

    Such a panel has only positive integers, some of them too small to have passed any suppression, no suppressed cell,
    and an age band that is absent in some years. An absent cell is zero if its band has small counts in other years.
    A band that is always absent is zero if the nearest band has small counts and is mostly absent; otherwise the table
    may be an extract of some ages.
-#}
{{ config(materialized='ephemeral') }}
{% set max_unsuppressed_count = 2 %}
{% set max_small_count = 5 %}

with sparse_panels as (
    select panel_id
    from {{ ref('epimart', 'int_gbd_checked_rows') }}
    where metric = 'Number' and measure <> 'Population' and (reason is null or is_missing)
    group by panel_id
    having
        min(value) between 1 and {{ max_unsuppressed_count }}
        and bool_and(not is_missing and value = floor(value) and lower is null)
),

counts as (
    select loaded.*
    from {{ ref('epimart', 'int_gbd_loaded_estimates') }} as loaded
    semi join sparse_panels on loaded.panel_id = sparse_panels.panel_id
    where loaded.is_band
),

panel_years as (
    select distinct * exclude (sex, age, age_start, age_end, value) from counts
),

sexes as (
    select
        panel_id,
        sex,
        min(year) as first_year,
        max(year) as last_year
    from counts
    group by panel_id, sex
),

-- The years of the panel, between the first and the last of each sex.
periods as (
    select
        panel_years.*,
        sexes.sex
    from panel_years
    inner join sexes
        on panel_years.panel_id = sexes.panel_id and panel_years.year between sexes.first_year and sexes.last_year
),

observed_bands as (
    select
        panel_id,
        sex,
        age,
        age_start,
        age_end,
        min(value) <= {{ max_small_count }} as has_small_count,
        count(*) / (
            select count(distinct periods.year) from periods
            where periods.panel_id = counts.panel_id and periods.sex = counts.sex
        ) as present_share
    from counts
    group by panel_id, sex, age, age_start, age_end
),

population_bands as (
    select distinct
        panels.panel_id,
        populations.age,
        populations.age_start,
        populations.age_end
    from {{ ref('epimart', 'int_gbd_population_panels') }} as panels
    semi join sparse_panels on panels.panel_id = sparse_panels.panel_id
    inner join {{ ref('epimart', 'int_gbd_loaded_estimates') }} as populations
        on panels.population_panel_id = populations.panel_id
    where populations.is_band
),

candidate_bands as (
    select
        panel_id,
        age,
        age_start,
        age_end
    from observed_bands
    union
    select population_bands.*
    from population_bands
    anti join observed_bands
        on
            population_bands.panel_id = observed_bands.panel_id
            and {{ epimart.has_age_overlap('population_bands', 'observed_bands') }}
),

-- Where the grouping of ages changes between years, only the widest of overlapping bands is filled.
disjoint_bands as (
    select candidate_bands.*
    from candidate_bands
    anti join candidate_bands as others
        on
            candidate_bands.panel_id = others.panel_id and candidate_bands.age <> others.age
            and {{ epimart.has_age_overlap('candidate_bands', 'others') }}
            and not ({{ epimart.is_within_ages('others', 'candidate_bands') }})
),

zero_bands as (
    select
        candidates.*,
        observed.sex
    from disjoint_bands as candidates
    inner join observed_bands as observed on candidates.panel_id = observed.panel_id
    group by all
    having min(observed.present_share) < 1 and arg_min(
        observed.has_small_count and (observed.age = candidates.age or observed.present_share <= 0.5),
        (abs(observed.age_start - candidates.age_start), observed.present_share)
    )
),

cells as (
    select
        periods.*,
        zero_bands.age,
        zero_bands.age_start,
        zero_bands.age_end,
        0::double as value
    from periods
    inner join zero_bands on periods.panel_id = zero_bands.panel_id and periods.sex = zero_bands.sex
)

select cells.*  -- noqa: AM04
from cells
anti join counts
    on
        cells.panel_id = counts.panel_id and cells.sex = counts.sex and cells.year = counts.year
        and {{ epimart.has_age_overlap('cells', 'counts') }}
qualify row_number() over (partition by cells.panel_id, cells.sex, cells.age, cells.year order by cells.is_registry) = 1
