{#- Spearman's correlation across countries, with Bonett and Wright's interval on Fisher's scale. -#}
{% set group_key = epimart.get_comparison_columns() ~ ', quantity, year' %}

with points as (
    select
        {{ epimart.get_comparison_columns() }},
        'rate' as quantity,
        year,
        sdi,
        rate as value
    from {{ ref('epimart', 'gbd_burden') }}
    where level = 'Country'
    union all
    select
        {{ epimart.get_comparison_columns() }},
        'EAPC' as quantity,
        sdi_year as year,
        sdi,
        eapc as value
    from {{ ref('epimart', 'gbd_summary') }}
    where level = 'Country'
),

ranks as (
    select
        {{ group_key }},
        {{ epimart.compute_mean_rank('sdi', group_key) }} as sdi_rank,
        {{ epimart.compute_mean_rank('value', group_key) }} as value_rank
    from points
    where sdi is not null and value is not null
),

correlations as (
    select
        {{ group_key }},
        count(*) as country_count,
        least(greatest(corr(sdi_rank, value_rank), -1), 1) as rho,
        tanh(1.959964 * sqrt((1 + rho ** 2 / 2) / greatest(country_count - 3, 1))) as margin
    from ranks
    group by {{ group_key }}
    having country_count >= {{ epimart.get_min_country_count() }} and var_pop(sdi_rank) * var_pop(value_rank) > 0
)

-- These are tanh(atanh(rho) -/+ atanh(margin)), in a form that is defined where rho is -1 or 1.
select
    * exclude (margin),
    (rho - margin) / (1 - rho * margin) as lower,
    (rho + margin) / (1 + rho * margin) as upper,
    {{ epimart.compute_correlation_p_value('rho', '(country_count - 2)') }} as p_value
from correlations
