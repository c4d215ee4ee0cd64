{#- Each age label of each file, with its canonical form and its bounds in years. The upper bound is exclusive. -#}
{{ config(materialized='ephemeral') }}
{% set bounds_pattern = '^([<>]?)(\\d{1,3})(?:-(<?)(\\d{1,3})|(\\+))?([dm]?)$' %}
{% set part_names = ['comparison', 'first_digits', 'exclusive_sign', 'second_digits', 'plus_sign', 'unit'] %}
{% set all_ages_pattern = 'all_?(ages)?|total|全部|全年龄段?|所有年龄' %}
{% set standardised_pattern = 'age-?(standardi[sz]ed|adjusted)|年龄标准?化' %}
{% set min_open_age_end = 120 %}

with labels as (
    select distinct
        file_id,
        age as label,
        age_id
    from {{ source('raw_gbd', 'gbd') }}
),

abbreviated_labels as (
    select
        *,
        {{ epimart.select_age_abbreviation(epimart.clean_gbd_text('label'), 'label_abbreviation') }},
        try_cast(age_id as integer) as age_number
    from labels
),

-- GBD's id is used where the label is in another language.
abbreviations as (
    select
        file_id,
        label,
        age_id,
        case
            when regexp_matches(label_abbreviation, '{{ bounds_pattern }}') then label_abbreviation
            else coalesce({{ epimart.get_gbd_age_abbreviation('age_number') }}, label_abbreviation)
        end as abbreviation
    from abbreviated_labels
),

label_parts as (
    select
        *,
        {% for part_name in part_names %}
            regexp_extract(abbreviation, '{{ bounds_pattern }}', {{ loop.index }}) as {{ part_name }},
        {% endfor %}
        try_cast(first_digits as integer) as first_number,
        try_cast(second_digits as integer) as second_number,
        comparison = '' and unit = '' and (second_number is not null or plus_sign = '+') as is_range
    from abbreviations
),

file_bounds as (
    select
        file_id,
        list(first_number) filter (is_range) as range_starts,
        list(case when comparison = '<' then first_number else coalesce(second_number, first_number) + 1 end)
        filter (unit = '' and plus_sign = '') as inclusive_ends,
        list([first_number, second_number]) filter (is_range) as ranges
    from label_parts
    group by file_id
),

parts_with_file_bounds as (
    select
        label_parts.*,
        file_bounds.range_starts,
        file_bounds.inclusive_ends,
        file_bounds.ranges
    from label_parts
    inner join file_bounds on label_parts.file_id = file_bounds.file_id
),

-- In 0-1, 1-4 and in 0-5, 5-10 the second number is exclusive: the next group starts there, and follows no other.
-- The last of such groups has the width of the one before it.
bounds as (
    select
        *,
        exclusive_sign = '<' or coalesce(is_range and second_number > first_number and (
            (list_contains(range_starts, second_number) and not list_contains(inclusive_ends, second_number))
            or list_contains(ranges, [2 * first_number - second_number, first_number])
        ), false) as is_exclusive,
        case unit when 'd' then 365 when 'm' then 12 else 1 end as units_per_year,
        case
            when comparison = '<' then 0
            when comparison = '>' and first_number % 5 <> 0 then first_number + 1  -- >84 and >85 both mean 85+
            else first_number
        end as lower_bound,
        case
            when comparison = '<' then first_number
            when comparison = '>' or plus_sign = '+' or (unit = '' and second_number >= {{ min_open_age_end }})
                then null
            when is_exclusive then second_number
            else coalesce(second_number, first_number) + 1
        end as upper_bound
    from parts_with_file_bounds
)

select
    file_id,
    label,
    age_id,
    case
        when regexp_full_match(abbreviation, '{{ all_ages_pattern }}') then 'All ages'
        when regexp_full_match(abbreviation, '{{ standardised_pattern }}') then 'Age-standardized'
        when abbreviation in ('birth', '出生') then 'Birth'
        when regexp_full_match(abbreviation, 'unk(nown)?_?(age)?|not_?stated|ns|unspecified|missing') then 'Unknown'
        when upper_bound <= lower_bound then null
        when unit = 'd' then format('{}-{} days', lower_bound, upper_bound - 1)
        when unit = 'm' then format('{}-{} months', lower_bound, upper_bound - 1)
        when lower_bound = 0 and upper_bound is null then 'All ages'
        else {{ epimart.format_age_label('lower_bound', 'upper_bound') }}
    end as age_group,
    case
        when age_group = 'All ages' then 0
        when age_group = '1-5 months' then round(28 / 365, 6)  -- it starts where the neonatal period ends
        else round(lower_bound / units_per_year, 6)
    end as age_start,
    round(upper_bound / units_per_year, 6) as age_end,
    abbreviation = 'total' as is_table_total  -- the sum of a table's own ages, which need not be all ages
from bounds
