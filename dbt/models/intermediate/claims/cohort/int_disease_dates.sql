-- One row per cohort and person with a code or a tumour that decides eligibility, with the dates that do so.
--
-- The outcome date is the first malignant tumour of the outcome's sites if the cases come from a registry. Otherwise it
-- is the first outcome claim that is inpatient or confirmed. Within confirmation_window_days, an inpatient claim or a
-- claim at least 30 days later confirms it, because a single outpatient code is often a rule-out diagnosis.
{% set min_confirmation_days = 30 %}
{#- The ICD-O-3 histologies of basal and squamous cell skin cancers. #}
{% set is_keratinocyte_histology = 'tumours.histology between 8000 and 8110' %}

with roles as (
    select
        roles.cohort,
        roles.code_id,
        roles.role,
        roles.name,
        designs.data_through
    from {{ ref('epimart', 'int_code_roles') }} as roles
    inner join {{ ref('epimart', 'int_designs') }} as designs on roles.cohort = designs.cohort
    where roles.role in ('outcome', 'earlier_disease', 'required_list', 'excluded_list')
),

events as (
    {{ epimart.select_events(code_query='select roles.code_id from roles') }}
),

-- Every day with an outcome claim, and the first day of each other role.
role_days as (
    select
        roles.cohort,
        events.person_id,
        roles.role,
        roles.name,
        min(events.day) as day,
        bool_or(events.care_setting = 'inpatient') as is_inpatient
    from events
    inner join roles on events.code_id = roles.code_id
    where not events.is_provisional and events.day <= coalesce(roles.data_through, events.day)
    group by
        roles.cohort, events.person_id, roles.role, roles.name, case when roles.role = 'outcome' then events.day end
),

confirming_days as (
    select
        *,
        least(
            min(case when is_inpatient then day end) over (partition by cohort, person_id, role order by day desc),
            min(day) over (
                partition by cohort, person_id, role
                order by {{ epimart.count_days_between('day', "date '1970-01-01'") }}
                range between unbounded preceding and {{ min_confirmation_days }} preceding
            )
        ) as confirming_day
    from role_days
),

dates as (
    select
        confirming_days.cohort,
        confirming_days.person_id,
        confirming_days.day,
        case
            when confirming_days.role <> 'outcome' then confirming_days.role
            when
                not designs.require_confirmation
                or {{ epimart.count_days_between('confirming_days.day', 'confirming_days.confirming_day') }}
                <= designs.confirmation_window_days
                then 'claimed_outcome'
            else 'unconfirmed_outcome'
        end as role
    from confirming_days
    inner join {{ ref('epimart', 'int_designs') }} as designs on confirming_days.cohort = designs.cohort

    union all

    select
        designs.cohort,
        tumours.person_id,
        tumours.day,
        case
            when ranges.cohort is not null and not {{ epimart.has_non_site_histology('tumours') }}
                then 'registered_outcome'
            when tumours.site like 'C44%' and {{ is_keratinocyte_histology }} then 'registered_skin_cancer'
            else 'registered_cancer'
        end as role
    from {{ ref('epimart', 'int_registry_tumours') }} as tumours
    cross join {{ ref('epimart', 'int_designs') }} as designs
    left join {{ source('design', 'design_codes') }} as ranges
        on designs.cohort = ranges.cohort and {{ epimart.match_outcome_site('tumours', 'ranges') }}
    where
        designs.is_cancer
        and {{ epimart.is_malignant('tumours') }}
        and tumours.day <= coalesce(designs.data_through, tumours.day)
),

first_dates as (
    select
        cohort,
        person_id,
        min(case when role = 'claimed_outcome' then day end) as claimed_outcome,
        min(case when role = 'registered_outcome' then day end) as registered_outcome,
        min(case when role in ('registered_outcome', 'registered_cancer') then day end) as registered_cancer,
        min(case when role = 'earlier_disease' then day end) as claimed_disease,
        min(case when role = 'excluded_list' then day end) as excluded_list_date,
        max(case when role = 'required_list' then day end) as required_lists_date,
        count(case when role = 'required_list' then 1 end) as required_list_count,
        bool_or(role = 'unconfirmed_outcome') as has_unconfirmed_outcome
    from dates
    group by cohort, person_id
)

select
    first_dates.cohort,
    first_dates.person_id,
    case when designs.case_source = 'registry' then first_dates.registered_outcome else first_dates.claimed_outcome end
        as outcome_date,
    -- The last day without earlier disease. Two sources date one disease differently, hence workup_days.
    least(
        {{ epimart.add_days('first_dates.claimed_disease', 'designs.workup_days') }},
        case
            when designs.case_source = 'claims'
                then {{ epimart.add_days('first_dates.registered_cancer', 'designs.workup_days') }}
            when designs.is_claimed_outcome_earlier_disease
                then least(
                    first_dates.registered_cancer,
                    {{ epimart.add_days('first_dates.claimed_outcome', 'designs.workup_days') }}
                )
            else first_dates.registered_cancer
        end
    ) as disease_free_to,
    case when first_dates.required_list_count = designs.required_list_count then first_dates.required_lists_date end
        as required_lists_date,
    first_dates.excluded_list_date,
    first_dates.has_unconfirmed_outcome
from first_dates
inner join {{ ref('epimart', 'int_designs') }} as designs on first_dates.cohort = designs.cohort
