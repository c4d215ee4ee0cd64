-- Stops the build, with the cause and the remedy, where a design needs something that the loaded data lacks.
{% set problems_query %}
    with care_settings as (
        select
            count(*) > 0 and count(case when care_setting = 'inpatient' then 1 end) = 0 as lacks_inpatient_claims
        from {{ ref('epimart', 'int_claim_codes') }}
        where rejection_reason is null
    ),

    outcomes as (
        select
            cohort,
            bool_or(has_unconfirmed_outcome) and count(outcome_date) = 0 as has_only_unconfirmed_outcomes
        from {{ ref('epimart', 'int_disease_dates') }}
        group by cohort
    )

    select concat(
        'No claim is marked as inpatient, and the cohort ', designs.cohort, ' needs one: ',
        case
            when designs.history_setting = 'inpatient' then 'its history_settings is inpatient. '
            else concat(
                'none of its outcome claims is confirmed by a later claim, so it would have no case. If the data has ',
                'no admissions and one claim is enough, set require_confirmation to false. '
            )
        end,
        'To mark admissions, add a column setting, or set admission_date, inpatient_values or inpatient_files under ',
        'claims_columns.diagnoses, and load the files again.'
    ) as message
    from {{ ref('epimart', 'int_designs') }} as designs
    cross join care_settings
    left join outcomes on designs.cohort = outcomes.cohort
    where
        care_settings.lacks_inpatient_claims
        and designs.base_cohort is null
        and (
            designs.history_setting = 'inpatient'
            or (designs.case_source = 'claims' and outcomes.has_only_unconfirmed_outcomes)
        )

    union all

    select concat(
        design_columns.setting, ' of the cohort ', design_columns.cohort, ' names ', design_columns.name,
        ', but persons has no further column of that name with a value. Correct the name, or load a file that has it. ',
        'Sex and age need not be named.'
    ) as message
    from {{ source('design', 'design_columns') }} as design_columns
    where
        (select count(*) from {{ ref('epimart', 'int_persons') }}) > 0
        and not exists (
            select 1 from {{ ref('epimart', 'int_person_attributes') }} as attributes
            where attributes.name = design_columns.name
        )
{% endset %}
{% if execute and flags.WHICH in ['build', 'test', 'retry'] %}
    {% set messages = run_query(problems_query).columns[0].values() %}
    {% if messages %}
        {{ exceptions.raise_compiler_error(messages | sort | join('\n')) }}
    {% endif %}
{% endif %}
{{ problems_query }}
