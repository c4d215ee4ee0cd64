{#-
    A `message` for each cause and location whose values show a wrong unit.

    A death rate can exceed one per person-year in infancy, at the oldest ages, and in a very small group. GBD's
    incidence can at any age, since infections recur. The world's largest birth cohort is about 145 million.
-#}
{% macro select_impossible_values() %}
    {% set max_people_per_year_of_age = 2e8 %}
    {% set max_people = 2e10 %}
    {% set min_count = 5 %}
    {% set min_old_age_death_rate = 100 %}
    with cells as (
        select
            estimates.* replace (coalesce(estimates.population, populations.population) as population),
            if(estimates.metric = 'Rate', estimates.value, 1e5 * estimates.value / coalesce(
                estimates.population, populations.population
            )) as rate
        from (
            select * from {{ ref('epimart', 'int_gbd_cells') }} where not is_sum_of_sexes
            union all by name
            select *, value as population from {{ ref('epimart', 'gbd_estimates') }} where measure = 'Population'
        ) as estimates
        left join {{ ref('epimart', 'int_gbd_population_panels') }} as panels on estimates.panel_id = panels.panel_id
        left join {{ ref('epimart', 'int_gbd_populations') }} as populations
            on {{ epimart.is_population_of('populations', 'panels', 'estimates') }}
        where estimates.metric in ('Number', 'Rate') and estimates.age_start is not null
            and estimates.measure in ('Population', 'Deaths', 'Incidence', 'Prevalence', 'Unnamed')
    ),

    registry_panels as (
        select distinct panel_id from {{ ref('epimart', 'int_gbd_loaded_estimates') }} where is_registry
    ),

    series as (
        select
            concat_ws(', ', measure, cause, location) as subject,
            concat_ws(', ', subject, sex, 'age ' || age) as name,
            median(population / period_years) as yearly_population,
            least(
                {{ max_people }},
                {{ max_people_per_year_of_age }} * greatest({{ epimart.get_finite_age_end() }} - age_start, 1)
            ) as max_population,
            max(rate) filter (
                (measure = 'Deaths' or (measure <> 'Population' and panel_id in (from registry_panels)))
                and (age = 'All ages' or (age_start >= 1 and age_start < 85))
                and if(metric = 'Number', value, coalesce(value * population / 1e5, value)) >= {{ min_count }}
            ) as max_rate,
            max(rate) filter (
                measure = 'Deaths' and lower(cause) = 'all causes' and risk is null and age_start between 70 and 84
            ) as old_age_death_rate
        from cells
        group by panel_id, measure, cause, location, sex, age, age_start, age_end
    )

    select concat(name, ': ', case
        when yearly_population > max_population then format(
            'a population of {:,.0f}, loaded or implied by counts and rates, is impossible. If the rates are not per '
            || '100,000, load them with --rate-per (1 for rates per person) and --replace.', yearly_population
        )
        when isinf(max_rate) then 'there are cases in a population of 0. Correct the file, and load it with --replace.'
        when max_rate > 1e5 then format(
            'a rate of {:,.0f} per 100,000 is impossible. If the population is in thousands, load it with '
            || '--population-unit 1000 --replace. If the rates are counts, load them with --metric Number.', max_rate
        )
        else format(
            'a death rate of {:g} per 100,000 is impossible. Load the rates with --rate-per (1 for rates per person) '
            || 'and --replace.', old_age_death_rate
        )
    end) as message
    from series
    where yearly_population > max_population or max_rate > 1e5
        or (old_age_death_rate > 0 and old_age_death_rate < {{ min_old_age_death_rate }})
    qualify row_number() over (partition by subject order by yearly_population > max_population desc, name) = 1
{% endmacro %}
