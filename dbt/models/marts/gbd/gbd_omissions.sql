{#- Each statistic that the loaded data cannot give within the chosen years and ages, and the reason. -#}
{{ config(materialized='replaced_view') }}
{% set series_key = 'round, measure, cause, risk, location, location_id, sex' %}
{% set series_id = 'hash(' ~ epimart.compute_topic_id() ~ ', sex)' %}
{% set population_remedy = 'Load the population, or download Number and Rate for the age bands and for their total' %}
{% set min_country_count = epimart.get_min_country_count() %}
{% set age_start, age_end = epimart.get_chosen_age_bounds() %}
{% set chosen_ages_label = epimart.format_age_label(age_start, age_end) %}

with summaries as (
    select
        *,
        {{ series_id }} as series_id,
        list(sex) over (partition by {{ epimart.compute_topic_id() }}) as sexes
    from {{ ref('epimart', 'gbd_summary') }}
),

band_years as (
    select
        {{ series_key }},
        year,
        min(age_start) < max(age_start) as has_bands,
        arg_max(age, age_start) filter (value <> 0 and {{ epimart.is_too_broad() }}) as broad_age
    from {{ ref('epimart', 'int_gbd_bands') }}
    where is_selected
    group by {{ series_key }}, year
),

results as (
    select
        {{ series_id }} as series_id,
        'Standardised rate' as statistic,
        year
    from {{ ref('epimart', 'gbd_standardised_rates') }}
    where is_selected
    union all
    select
        {{ series_id }} as series_id,
        'Standardised rate' as statistic,
        year
    from {{ ref('epimart', 'gbd_burden') }}
    where rate_type = 'Age-standardized'
    union all
    select
        {{ series_id }} as series_id,
        'Decomposition' as statistic,
        unnest([from_year, to_year]) as year
    from {{ ref('epimart', 'gbd_decomposition') }}
    union all
    select
        {{ series_id }} as series_id,
        ratio as statistic,
        year
    from {{ ref('epimart', 'gbd_ratios') }}
),

comparisons as (
    select
        {{ epimart.get_comparison_columns() }},
        'Correlation with SDI' as statistic,
        year
    from {{ ref('epimart', 'gbd_sdi_correlations') }}
    union
    select
        {{ epimart.get_comparison_columns() }},
        'Inequality' as statistic,
        year
    from {{ ref('epimart', 'gbd_inequality') }}
),

compared_years as (
    select
        hash([{{ epimart.get_comparison_columns() }}]) as comparison_id,
        year,
        list(statistic) as statistics
    from comparisons
    group by all
),

years as (
    select
        *,
        {{ series_id }} as series_id,
        hash([{{ epimart.get_comparison_columns() }}]) as comparison_id,
        unit = 'per 100,000' as is_per_person,
        bool_or(sex = 'Female') over same_topic as has_females,
        bool_or(sex = 'Male') over same_topic as has_males
    from {{ ref('epimart', 'gbd_burden') }}
    window same_topic as (partition by {{ epimart.compute_topic_id() }})
),

-- Each reason applies only if `results` lacks the statistic for that year.
yearly_reasons as (
    select
        years.*,
        unnest([
            ('Standardised rate', case
                when bands.broad_age is not null and bands.has_bands
                    then format(
                        'The age band {} is too broad, so ageing within it would pass for a trend. '
                        || 'Load narrower bands, or raise max_band_years', bands.broad_age
                    )
                when bands.has_bands then 'The counts have no population. {{ population_remedy }}'
                when years.sex = 'Both' and years.has_males and years.has_females
                    then 'Download Age-standardized for both sexes together, or Number and Rate by age band'
                else 'It needs two or more age bands, or the age Age-standardized'
            end),
            ('Decomposition', case
                when not years.is_per_person then 'It needs counts, or rates per 100,000 people'
                when not coalesce(bands.has_bands, false) then 'It needs two or more age bands'
                when summaries.from_year = summaries.to_year then 'It needs two or more years'
                else
                    'It needs two years with the population of every age, including those with no cases. '
                    || '{{ population_remedy }}'
            end),
            ('Male to female', case
                when years.sex = 'Male' and years.has_females then 'Females have no value above zero for the same ages'
                when years.sex = list_min(summaries.sexes) and not (years.has_males and years.has_females)
                    then 'It needs Male and Female'
            end),
            ('Deaths to incidence', case
                when years.measure = 'Deaths' and years.risk is null
                    then 'It needs Incidence above zero for the same ages'
            end),
            ('Risk share', case
                when years.risk is not null and years.is_per_person
                    then 'It needs the metric Percent, or the estimate of the cause with no risk for the same ages'
            end),
            ('Count', case
                when not years.is_per_person and years.count is null then 'The measure is not a rate per 100,000 people'
                when years.count is null then 'It needs the metric Number, or a population'
            end),
            {% for statistic in ['Correlation with SDI', 'Inequality'] %}
                ('{{ statistic }}', case
                    when years.level = 'Other' then 'The location is not one of GBD''s countries, by its id or its name'
                    when years.level <> 'Country' then null
                    when years.rate is null then 'It needs a rate'
                    when years.sdi is null then 'No SDI is loaded for the location and year'
                    {% if loop.last %}
                        when years.population is null
                            then 'It needs the population. Load it, or download Number and Rate for the same ages'
                    {% endif %}
                    when not list_contains(coalesce(compared.statistics, []), '{{ statistic }}')
                        then 'It needs {{ min_country_count }} or more countries with comparable rates that vary'
                end){{ ',' if not loop.last }}
            {% endfor %}
        ]::struct(statistic varchar, reason varchar)[], recursive := true)
    from years
    inner join summaries on years.series_id = summaries.series_id
    left join band_years as bands on {{ epimart.is_same_series('years', 'bands') }} and years.year = bands.year
    left join compared_years as compared on years.comparison_id = compared.comparison_id and years.year = compared.year
),

omitted_years as (
    select reasons.*
    from yearly_reasons as reasons
    anti join results
        on
            reasons.series_id = results.series_id and reasons.statistic = results.statistic
            and reasons.year = results.year
    where reasons.reason is not null
),

summary_reasons as (
    select
        *,
        unnest([
            ('Both sexes', case
                when sex = 'Male' and list_contains(sexes, 'Female') and not list_contains(sexes, 'Both')
                    then 'Rates of males and females need their populations to be combined. {{ population_remedy }}'
            end),
            ('Percentage change', case
                when from_year = to_year then 'It needs two or more years'
                when least(from_count, from_rate) <= 0 then 'The first year''s value is not above zero'
            end),
            ('Chosen ages', case
                when {{ epimart.has_chosen_ages() | lower }} and ages <> {{ chosen_ages_label }}
                    then 'The loaded age groups within them cover only ' || ages
            end)
        ]::struct(statistic varchar, reason varchar)[], recursive := true)
    from summaries
),

unsummarised_estimates as (
    select
        *,
        {{ epimart.is_chosen_year() }} and {{ epimart.is_chosen_age() }} as is_chosen
    from {{ ref('epimart', 'gbd_estimates') }}
    where measure <> 'Population' and {{ series_id }} not in (select summaries.series_id from summaries)
)

select  -- noqa: AM07
    {{ series_key }},
    statistic,
    case
        when count(*) = 1 then min(year)::varchar
        when count(*) = max(year) - min(year) + 1 then format('{} to {}', min(year), max(year))
        else format('{} years from {} to {}', count(*), min(year), max(year))
    end as detail,
    reason
from omitted_years
group by {{ series_key }}, statistic, reason
union all by name
select
    {{ series_key }},
    statistic,
    reason
from summary_reasons
where reason is not null
union all by name
select
    {{ series_key }},
    'EAPC' as statistic,
    concat_ws(', ', metric, age, standard) as detail,
    case when count(*) < 3 then 'It needs three or more years' else 'A year''s value is not above zero' end as reason
from {{ ref('epimart', 'int_gbd_trend_series') }}
where is_selected
group by {{ series_key }}, metric, age, standard
having count(*) < 3 or min(value) <= 0
union all by name
select
    {{ series_key }},
    case when bool_or(is_chosen) then 'Table 1' else 'All' end as statistic,
    case
        when bool_or(is_chosen) then 'It needs the metric Number or Rate, for a known age'
        else 'No estimate lies within the chosen years and ages'
    end as reason
from unsummarised_estimates
group by {{ series_key }}
