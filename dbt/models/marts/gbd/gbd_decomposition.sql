{#-
    Das Gupta's decomposition. A count is population size x age structure x rates. Each factor's component is its
    change times the other two factors, averaged over every order in which the three could have changed.

    The size is that of the whole population of `ages`. A band with no cases in either year affects nothing else, so it
    needs no population of its own. If the two years differ in their ages, only the common bands are compared.
-#}
{% set series_key = 'round, measure, cause, risk, location, location_id, sex' %}

with counts as not materialized (
    select
        bands.*,
        case when bands.metric = 'Number' then bands.value else bands.value * bands.population / 1e5 end as count,
        totals.ages,
        totals.band_ages,
        totals.population as size
    from {{ ref('epimart', 'int_gbd_bands') }} as bands
    inner join {{ ref('epimart', 'int_gbd_totals') }} as totals
        on bands.panel_id = totals.panel_id and bands.sex = totals.sex and bands.year = totals.year
    where bands.is_selected and totals.is_selected and totals.population > 0
),

first_years as (
    select
        topic_id,
        sex,
        year
    from counts
    group by topic_id, sex, year
    having bool_and(count = 0 or population is not null)
    qualify year = min(year) over (partition by topic_id, sex)
),

first_counts as (
    select counts.*
    from counts
    semi join first_years
        on counts.topic_id = first_years.topic_id and counts.sex = first_years.sex and counts.year = first_years.year
),

band_pairs as not materialized (
    select
        later.*,
        earlier.year as from_year,
        {% for period, relation in [(1, 'earlier'), (2, 'later')] %}
            {{ relation }}.count as count_{{ period }},
            {{ relation }}.population as population_{{ period }},
            {{ relation }}.size as whole_size_{{ period }},
        {% endfor %}
        earlier.band_ages = later.band_ages and earlier.ages = later.ages as has_same_ages
    from counts as later
    inner join first_counts as earlier
        on
            later.topic_id = earlier.topic_id and later.sex = earlier.sex and later.age = earlier.age
            and later.year > earlier.year
),

-- Two years with the same ages can still differ in their bands.
comparisons as (
    select
        topic_id,
        sex,
        year,
        {{ epimart.aggregate_age_range() }} as common_ages,
        bool_and(has_same_ages) and common_ages = any_value(band_ages) as is_whole,
        {% for period in [1, 2] %}
            if(is_whole, any_value(whole_size_{{ period }}), sum(population_{{ period }})) as size_{{ period }},
        {% endfor %}
        if(is_whole, any_value(ages), common_ages) as compared_ages
    from band_pairs
    group by topic_id, sex, year
    having
        count(*) > 1 and bool_and(population_1 + population_2 is not null or (count_1 = 0 and count_2 = 0))
        and (is_whole or count(population_1 + population_2) = count(*))
),

factor_values as (
    select
        pairs.*,
        {% for period in [1, 2] %}
            comparisons.size_{{ period }},
            pairs.population_{{ period }} / comparisons.size_{{ period }} as share_{{ period }},
            pairs.count_{{ period }} / pairs.population_{{ period }} as rate_{{ period }},
        {% endfor %}
        comparisons.compared_ages
    from band_pairs as pairs
    inner join comparisons
        on pairs.topic_id = comparisons.topic_id and pairs.sex = comparisons.sex and pairs.year = comparisons.year
),

components as (
    select
        {{ series_key }},
        compared_ages as ages,
        from_year,
        year as to_year,
        sum(count_1) as from_count,
        sum(count_2) as to_count,
        {{ epimart.aggregate_das_gupta_components() }},
        to_count - from_count as change
    from factor_values
    group by {{ series_key }}, compared_ages, from_year, year
)

select * from components
where growth is not null
