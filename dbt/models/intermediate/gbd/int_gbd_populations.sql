{#-
    The loaded population of each sex, age group and period that has counts or rates, and of all ages. Where it is not
    loaded as such, it is the sum over narrower age groups, single years or the two sexes, if those cover it exactly.
-#}
{% set cell_key = ['population_panel_id', 'sex', 'age', 'year', 'period_years'] %}

with estimates as (
    select
        loaded.*,
        panels.population_panel_id
    from {{ ref('epimart', 'int_gbd_loaded_estimates') }} as loaded
    inner join {{ ref('epimart', 'int_gbd_population_panels') }} as panels on loaded.panel_id = panels.panel_id
),

populations as (
    select * from estimates
    where panel_id = population_panel_id and age_start is not null
),

periods as (
    select distinct
        population_panel_id,
        sex,
        year,
        period_years
    from estimates
    where measure <> 'Population'
),

age_groups as (
    select
        population_panel_id,
        age,
        age_start,
        age_end
    from estimates
    where age_start is not null
    union
    select
        population_panel_id,
        'All ages' as age,
        0 as age_start,
        null as age_end
    from periods
),

-- A row for each year of each cell that has no population of its own.
cell_years as (
    select
        periods.*,
        age_groups.age,
        age_groups.age_start,
        age_groups.age_end,
        periods.year - (periods.period_years - 1) // 2 as first_year,
        unnest(range(first_year, first_year + periods.period_years)) as covered_year
    from periods
    inner join age_groups on periods.population_panel_id = age_groups.population_panel_id
    anti join populations
        on
            periods.population_panel_id = populations.population_panel_id and periods.sex = populations.sex
            and age_groups.age = populations.age and periods.year = populations.year
            and periods.period_years = populations.period_years
),

sums as (
    select
        {% for column in cell_key %}
            cells.{{ column }},
        {% endfor %}
        parts.sex = cells.sex as is_same_sex,
        sum(parts.value) as population
    from cell_years as cells
    inner join populations as parts
        on
            cells.population_panel_id = parts.population_panel_id and cells.covered_year = parts.year
            and cells.sex in (parts.sex, 'Both') and {{ epimart.is_within_ages('parts', 'cells') }}
            and (parts.period_years = 1 or (cells.year = parts.year and cells.period_years = parts.period_years))
    where parts.is_band
    group by all
    having
        round(sum(({{ epimart.get_finite_age_end('parts') }} - parts.age_start) * parts.period_years), 3)
        = round(max(
            ({{ epimart.get_finite_age_end('cells') }} - cells.age_start)
            * cells.period_years * if(parts.sex = cells.sex, 1, 2)
        ), 3)
)

select
    {{ cell_key | join(', ') }},
    value as population
from populations
union all
select
    {{ cell_key | join(', ') }},
    arg_max(population, is_same_sex) as population
from sums
group by {{ cell_key | join(', ') }}
