-- One row per cohort: its settings, the source of its cases, and the date range in which an outcome is observable.

with coverage as (
    select
        cohort,
        min(case when source = 'diagnosis' then first_day end) as claims_from,
        max(case when source = 'diagnosis' then last_day end) as claims_to,
        min(case when source = 'registry' then first_day end) as registry_from,
        max(case when source = 'registry' then last_day end) as registry_to
    from {{ ref('epimart', 'source_coverage') }}
    group by cohort
),

designs as (
    select
        designs.*,
        coverage.claims_from,
        coverage.claims_to,
        coverage.registry_from,
        coverage.registry_to,
        case when designs.has_sites and coverage.registry_from is not null then 'registry' else 'claims' end
            as case_source
    from {{ source('design', 'designs') }} as designs
    left join coverage on designs.cohort = coverage.cohort
)

select
    *, -- noqa: AM04
    case when case_source = 'registry' then registry_from else claims_from end as covered_from,
    least(case when case_source = 'registry' then registry_to else claims_to end, data_through) as covered_to
from designs
