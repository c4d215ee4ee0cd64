-- features_at_risk(cohort_name, days, share, splits, feature_names): those features of people_at_risk.
{{ config(
    materialized='table_function',
    parameters=['cohort_name', 'days', 'share', 'splits', 'feature_names'],
    enabled=epimart.is_warehouse_target()
) }}
{% set feature_filter = 'cohort = cohort_name and list_contains(feature_names, feature)' %}

with people as (
    select
        cohort_name as cohort,
        set_id,
        person_id,
        index_date
    from {{ ref('epimart', 'people_at_risk') }}(cohort_name, days, share, splits)
),

feature_events as (
    {{ epimart.select_events(
        code_query='select code_id from ' ~ ref('epimart', 'int_code_features') ~ ' where ' ~ feature_filter
    ) }}
),

people_features as (
    {{ epimart.select_features('people', 'feature_events', feature_filter) }}
)

select * from people_features
