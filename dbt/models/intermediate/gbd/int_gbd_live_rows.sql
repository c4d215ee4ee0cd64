{#-
    Every loaded row, with its panel, and its rejection reason if it is not used.

    Where downloads overlap, the file loaded first is used. If a later file conflicts with it in any year of a series,
    all of that file's rows for the series are rejected, because two sets of estimates must never be spliced into one.
-#}
{{ config(materialized='ephemeral') }}
{% set indicator_key = 'round, measure, metric, cause, risk' %}
{% set series_key = 'panel_id, sex, age' %}

with validated_rows as (
    select
        * exclude (is_ambiguous, is_change, is_variant, is_subtotal),
        case
            when is_change then 'a change between two years, not a yearly estimate'
            when is_subtotal then 'a total of other rows of the file'
            when is_variant and sex is not null then 'an alternative scenario or a subgroup of the population'
            when sex = 'Unknown' then 'unknown sex'
            when is_suppressed then 'a suppressed or missing value'
        end as surplus_reason,
        case
            when surplus_reason is not null then surplus_reason
            when regexp_matches(measure, '^\d+$') then 'ids in place of names; download it again with names'
            when measure is null or metric is null then 'no measure or no metric'
            when location is null then 'no location'
            when sex is null then 'sex is not male, female or both'
            when age is null then 'age is not an age group; a spreadsheet may have turned it into a date'
            when year is null then 'year is not a year'
            when is_ambiguous then 'a comma in the value could mark decimals or thousands; save numbers unformatted'
            when value is null or not isfinite(value) then 'value is not a number'
            when value < 0 and metric in ('Number', 'Rate') and (measure = 'Population' or is_registry and risk is null)
                then 'a negative count, rate or population'
        end as validation_error
    from {{ ref('epimart', 'stg_gbd_rows') }}
),

labels as (
    select distinct
        {{ indicator_key }},
        location,
        location_id as given_id
    from validated_rows
),

-- A location id distinguishes two locations with the same name, and unifies two names of one location.
panels as (
    select
        *,
        coalesce(given_id, case
            when min(given_id) over same_name = max(given_id) over same_name then min(given_id) over same_name
        end) as location_id
    from labels
    window same_name as (partition by {{ indicator_key }}, location)
),

panel_ids as (
    select
        *,
        {{ epimart.compute_panel_id() }} as panel_id
    from panels
),

panel_rows as not materialized (
    select
        validated_rows.* replace (panel_ids.location_id as location_id),  -- noqa: RF02
        panel_ids.panel_id,
        validated_rows.validation_error is not null and validated_rows.surplus_reason is null as is_malformed,
        hash(panel_ids.panel_id, validated_rows.sex, validated_rows.age) as series_hash
    from validated_rows
    inner join panel_ids
        on
            validated_rows.location_id is not distinct from panel_ids.given_id
            {% for column in indicator_key.split(', ') + ['location'] %}
                and validated_rows.{{ column }} is not distinct from panel_ids.{{ column }}
            {% endfor %}
),

-- The comparisons below sort their rows, so they are given only the series in which they can find something.
compared_series as (
    select distinct series_hash  -- noqa: AM01
    from panel_rows
    group by series_hash, year
    having count(*) > 1 or max(period_years) > 1
),

-- A count for several years is not comparable with a count for one.
period_rows as (
    select
        * replace (coalesce(validation_error, case
            when period_years > 1 and min(period_years) over (partition by {{ series_key }}, validation_error) = 1
                then 'a period in a series of single years'
        end) as validation_error)
    from panel_rows
    where series_hash in (select compared_series.series_hash from compared_series)
),

compared_rows as (
    select
        *,
        -- Excel keeps about ten significant digits, and that rounding is not a conflict.
        1e-6 * abs(value) + 1e-9 as tolerance,
        max(value) over same_file - min(value) over same_file > tolerance as has_conflict_in_file,
        abs(value - first_value(value) over load_order) > tolerance as differs_from_first
    from period_rows
    window
        same_file as (partition by {{ series_key }}, year, validation_error, file_id),
        load_order as (partition by {{ series_key }}, year, validation_error order by file_id, row_id)
),

checked_rows as (
    select
        *,
        case
            when validation_error is not null then validation_error
            when has_conflict_in_file
                then 'conflicting values in one file; if two places share this name, download it with ids'
            when
                bool_or(differs_from_first and not has_conflict_in_file)
                    over (partition by {{ series_key }}, validation_error, file_id)
                then 'conflicts with this series in a file loaded earlier; if their rounds differ, pass --round'
        end as rejection_reason
    from compared_rows
),

all_rows as (
    select  -- noqa: AM07
        *,
        coalesce(rejection_reason, case
            when row_number() over (partition by {{ series_key }}, year, rejection_reason order by file_id, row_id) > 1
                then 'repeats a row that is already loaded'
        end) as reason
    from checked_rows
    union all by name
    select
        *,
        validation_error as reason
    from panel_rows
    where series_hash not in (select compared_series.series_hash from compared_series)
)

select
    row_id,
    file_id,
    {{ epimart.get_panel_columns() }},
    sex,
    age,
    age_start,
    age_end,
    year,
    period_years,
    value,
    lower,
    upper,
    is_registry,
    is_table_total,
    value is null and year is not null and age_start is not null as is_missing,
    reason,
    is_malformed or coalesce(validation_error is null and has_conflict_in_file, false) as is_invalid
from all_rows
