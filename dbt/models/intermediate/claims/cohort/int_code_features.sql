-- One row per cohort, code and feature that an event with that code contributes to. The outcome's codes, those of
-- earlier disease and those that announce it contribute to none. select_features describes `aggregation`.
{% set max_icd_length = 7 %}

with identities as (
    select
        identities.code_id,
        identities.system,
        identities.code,
        identities.system = codes.system as is_primary,
        case when identities.system = 'icd9' and identities.code like 'E%' then 4 else 3 end as category_length,
        identities.system in ('icd9', 'icd10') as is_icd,
        identities.system = 'drug'
        and {{ epimart.is_full_match('identities.code', '[A-Z][0-9]{2}([A-Z]([A-Z]([0-9]{2})?)?)?') }} as is_atc
    from {{ ref('epimart', 'int_code_identities') }} as identities
    inner join {{ ref('epimart', 'int_codes') }} as codes on identities.code_id = codes.code_id
    where identities.system <> 'measurement'
),

lengths as (
    select {{ epimart.unnest_range(max_icd_length + 1) }} as prefix_length
),

-- An ICD code counts for its category and every level below it, and an ATC code for levels 2 to 5.
prefixes as (
    select
        identities.*,
        left(identities.code, cast(lengths.prefix_length as integer)) as prefix,
        case
            when lengths.prefix_length > identities.category_length
                then left(
                    identities.code,
                    cast(
                        case
                            when identities.is_atc then least(lengths.prefix_length - 1, 5)
                            else lengths.prefix_length - 1
                        end as integer
                    )
                )
        end as parent_prefix
    from identities
    inner join lengths on lengths.prefix_length between identities.category_length and length(identities.code)
    where identities.is_icd or (identities.is_atc and lengths.prefix_length <> 6)
),

code_features as (
    select distinct
        code_id,
        system as kind,
        case when is_icd then {{ epimart.add_icd_dot('prefix', 'category_length') }} else prefix end as name,
        case when is_icd then {{ epimart.add_icd_dot('parent_prefix', 'category_length') }} else parent_prefix end
            as parent_name
    from prefixes

    union all

    select
        code_id,
        system as kind,
        code as name,
        cast(null as string) as parent_name
    from identities
    where is_primary and not is_icd and not is_atc
),

usable_codes as (
    select
        designs.cohort,
        codes.code_id,
        codes.kind,
        codes.code,
        case when codes.kind in ('diagnosis', 'procedure') then designs.history_setting end as care_setting
    from {{ ref('epimart', 'int_codes') }} as codes
    cross join {{ ref('epimart', 'int_designs') }} as designs
    where not exists (
        select 1 from {{ ref('epimart', 'int_code_roles') }} as roles
        where
            roles.cohort = designs.cohort
            and roles.code_id = codes.code_id
            and roles.role in ('outcome', 'earlier_disease', 'non_feature')
    )
),

features as (
    select
        usable_codes.cohort,
        usable_codes.code_id,
        usable_codes.care_setting,
        code_features.kind,
        code_features.name,
        code_features.parent_name,
        'presence' as aggregation,
        cast(null as integer) as component,
        1 as weight
    from usable_codes
    inner join code_features on usable_codes.code_id = code_features.code_id

    union all

    select
        usable_codes.cohort,
        usable_codes.code_id,
        usable_codes.care_setting,
        case when roles.role = 'list' then 'list' else 'score' end as kind,
        case when roles.role = 'list' then roles.name else roles.role end as name,
        null as parent_name,
        case when roles.role = 'list' then 'presence' else 'score' end as aggregation,
        case when roles.role <> 'list' then dense_rank() over (order by roles.name) end as component,
        roles.weight
    from usable_codes
    inner join {{ ref('epimart', 'int_code_roles') }} as roles
        on usable_codes.cohort = roles.cohort and usable_codes.code_id = roles.code_id
    where roles.role in ('list', 'charlson')

    {% for kind, name, aggregation, care_setting, condition in [
        ('measurement', 'code', 'latest', 'care_setting', "kind = 'measurement'"),
        ('care', "'visits'", 'days', 'care_setting', "kind in ('diagnosis', 'procedure')"),
        (
            'care', "'inpatient_days'", 'days', "'inpatient'",
            "kind in ('diagnosis', 'procedure') and care_setting is distinct from 'outpatient'"
        )
    ] %}
        union all

        select
            cohort,
            code_id,
            {{ care_setting }} as required_setting,
            '{{ kind }}' as feature_kind,
            {{ name }} as name,
            null as parent_name,
            '{{ aggregation }}' as aggregation,
            null as component,
            1 as weight
        from usable_codes
        where {{ condition }}
    {% endfor %}
)

select
    cohort,
    code_id,
    care_setting,
    kind,
    name,
    kind || ':' || name as feature,
    kind || ':' || parent_name as parent_feature,
    aggregation,
    component,
    weight
from features
