-- One row per cohort, code and role that the cohort's design gives it. The roles are outcome, earlier_disease,
-- non_feature, list (with the list's name) and charlson (with the condition's name and weight).

with identities as (
    select
        code_id,
        system,
        upper(code) as code,
        is_mapped
    from {{ ref('epimart', 'int_code_identities') }}
),

matches as (
    {#- Single codes can be numerous, and a separate branch gives them a hash join. #}
    {% for condition in [
        'ranges.first_code = ranges.last_code and identities.code = ranges.first_code',
        'ranges.first_code <> ranges.last_code and identities.code between ranges.first_code and ranges.last_code'
    ] %}
        select
            ranges.cohort,
            identities.code_id,
            ranges.role,
            ranges.name,
            ranges.weight
        from identities
        inner join {{ source('design', 'design_codes') }} as ranges
            on
                identities.system = ranges.system
                and {{ condition }}
        where ranges.includes_mapped or not identities.is_mapped
        {{ 'union' if not loop.last }}
    {% endfor %}
),

flagged_matches as (
    select
        *,
        bool_or(role = 'outcome') over (partition by cohort, code_id) as is_outcome
    from matches
)

select
    cohort,
    code_id,
    role,
    name,
    weight
from flagged_matches
-- An unconfirmed claim of the outcome is a rule-out diagnosis, not earlier disease.
where not (is_outcome and role = 'earlier_disease')
