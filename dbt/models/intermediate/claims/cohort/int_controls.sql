-- Each case's controls: a seeded random sample of the eligible people of its stratum (sex, birth year, match_on and
-- split) who have no outcome by its index date. Cases that the first draw leaves without a full set are probed again
-- among the people at risk in their index year, and the remaining cases scan all of those people. An incomplete set
-- therefore means that nobody else was at risk.
{% set stratum_columns = ['cohort', 'sex', 'birth_year', 'match_key', 'split'] %}
{% set first_probes_per_control = 8 %}
{% set second_probes_per_control = 32 %}

with cases as (
    select
        cases.*,
        year(cases.index_date) as index_year,
        designs.seed,
        designs.controls_per_case
    from {{ ref('epimart', 'int_cases') }} as cases
    inner join {{ ref('epimart', 'int_designs') }} as designs on cases.cohort = designs.cohort
    where cases.failed_criterion is null
),

spells as (
    select
        {% for column in stratum_columns %}
            spells.{{ column }},
        {% endfor %}
        spells.person_id,
        spells.id_hash,
        spells.eligible_from as at_risk_from,
        least(spells.eligible_to, {{ epimart.add_days('spells.outcome_date', -1) }}) as at_risk_to
    from {{ ref('epimart', 'int_eligibility') }} as spells
    inner join {{ ref('epimart', 'int_designs') }} as designs on spells.cohort = designs.cohort
    where designs.control_pool = 'risk_set' or not spells.ever_has_disease
),

candidates as (
    select * from spells
    where at_risk_from <= at_risk_to
),

first_draw as (
    {{ epimart.draw_controls('cases', 'candidates', stratum_columns, first_probes_per_control) }}
),

unmatched_cases as (
    select * from cases
    where not exists (
        select 1 from first_draw
        where first_draw.cohort = cases.cohort and first_draw.set_id = cases.person_id
    )
),

unmatched_strata as (
    select distinct
        {% for column in stratum_columns %}
            {{ column }},
        {% endfor %}
        index_year
    from unmatched_cases
),

candidates_by_year as (
    select
        candidates.*,
        unmatched_strata.index_year
    from candidates
    inner join unmatched_strata
        on
            unmatched_strata.index_year between year(candidates.at_risk_from) and year(candidates.at_risk_to)
            {% for column in stratum_columns %}
                and candidates.{{ column }} = unmatched_strata.{{ column }}
            {% endfor %}
),

second_draw as (
    {{ epimart.draw_controls(
        'unmatched_cases', 'candidates_by_year', stratum_columns + ['index_year'], second_probes_per_control
    ) }}
),

remaining_cases as (
    select * from unmatched_cases
    where not exists (
        select 1 from second_draw
        where second_draw.cohort = unmatched_cases.cohort and second_draw.set_id = unmatched_cases.person_id
    )
),

last_draw as (
    {{ epimart.draw_controls('remaining_cases', 'candidates_by_year', stratum_columns + ['index_year']) }}
)

select * from first_draw
union all
select * from second_draw
union all
select * from last_draw
