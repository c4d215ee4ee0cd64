{#-
    Sample controls for `cases` from the `candidates` that have the same values in `stratum_columns`.

    Joining each case to its entire stratum is quadratic. Instead, the candidates of a stratum are indexed, and each
    case probes `probes_per_control` seeded random indices per control, and keeps the first people who are at risk on
    its index date, which is a simple random sample of them. A case with too few matches gets no rows. If
    `probes_per_control` is none, every candidate is considered, and incomplete sets are returned too.
-#}
{% macro draw_controls(cases, candidates, stratum_columns, probes_per_control=none) %}
    {% set probe_count = probes_per_control and probes_per_control ~ ' * controls_per_case' %}
    {% set stratum_key = stratum_columns | join(', ') %}
    {% set random_order = epimart.compute_hash(['cases.seed', "'pick'", 'cases.person_id', 'candidates.person_id']) %}
    with
    {% if probe_count %}
        indexed_candidates as (
            select
                *,
                row_number() over (partition by {{ stratum_key }} order by id_hash, person_id, at_risk_from) - 1
                    as candidate_index
            from {{ candidates }}
        ),

        probes as (
            select cases.*, strata.candidate_count, {{ epimart.unnest_range(probe_count) }} as draw_order
            from {{ cases }} as cases
            inner join (
                select {{ stratum_key }}, count(*) as candidate_count from {{ candidates }} group by {{ stratum_key }}
            ) as strata using ({{ stratum_key }})
        ),

        indexed_probes as (
            select
                *,
                {{ epimart.compute_hash(['seed', "concat('probe', " ~ probe_count ~ ')', 'person_id', 'draw_order']) }}
                % candidate_count as candidate_index
            from probes
        ),
    {% endif %}

    matches as (
        select
            cohort,
            cases.controls_per_case,
            cases.person_id as set_id,
            candidates.person_id,
            min({{ 'cases.draw_order' if probe_count else random_order }}) as draw_order
        from {{ 'indexed_probes' if probe_count else cases }} as cases
        inner join {{ 'indexed_candidates' if probe_count else candidates }} as candidates
            using ({{ stratum_key }}{{ ', candidate_index' if probe_count }})
        where cases.index_date between candidates.at_risk_from and candidates.at_risk_to
        group by cohort, cases.controls_per_case, cases.person_id, candidates.person_id
    ),

    ranked_matches as (
        select
            *,
            row_number() over (partition by cohort, set_id order by draw_order, person_id) as match_rank,
            count(*) over (partition by cohort, set_id) as match_count
        from matches
    )

    select cohort, set_id, person_id
    from ranked_matches
    where
        match_rank <= controls_per_case
        {% if probe_count %}and match_count >= controls_per_case{% endif %}
{% endmacro %}
