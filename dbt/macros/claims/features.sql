{#-
    The features of `members` (cohort, set_id, person_id, index_date) that meet the SQL condition `feature_filter`.
    Matched sets, landmarks and predictions all take their features from this macro. It reads only those `events` that
    are more than lag_days, and at most lookback_years, before the index date.

    A feature's value depends on its aggregation in int_code_features:
      presence  1 if there is any event
      days      the number of distinct days with an event
      score     the sum, over its components, of the highest weight
      latest    the value on the latest day that has one; of several on that day, the highest
-#}
{% macro select_features(members, events, feature_filter='true') %}
    with history_windows as (
        select
            members.cohort,
            members.set_id,
            members.person_id,
            members.index_date,
            {{ epimart.add_days('members.index_date', '-designs.lookback_days') }} as history_from,
            {{ epimart.add_days('members.index_date', '-designs.lag_days - 1') }} as history_to
        from {{ members }} as members
        inner join {{ ref('epimart', 'int_designs') }} as designs on members.cohort = designs.cohort
    ),

    code_features as (
        select * from {{ ref('epimart', 'int_code_features') }}
        where {{ feature_filter }}
    ),

    -- An event has several features, so joining the members first is the cheaper order.
    history_events as (
        select
            history_windows.cohort,
            history_windows.set_id,
            history_windows.person_id,
            events.code_id,
            events.care_setting,
            events.value,
            cast({{ epimart.count_days_between('events.day', 'history_windows.index_date') }} as integer) as days_before
        from {{ events }} as events
        inner join history_windows on events.person_id = history_windows.person_id
        where
            events.day between history_windows.history_from and history_windows.history_to
            and not events.is_provisional
        {{ epimart.add_join_barrier() }}
    ),

    components as (
        select
            events.cohort,
            events.set_id,
            events.person_id,
            code_features.feature,
            bool_or(code_features.aggregation = 'presence') as is_presence,
            bool_or(code_features.aggregation = 'latest') as is_latest,
            max(events.days_before) as days_before,
            min(events.days_before) as days_since_last,
            count(*) as event_count,
            max(case when code_features.aggregation = 'latest' then events.value else code_features.weight end) as value
        from history_events as events
        inner join code_features on events.code_id = code_features.code_id and events.cohort = code_features.cohort
        where
            events.care_setting = coalesce(code_features.care_setting, events.care_setting)
            and (code_features.aggregation <> 'latest' or events.value is not null)
        group by
            events.cohort,
            events.set_id,
            events.person_id,
            code_features.feature,
            case
                when code_features.aggregation in ('days', 'latest') then events.days_before
                else code_features.component
            end
    )

    select
        cohort,
        set_id,
        person_id,
        feature,
        case when bool_or(is_latest) then min_by(value, days_before) else sum(value) end as value,
        case when bool_or(is_presence) then cast(ceil(max(days_before) / 365.25) as integer) end as years_before,
        case when bool_or(is_presence) then cast(sum(event_count) as integer) end as event_count,
        case when bool_or(is_presence) then min(days_since_last) end as days_since_last
    from components
    group by cohort, set_id, person_id, feature

    union all

    select
        history_windows.cohort,
        history_windows.set_id,
        history_windows.person_id,
        covariates.feature,
        covariates.value,
        cast(null as integer) as years_before,
        cast(null as integer) as event_count,
        cast(null as integer) as days_since_last
    from history_windows
    inner join (select * from {{ ref('epimart', 'int_covariates') }} where {{ feature_filter }}) as covariates
        on history_windows.cohort = covariates.cohort and history_windows.person_id = covariates.person_id
{% endmacro %}


{#- The years of the look-back window in which each of `members` was enrolled and observable. -#}
{% macro select_observed_years(members) %}
    select
        members.cohort,
        members.set_id,
        members.person_id,
        cast(sum(greatest(
            0,
            least(
                {{ epimart.count_days_between('spells.spell_from', 'members.index_date') }},
                designs.lookback_years * 365.25
            )
            - greatest({{ epimart.count_days_between('spells.spell_to', 'members.index_date') }} - 1, 0)
        )) as double) / 365.25 as observed_years
    from {{ members }} as members
    inner join {{ ref('epimart', 'int_designs') }} as designs on members.cohort = designs.cohort
    inner join {{ ref('epimart', 'int_eligibility') }} as spells
        on members.cohort = spells.cohort and members.person_id = spells.person_id
    group by members.cohort, members.set_id, members.person_id
{% endmacro %}


{#- The undotted ICD `code` with a dot after its category, if it is longer than that. -#}
{% macro add_icd_dot(code, category_length) -%}
    case
        when length({{ code }}) > {{ category_length }}
            then concat(left({{ code }}, {{ category_length }}), '.', substr({{ code }}, {{ category_length }} + 1))
        else {{ code }}
    end
{%- endmacro %}
