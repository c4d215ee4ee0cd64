-- One row per cohort, with the rules that were derived for it and what the build did with them.

with coverage_lines as (
    select
        cohort,
        concat_ws(
            chr(10),
            {% for source_name in ['diagnosis', 'drug', 'procedure', 'measurement', 'registry'] %}
                max(case when source = '{{ source_name }}' then line end){{ ',' if not loop.last }}
            {% endfor %}
        ) as lines
    from (
        select
            cohort,
            source,
            concat(
                '  Cover of ', source, ' records: ', first_day, ' to ', last_day,
                case when events_outside > 0 then concat(', with ', events_outside, ' dated outside it') else '' end
            ) as line
        from {{ ref('epimart', 'source_coverage') }}
    )
    group by cohort
)

select
    designs.cohort,
    designs.base_cohort,
    designs.outcome_title,
    designs.outcome_source,
    designs.is_cancer,
    designs.case_source,
    designs.outcome_codes,
    designs.outcome_sites,
    designs.earlier_disease_codes,
    designs.non_feature_codes,
    designs.workup_days,
    designs.data_through,
    designs.claims_from,
    designs.claims_to,
    designs.registry_from,
    designs.registry_to,
    concat_ws(
        chr(10),
        concat('Cohort ', designs.cohort, ': ', designs.outcome_title),
        case
            when designs.case_source = 'registry' then concat('  Cases: from the registry, at ', designs.outcome_sites)
            when designs.require_confirmation
                then concat(
                    '  Cases: from claims that are inpatient, or confirmed within ',
                    designs.confirmation_window_days,
                    ' days'
                )
            else '  Cases: from the first claim, with no confirmation'
        end,
        concat('  Outcome codes: ', designs.outcome_codes),
        concat(
            '  Earlier disease',
            case when designs.workup_days > 0 then concat(' (over ', designs.workup_days, ' days before)') else '' end,
            ': ',
            designs.earlier_disease_codes
        ),
        concat('  Never features, beside those: ', designs.non_feature_codes),
        coverage_lines.lines
    ) as summary
from {{ ref('epimart', 'int_designs') }} as designs
left join coverage_lines on designs.cohort = coverage_lines.cohort
