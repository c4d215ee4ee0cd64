{#- A series with rates spans the years that have one. -#}
{% set series_key = 'round, measure, cause, risk, location, location_id, sex' %}
{% set location_columns = 'level, region, super_region, iso3, longitude, latitude, sdi_quintile' %}
{% set descriptions = location_columns ~ ', ages, rate_type, standard, unit' %}

with years as (
    select * from {{ ref('epimart', 'gbd_burden') }}
    qualify rate is not null or count(rate) over (partition by {{ series_key }}) = 0
),

summaries as (
    select
        {{ series_key }},
        {{ descriptions }},
        min(year) as from_year,
        max(year) as to_year,
        {% for quantity in ['count', 'rate'] %}
            {% for prefix, function in {'from': 'arg_min_null', 'to': 'arg_max_null'}.items() %}
                {% for suffix in ['', '_lower', '_upper'] %}
                    {{ function }}({{ quantity }}{{ suffix }}, year) as {{ prefix }}_{{ quantity }}{{ suffix }},
                {% endfor %}
            {% endfor %}
            case
                when from_year < to_year and from_{{ quantity }} > 0
                    then 100 * (to_{{ quantity }} / from_{{ quantity }} - 1)
            end as {{ quantity }}_change,
        {% endfor %}
        {{ epimart.aggregate_eapc('rate') }},
        max(year) filter (sdi is not null) as sdi_year,
        arg_max(sdi, year) as sdi
    from years
    group by {{ series_key }}, {{ descriptions }}
)

select
    * exclude (slope, margin),
    case
        when level = 'Country' and to_rate is not null and count(to_rate) over peers > 1
            then rank() over (peers order by to_rate desc)
    end as rate_rank
from summaries
window peers as (partition by {{ epimart.get_comparison_columns() }}, level, to_year)
