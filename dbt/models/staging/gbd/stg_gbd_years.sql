{#- Each year label of each file. A period such as 1958-1962 has its middle year and its length. -#}
{{ config(materialized='ephemeral') }}
{% set period_pattern = '^([12]\\d{3}) ?(?:[-–_]|to) ?([12]\\d{3}|\\d\\d)$' %}
{% set max_period_years = 50 %}

with labels as (
    select distinct
        file_id,
        year as label
    from {{ source('raw_gbd', 'gbd') }}
),

-- In a year when a territory changed, the Human Mortality Database writes 1959- before the change and 1959+ after it.
periods as (
    select
        *,
        {{ epimart.clean_gbd_text('label') }} as label_text,
        try_cast(regexp_extract(label_text, '^([12]\d{3})([.,]0+|[+-])?$', 1) as integer) as single_year,
        try_cast(regexp_extract(label_text, '{{ period_pattern }}', 1) as integer) as period_start,
        regexp_extract(label_text, '{{ period_pattern }}', 2) as end_digits,
        case
            when single_year is not null then 1
            when length(end_digits) = 2 then (try_cast(end_digits as integer) - period_start % 100 + 100) % 100 + 1
            else try_cast(end_digits as integer) - period_start + 1
        end as period_years,
        case
            when period_years between 1 and {{ max_period_years }} then coalesce(single_year, period_start)
        end as first_year
    from labels
)

select
    periods.file_id,
    periods.label,
    periods.first_year + (periods.period_years - 1) // 2 as year,
    periods.period_years,
    regexp_full_match(periods.label_text, '\d{4}-') as is_former_territory,
    lower(periods.label_text) in ('total', 'all years') or exists (
        select 1 from periods as parts
        where
            parts.file_id = periods.file_id and parts.period_years < periods.period_years
            and parts.first_year >= periods.first_year
            and parts.first_year + parts.period_years <= periods.first_year + periods.period_years
    ) as is_total
from periods
