{#-
    LOESS of rate on SDI over all countries and years. At each SDI it is a line fitted to the nearest `span` of the
    points, with tricube weights.
-#}
{{ config(materialized='replaced_view') }}
{% set span = 0.5 %}
{% set steps_per_unit = 100 %}
{% set group_key = epimart.get_comparison_columns() %}

with groups as (
    select
        {{ group_key }},
        list(rate order by location, location_id, year) as rates,
        list(sdi order by location, location_id, year) as indices,
        ceil(min(sdi) * {{ steps_per_unit }})::integer as first_step,
        floor(max(sdi) * {{ steps_per_unit }})::integer as last_step
    from {{ ref('epimart', 'gbd_burden') }}
    where level = 'Country' and sdi is not null and rate is not null
    group by {{ group_key }}
    having count(distinct iso3) >= {{ epimart.get_min_country_count() }}
),

grid as (
    select
        *,
        unnest(range(first_step, last_step + 1)) / {{ steps_per_unit }} as sdi
    from groups
),

bandwidths as (
    select
        *,
        list_sort([abs(other - sdi) for other in indices])[floor({{ span }} * len(indices))::integer] as bandwidth
    from grid
),

points as (
    select
        * exclude (indices, rates),
        unnest(indices) as point_sdi,
        unnest(rates) as rate
    from bandwidths
),

moments as (
    select
        {{ group_key }},
        sdi,
        {% set weight = '(1 - abs((point_sdi - sdi) / bandwidth) ** 3) ** 3' %}
        {% for name, term in {
            'mean_offset': 'point_sdi - sdi', 'mean_square': '(point_sdi - sdi) ** 2',
            'mean_product': '(point_sdi - sdi) * rate', 'mean_rate': 'rate'
        }.items() %}
            sum({{ weight }} * ({{ term }})) / sum({{ weight }}) as {{ name }},
        {% endfor %}
        mean_square - mean_offset ** 2 as variance
    from points
    where abs(point_sdi - sdi) < bandwidth
    group by {{ group_key }}, sdi
)

select
    {{ group_key }},
    sdi,
    greatest(0, mean_rate - case
        when variance > 1e-12 then mean_offset * (mean_product - mean_offset * mean_rate) / variance
        else 0
    end) as expected_rate
from moments
