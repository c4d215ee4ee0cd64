{#-
    The loaded rows that are used, with one name for each location.

    `is_band` marks a non-overlapping set of age groups for each panel, sex and year. Five-year groups and `<1` take
    precedence over their subgroups; otherwise the narrower of two overlapping groups does. Where the groups can cover
    the loaded ages with no gap, only such sets are considered. `<20` does not displace `15-19` if no group is younger,
    because GBD then models no younger age.
-#}

with valid_rows as not materialized (
    select * from {{ ref('epimart', 'int_gbd_checked_rows') }}
    where reason is null and measure <> 'SDI'
),

location_names as (
    select
        panel_id,
        arg_min(location, (file_id, row_id)) as location
    from valid_rows
    group by panel_id
),

groupings as (
    select
        panel_id,
        sex,
        year,
        list_sort(list(
            { 'age': age, 'age_start': age_start, 'age_end': {{ epimart.get_finite_age_end() }} }
        )) as ages
    from valid_rows
    where age_start is not null and age <> 'All ages'
    group by panel_id, sex, year
),

-- Millions of rows share a few distinct groupings, so the bands are selected once per grouping.
age_groups as (
    select
        ages,
        unnest(ages) as age_group
    from groupings
    group by ages
),

ranked_groups as (
    select
        ages,
        age_group['age'] as age,
        age_group['age_start'] as age_start,
        age_group['age_end'] as age_end,
        age_end - age_start = 5 and age_start % 5 = 0 as is_five_year,
        case
            when is_five_year then -2
            when age = '<1' then -1
            else age_end - age_start
        end + age_start / 1000 as rank
    from age_groups
),

-- `completable_ages` are the ages from which some sequence of adjacent groups reaches the oldest loaded age.
spans as (
    select
        ages,
        list_reduce(  -- noqa: PRS
            list([age_start, age_end] order by age_start desc),
            lambda reached, span: if(list_contains(reached, span[2]), list_append(reached, span[1]), reached),
            [max(age_end)]
        ) as completable_ages,
        list([age_start, age_end] order by age_start, rank) as ranked_spans,
        min(age_start) filter (is_five_year) as first_five_year_start,
        case
            when first_five_year_start < min(age_end) and list_contains(completable_ages, first_five_year_start)
                then first_five_year_start
            else min(age_start)
        end as first_age
    from ranked_groups
    group by ages
),

complete_sets as (
    select
        ages,
        list_reduce(  -- noqa: PRS
            list_filter(ranked_spans, lambda span: list_contains(completable_ages, span[2])),
            lambda cuts, span: if(cuts[-1] = span[1], list_append(cuts, span[2]), cuts),
            [first_age]
        ) as boundaries
    from spans
    where list_contains(completable_ages, first_age)
),

bands as (
    select
        candidate.ages,
        list(candidate.age) as band_ages
    from ranked_groups as candidate
    left join complete_sets on candidate.ages = complete_sets.ages
    where
        complete_sets.boundaries[list_position(complete_sets.boundaries, candidate.age_start) + 1] = candidate.age_end
        or (complete_sets.ages is null and not exists (
            select 1 from ranked_groups as preferred
            where
                candidate.ages = preferred.ages and candidate.rank > preferred.rank
                and candidate.age_start < preferred.age_end and candidate.age_end > preferred.age_start
        ))
    group by candidate.ages
),

grouping_bands as materialized (
    select
        groupings.* exclude (ages),  -- noqa: RF02
        bands.band_ages
    from groupings
    inner join bands on groupings.ages = bands.ages
)

select
    valid_rows.round,
    valid_rows.measure,
    valid_rows.metric,
    valid_rows.cause,
    valid_rows.risk,
    location_names.location,
    valid_rows.location_id,
    valid_rows.sex,
    valid_rows.age,
    valid_rows.age_start,
    valid_rows.age_end,
    valid_rows.year,
    valid_rows.value,
    valid_rows.lower,
    valid_rows.upper,
    coalesce(list_contains(bands.band_ages, valid_rows.age), false) as is_band,
    valid_rows.panel_id,
    valid_rows.period_years,
    valid_rows.is_registry,
    valid_rows.is_table_total
from valid_rows
inner join location_names on valid_rows.panel_id = location_names.panel_id
left join grouping_bands as bands
    on valid_rows.panel_id = bands.panel_id and valid_rows.sex = bands.sex and valid_rows.year = bands.year
