-- Fails the build if the rejected events or registry rows, however few, would change the answer:
-- * they hide the outcome of more than half of max_rejected_share of the people who have it;
-- * they are most of the events of one care setting, or of one year that has at least 1% of the events.
{% set max_rejected_share = var('max_rejected_share') | float %}
{% set max_outcome_share = 1 if max_rejected_share == 1 else max_rejected_share / 2 %}
{% set max_cluster_share = [max_rejected_share, 0.5] | max %}
{% set min_hidden_outcome_count = 3 %}
{% set min_rejected_count = 20 %}
{% set min_year_share = 0.01 %}
{% set year_expression = "regexp_extract(date, '(19|2[0-2])[0-9]{2}', 0)" %}
{% set remedy = '. See marts.rejected_rows, and load the corrected files with --replace, or raise max_rejected_share.' %}
{% set violations_query %}
    with rejected_events as (
        select * from {{ ref('epimart', 'int_rejected_events') }} where reason is not null
    ),

    outcomes as (
        select cohort, person_id from {{ ref('epimart', 'int_disease_dates') }} where outcome_date is not null
    ),

    rejected_tumours as (
        -- An invalid site such as C34,1 can still name its organ.
        select person_id, icd9, behaviour, histology, rejection_reason,
            nullif(regexp_extract(site, '^C[0-9]{2,3}', 0), '') as site
        from {{ ref('epimart', 'int_registry_rows') }}
        where rejection_reason is not null
    ),

    rejected_outcomes as (
        select roles.cohort, 'claims' as case_source, claims.person_id, claims.reason
        from rejected_events as claims
        inner join {{ ref('epimart', 'int_claim_codes') }} as codes on {{ epimart.match_code_key('codes') }}
        inner join {{ ref('epimart', 'int_code_roles') }} as roles
            on codes.code_id = roles.code_id and roles.role = 'outcome'

        union all

        select ranges.cohort, 'registry' as case_source, tumours.person_id, tumours.rejection_reason as reason
        from rejected_tumours as tumours
        inner join {{ source('design', 'design_codes') }} as ranges
            on {{ epimart.match_outcome_site('tumours', 'ranges') }}
        where {{ epimart.is_malignant('tumours') }} and not {{ epimart.has_non_site_histology('tumours') }}
    ),

    hidden_outcomes as (
        select rejected.cohort, count(distinct rejected.person_id) as person_count, min(rejected.reason) as reason
        from rejected_outcomes as rejected
        inner join {{ ref('epimart', 'int_designs') }} as designs
            -- A registry whose every row is rejected would have been the source of the cases.
            on rejected.cohort = designs.cohort and designs.base_cohort is null
            and rejected.case_source in (designs.case_source, case when designs.has_sites then 'registry' end)
        left join outcomes on rejected.cohort = outcomes.cohort and rejected.person_id = outcomes.person_id
        where outcomes.person_id is null
        group by rejected.cohort
    ),

    outcome_counts as (
        select cohort, count(*) as person_count from outcomes group by cohort
    ),

    cluster_totals as (
        select concat('with the setting ', setting) as cluster_name, sum(event_count) as event_count
        from {{ ref('epimart', 'int_claim_codes') }}
        where {{ epimart.nullify_blank('setting') }} is not null
        group by setting

        union all

        select concat('of the year ', {{ year_expression }}) as cluster_name, sum(event_count) as event_count
        from {{ ref('epimart', 'int_claim_days') }}
        where {{ year_expression }} <> ''
        group by {{ year_expression }}
        having sum(event_count)
            >= {{ min_year_share }} * (select sum(event_count) from {{ ref('epimart', 'int_claim_days') }})
    ),

    clustered_events as (
        select concat('with the setting ', setting) as cluster_name, reason from rejected_events
        union all
        select concat('of the year ', {{ year_expression }}) as cluster_name, reason from rejected_events
    )

    select concat(
        'In the cohort ', hidden_outcomes.cohort, ', ', hidden_outcomes.person_count,
        ' people have the outcome in rejected rows, beside the ', coalesce(outcome_counts.person_count, 0),
        ' who count as having it. One reason: ', hidden_outcomes.reason, '{{ remedy }}'
    ) as message
    from hidden_outcomes
    left join outcome_counts on hidden_outcomes.cohort = outcome_counts.cohort
    where hidden_outcomes.person_count >= {{ min_hidden_outcome_count }}
        and hidden_outcomes.person_count
            > {{ max_outcome_share }} * (hidden_outcomes.person_count + coalesce(outcome_counts.person_count, 0))

    union all

    select concat(
        count(*), ' of the ', cluster_totals.event_count, ' events ', cluster_totals.cluster_name,
        ' were rejected. One reason: ', min(clustered_events.reason), '{{ remedy }}'
    ) as message
    from clustered_events
    inner join cluster_totals on clustered_events.cluster_name = cluster_totals.cluster_name
    group by cluster_totals.cluster_name, cluster_totals.event_count
    having count(*) >= {{ min_rejected_count }} and count(*) > cluster_totals.event_count * {{ max_cluster_share }}
{% endset %}
{{ epimart.raise_violations(violations_query) }}
