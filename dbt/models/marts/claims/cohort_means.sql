-- Baseline characteristics (Table 1): the age, the years observed and the numeric features of cases and controls.
-- Values are rounded, so that they do not depend on the order of summation.

with members as (
    select * from {{ ref('epimart', 'cohort') }}
),

catalog as (
    select * from {{ ref('epimart', 'feature_catalog') }}
    where is_numeric
),

recorded_values as (
    select
        features.cohort,
        features.set_id,
        features.person_id,
        features.feature,
        features.value
    from {{ ref('epimart', 'features') }} as features
    inner join catalog on features.cohort = catalog.cohort and features.feature = catalog.feature
    where abs(features.value) < 1e100 -- a variance must be finite
),

member_values as (
    select
        cohort,
        'age' as variable,
        is_case,
        cast(age as double) as value
    from members
    union all
    select
        cohort,
        'observed_years' as variable,
        is_case,
        observed_years as value
    from members
    union all
    select
        cohort,
        feature as variable,
        set_id = person_id as is_case,
        value
    from recorded_values
    union all
    -- A member with no row for a count or a score has 0.
    select
        members.cohort,
        catalog.feature as variable,
        members.is_case,
        0 as value
    from members
    inner join catalog on members.cohort = catalog.cohort and catalog.kind in ('care', 'score')
    left join recorded_values
        on
            members.cohort = recorded_values.cohort
            and members.set_id = recorded_values.set_id
            and members.person_id = recorded_values.person_id
            and catalog.feature = recorded_values.feature
    where recorded_values.feature is null
),

moments as (
    select
        cohort,
        variable,
        count(case when is_case then 1 end) as cases,
        count(case when not is_case then 1 end) as controls,
        round(avg(case when is_case then value end), 6) as case_mean,
        round(avg(case when not is_case then value end), 6) as control_mean,
        round(stddev_samp(case when is_case then value end), 6) as case_sd,
        round(stddev_samp(case when not is_case then value end), 6) as control_sd
    from member_values
    group by cohort, variable
)

select
    moments.*,
    case moments.variable
        when 'age' then 'Age'
        when 'observed_years' then 'Years observed'
        else catalog.title
    end as title,
    {{ epimart.compute_standardised_difference(
        'moments.case_mean - moments.control_mean', 'power(moments.case_sd, 2)', 'power(moments.control_sd, 2)'
    ) }} as standardised_difference
from moments
left join catalog on moments.cohort = catalog.cohort and moments.variable = catalog.feature
