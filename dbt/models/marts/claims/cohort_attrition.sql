-- For each cohort, the number of people who remain after each step of the case definition, followed by the matching
-- counts. The steps for ages and code lists appear only in a cohort that has them.
{% set criteria = ['period', 'enrolment', 'age', 'earlier_disease', 'code_lists'] %}
{% set steps = [
    ('remaining', 'People in the data', 'person_count', 'true'),
    ('remaining', 'With the outcome', 'outcome_count', 'true'),
    ('remaining', 'Diagnosed in the study period', 'period_count', 'true'),
    ('remaining', 'Alive and enrolled for the washout', 'enrolment_count', 'true'),
    ('remaining', 'Within the age limits', 'age_count', 'has_age_limits'),
    ('remaining', 'With no earlier cancer', 'earlier_disease_count', 'is_cancer'),
    ('remaining', 'With no earlier disease', 'earlier_disease_count', 'not is_cancer'),
    ('remaining', 'With the required code lists and no excluded one', 'code_lists_count', 'has_code_list_criteria'),
    ('remaining', 'Cases in the cohort', 'matched_count', 'true'),
    ('matching', 'Cases dropped because they have no control', 'code_lists_count - coalesce(matched_count, 0)', 'true'),
    ('matching', 'Cases kept with a short set of controls', 'incomplete_set_count', 'true'),
    ('matching', 'People who serve as controls', 'distinct_control_count', 'true')
] %}

with case_counts as (
    select
        cohort,
        {% for criterion in criteria %}
            {% set criteria_so_far = "'" ~ criteria[:loop.index] | join("', '") ~ "'" %}
            count(*) - count(case when failed_criterion in ({{ criteria_so_far }}) then 1 end) as {{ criterion }}_count,
        {% endfor %}
        count(*) as outcome_count
    from {{ ref('epimart', 'int_cases') }}
    group by cohort
),

controls as (
    select
        controls.*,
        count(*) over (partition by controls.cohort, controls.set_id) < designs.controls_per_case as is_incomplete
    from {{ ref('epimart', 'int_controls') }} as controls
    inner join {{ ref('epimart', 'int_designs') }} as designs on controls.cohort = designs.cohort
),

matching_counts as (
    select
        cohort,
        count(distinct set_id) as matched_count,
        count(distinct case when is_incomplete then set_id end) as incomplete_set_count,
        count(distinct person_id) as distinct_control_count
    from controls
    group by cohort
),

person_counts as (
    select count(*) as person_count from {{ ref('epimart', 'int_persons') }}
),

positions as (
    select {{ epimart.unnest_range(steps | length) }} as step_index
),

counts as (
    select
        designs.cohort,
        designs.is_cancer,
        designs.has_code_list_criteria,
        coalesce(designs.min_age, designs.max_age) is not null as has_age_limits,
        person_counts.person_count,
        case_counts.outcome_count,
        {% for criterion in criteria %}
            case_counts.{{ criterion }}_count,
        {% endfor %}
        matching_counts.matched_count,
        matching_counts.incomplete_set_count,
        matching_counts.distinct_control_count,
        positions.step_index
    from {{ ref('epimart', 'int_designs') }} as designs
    left join case_counts on designs.cohort = case_counts.cohort
    left join matching_counts on designs.cohort = matching_counts.cohort
    cross join person_counts
    cross join positions
),

steps as (
    select
        {% for column_name in ['kind', 'description', 'persons', 'is_applicable'] %}
            {% set field_index = loop.index0 %}
            {% set quote = "'" if column_name in ['kind', 'description'] else '' %}
            case step_index
                {% for step in steps %}
                    when {{ loop.index0 }} then {{ quote ~ step[field_index] ~ quote }}
                {% endfor %}
            end as {{ column_name }},
        {% endfor %}
        cohort,
        step_index
    from counts
)

select
    cohort,
    cast(row_number() over (partition by cohort order by step_index) as integer) as step,
    description,
    cast(coalesce(persons, 0) as bigint) as persons,
    kind
from steps
where is_applicable
order by cohort, step
