{#-
    A registry's series, or one with suppressed cells, is standardised over the ages that it has in every year, so that
    its years are comparable. The rate of the chosen ages stands beside that of all loaded ages, which forecasts
    continue.
-#}
{% set series_key = 'round, measure, cause, risk, location, location_id, sex' %}
{% set key_columns = 'topic_id, is_chosen, ' ~ series_key %}
{% set oldest_age = epimart.get_oldest_required_age() %}

with rates as materialized (
    select * from {{ ref('epimart', 'int_gbd_band_rates') }}
),

observed_panels as (
    select distinct panel_id
    from {{ ref('epimart', 'int_gbd_checked_rows') }}
    where is_missing or is_registry
),

observed_rates as (
    select
        * replace (least(age_end, {{ oldest_age }}) as age_end),
        count(distinct year) over (partition by {{ series_key }}) as year_count
    from rates
    where
        age_start < {{ oldest_age }}
        and (derivation = 'count / population' or panel_id in (select observed_panels.panel_id from observed_panels))
),

observed_bands as (
    select distinct
        {{ series_key }},
        age_start,
        age_end,
        year_count
    from observed_rates
),

incomplete_bands as (
    select bands.*
    from observed_bands as bands
    inner join observed_rates as parts
        on {{ epimart.is_same_series('bands', 'parts') }} and {{ epimart.has_age_overlap('bands', 'parts') }}
    group by all
    having
        round(sum(least(bands.age_end, parts.age_end) - greatest(bands.age_start, parts.age_start)), 3)
        < round(max((bands.age_end - bands.age_start) * bands.year_count), 3)
),

comparable_rates as (
    select rates.*
    from rates
    anti join incomplete_bands as incomplete
        on {{ epimart.is_same_series('rates', 'incomplete') }} and {{ epimart.has_age_overlap('rates', 'incomplete') }}
),

scoped_rates as (
    {{ epimart.select_age_scopes('comparable_rates') }}
),

standardised as (
    {{ epimart.standardise_rates('scoped_rates', key_columns, ['value'], 'population', 'is_chosen') }}
),

panels as (
    select
        topic_id,
        min(panel_id) as panel_id
    from {{ ref('epimart', 'int_gbd_bands') }}
    group by topic_id
),

panel_rates as (
    select
        standardised.*,
        panels.panel_id
    from standardised
    inner join panels on standardised.topic_id = panels.topic_id
)

select
    * exclude (is_chosen, topic_id),
    standard = {{ epimart.get_default_standard() }} as is_default_standard,
    {{ epimart.is_selected_total() }} as is_selected
from panel_rates
{% if epimart.has_chosen_ages() %}
    qualify is_chosen = max(is_chosen) over (partition by {{ series_key }}, standard, ages, year)
{% endif %}
