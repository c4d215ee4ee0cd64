{#-
    A ratio compares two counts, or two rates of one type, for the same ages and year. It has the labels of its
    numerator. A risk's share is GBD's own Percent where that is loaded, since only that has an uncertainty interval.
-#}
{{ config(materialized='replaced_view') }}
{% set key_columns = 'round, measure, cause, risk, location, location_id, sex, ages, basis, year' %}
{% set ratios = {
    'Male to female': ("sex = 'Male'", {'sex': "'Female'"}),
    'Deaths to incidence': ("measure = 'Deaths'", {'measure': "'Incidence'"}),
    'Risk share': ('risk is not null', {'risk': 'null'})
} %}

with quantities as (
    select
        round,
        measure,
        cause,
        risk,
        location,
        location_id,
        sex,
        ages,
        year,
        unnest(['Number', rate_type]) as basis,
        unnest([count, rate]) as value
    from {{ ref('epimart', 'gbd_burden') }}
),

-- The `other_` columns are the labels of the denominator.
numerators as (
    {% for name, (condition, labels) in ratios.items() %}
        select
            *,
            {{ labels.get('sex', 'sex') }} as other_sex,
            {{ labels.get('measure', 'measure') }} as other_measure,
            {{ labels.get('risk', 'risk') }} as other_risk,
            '{{ name }}' as ratio
        from quantities
        where {{ condition }} and value is not null
        {{ 'union all' if not loop.last }}
    {% endfor %}
),

quotients as (
    select
        numerators.*,
        numerators.value / denominators.value as quotient
    from numerators
    inner join quantities as denominators
        on
            numerators.other_sex = denominators.sex and numerators.other_measure = denominators.measure
            and numerators.other_risk is not distinct from denominators.risk
            {% for column in ['round', 'cause', 'location', 'location_id', 'ages', 'basis', 'year'] %}
                and numerators.{{ column }} is not distinct from denominators.{{ column }}
            {% endfor %}
    where denominators.value > 0
),

loaded_shares as (
    select
        *,
        replace(age, 'Age-standardized', 'All ages') as ages,
        case when age = 'Age-standardized' then age else 'Number' end as basis
    from {{ ref('epimart', 'gbd_estimates') }}
    where metric = 'Percent' and risk is not null and {{ epimart.is_chosen_year() }} and {{ epimart.is_chosen_age() }}
    qualify
        age = 'Age-standardized'
        or rank() over (partition by panel_id, sex order by {{ epimart.get_finite_age_end() }} - age_start desc) = 1
        and (not is_band or count(distinct age) over (partition by panel_id, sex) = 1)
),

ratios as (
    select  -- noqa: AM07
        {{ key_columns }},
        ratio,
        quotient as value
    from quotients
    union all by name
    select
        {{ key_columns }},
        'Risk share' as ratio,
        value,
        lower,
        upper
    from loaded_shares
)

select * from ratios
qualify row_number() over (partition by {{ key_columns }}, ratio order by lower is null) = 1
