-- Baseline characteristics (Table 1): the sex, age and top-level yes/no features of each cohort's cases and controls.

with members as (
    select
        *,
        cast(floor(age / 10) * 10 as integer) as age_band_start
    from {{ ref('epimart', 'cohort') }}
),

member_levels as (
    {% for characteristic, level in [
        ('total', "'All'"), ('sex', 'sex'), ('age', "concat(age_band_start, '-', age_band_start + 9)")
    ] %}
        select
            cohort,
            '{{ characteristic }}' as characteristic,
            {{ level }} as level,
            cast(null as string) as title,
            cast(null as string) as feature,
            is_case
        from members
        union all
    {% endfor %}
    select
        features.cohort,
        case when catalog.kind = 'icd9' then 'condition' else catalog.kind end as characteristic,
        substr(features.feature, length(catalog.kind) + 2) as level,
        catalog.title,
        features.feature,
        features.set_id = features.person_id as is_case
    from {{ ref('epimart', 'features') }} as features
    inner join {{ ref('epimart', 'feature_catalog') }} as catalog
        on features.cohort = catalog.cohort and features.feature = catalog.feature
    where catalog.parent_feature is null and not catalog.is_numeric
),

counts as (
    select
        cohort,
        characteristic,
        level,
        title,
        feature,
        count(case when is_case then 1 end) as cases,
        count(case when not is_case then 1 end) as controls
    from member_levels
    group by cohort, characteristic, level, title, feature
),

shares as (
    select
        cohort,
        characteristic,
        level,
        title,
        cases,
        controls,
        cases / max(cases) over (partition by cohort) as case_share,
        controls / max(controls) over (partition by cohort) as control_share,
        feature
    from counts
)

select
    *,
    {{ epimart.compute_standardised_difference(
        'case_share - control_share', 'case_share * (1 - case_share)', 'control_share * (1 - control_share)'
    ) }} as standardised_difference
from shares
