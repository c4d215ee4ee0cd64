-- One row per cohort and feature that the loaded data can give.

with code_features as (
    select * from {{ ref('epimart', 'int_code_features') }}
),

overlaps_by_feature as (
    select
        features.cohort,
        features.feature,
        {{ epimart.collect_sorted_set('other_features.feature') }} as overlapping_features
    from code_features as features
    inner join code_features as other_features
        on
            features.cohort = other_features.cohort
            and features.code_id = other_features.code_id
            and features.feature <> other_features.feature
    where features.aggregation = 'presence' and other_features.aggregation = 'presence'
    group by features.cohort, features.feature
),

features as (
    select
        code_features.cohort,
        code_features.feature,
        code_features.kind,
        code_features.name,
        code_features.parent_feature,
        code_features.aggregation <> 'presence' as is_numeric,
        min(case when code_features.kind in ('concept', 'measurement') then codes.title end) as concept_title
    from code_features
    inner join {{ ref('epimart', 'int_codes') }} as codes on code_features.code_id = codes.code_id
    group by
        code_features.cohort, code_features.feature, code_features.kind, code_features.name,
        code_features.parent_feature, code_features.aggregation

    union all

    select distinct
        cohort,
        feature,
        'covariate' as kind,
        substr(feature, length('covariate:') + 1) as name,
        cast(null as string) as parent_feature,
        is_numeric,
        cast(null as string) as concept_title
    from {{ ref('epimart', 'int_covariates') }}
)

select
    features.cohort,
    features.feature,
    features.kind,
    case features.feature
        when 'care:visits' then 'Days with a diagnosis or a procedure'
        when 'care:inpatient_days' then 'Days with an inpatient diagnosis or procedure'
        when 'score:charlson' then 'Charlson comorbidity index'
        else coalesce(categories.title, code_titles.title, features.concept_title, features.name)
    end as title,
    case when features.kind = 'icd9' then features.name end as icd9,
    features.parent_feature,
    features.is_numeric,
    overlaps_by_feature.overlapping_features
from features
left join {{ ref('epimart', 'icd9_categories') }} as categories
    on features.kind = 'icd9' and features.name = categories.icd9
left join {{ source('design', 'code_titles') }} as code_titles
    on features.kind = code_titles.system and replace(features.name, '.', '') = code_titles.code
left join overlaps_by_feature
    on features.cohort = overlaps_by_feature.cohort and features.feature = overlaps_by_feature.feature
