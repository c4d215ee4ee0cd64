{#- Every loaded row, with normalized labels and parsed numbers. A value that cannot be parsed is null. -#}
{{ config(materialized='ephemeral') }}
{% set text_columns = ['location', 'location_id', 'sex', 'cause', 'risk'] %}
{% set max_download_period_years = 10 %}

with cleaned_rows as not materialized (
    select
        {% for column in text_columns %}
            {{ epimart.clean_gbd_text(column) }} as {{ column }},
        {% endfor %}
        value,
        lower,
        upper,
        standard_error,
        rowid as row_id,
        file_id,
        round,
        measure,
        measure_id,
        metric,
        metric_id,
        sex_id,
        age,
        age_id,
        year,
        year_end,
        layout is not null as is_registry,
        coalesce(multiplier::double, 1) as multiplier,
        is_subtotal is not null as is_subtotal,
        not regexp_matches(
            concat(scenario, case when trim(population_group_id) = '1' then '' else population_group end),
            '(?i)^\s*$|reference|past|all pop|全|所有|总'
        ) as is_variant
    from {{ source('raw_gbd', 'gbd') }}
),

measures as (
    select
        measure as measure_label,
        measure_id,
        metric as metric_label,
        metric_id,
        {{ epimart.normalize_gbd_measure(epimart.clean_gbd_text('measure'), 'trim(measure_id)') }} as measure_name,
        {{ epimart.normalize_gbd_metric(epimart.clean_gbd_text('metric'), 'trim(metric_id)', 'trim(measure)') }}
            as metric_name
    from cleaned_rows
    group by measure, measure_id, metric, metric_id
),

sexes as (
    select
        sex as sex_label,
        sex_id,
        coalesce({{ epimart.normalize_gbd_sex('sex') }}, {{ epimart.normalize_gbd_sex('trim(sex_id)') }}) as sex_name
    from cleaned_rows
    group by sex, sex_id
),

comma_files as (
    select distinct file_id from cleaned_rows
    where contains(value, ',')
),

-- The comma in 1,234 is ambiguous, so that value is parsed only if the file's other numbers show one convention.
-- A registry's table that has only counts has no decimals.
comma_roles as (
    {% set value_text = epimart.clean_gbd_text('value') %}
    select
        file_id,
        bool_or(regexp_matches({{ value_text }}, '^-?([\d. ]*,(\d{1,2}|\d{4,}|\d+[eE].*)|(0|\d{4,}),\d+)$'))
            as has_decimal_comma,
        bool_or(regexp_matches({{ value_text }}, ',\d{3}[,.]|^-?(\d+\.(\d{1,2}|\d{4,})|(0|\d{4,})\.\d+)$'))
            as has_thousands_comma,
        case
            when has_decimal_comma and not has_thousands_comma then 'decimal'
            when has_thousands_comma and not has_decimal_comma then 'thousands'
            when not has_decimal_comma and bool_and(is_registry and metric = 'Number' and multiplier = 1)
                then 'thousands'
        end as comma_role
    from cleaned_rows
    where file_id in (select comma_files.file_id from comma_files)
    group by file_id
)

select
    cleaned_rows.row_id,
    cleaned_rows.file_id,
    cleaned_rows.round,
    measures.measure_name as measure,
    measures.metric_name as metric,
    cleaned_rows.cause,
    cleaned_rows.risk,
    cleaned_rows.location,
    cleaned_rows.location_id,
    sexes.sex_name as sex,
    ages.age_group as age,
    ages.age_start,
    ages.age_end,
    years.year,
    years.period_years,
    {% set number = {} %}
    {% for column in ['value', 'lower', 'upper', 'standard_error'] %}
        {% do number.update({column: epimart.parse_gbd_number('cleaned_rows.' ~ column, 'comma_roles.comma_role')}) %}
    {% endfor %}
    {{ number.value }} * cleaned_rows.multiplier as value,
    {% for column, sign in {'lower': '-', 'upper': '+'}.items() %}
        coalesce({{ number[column] }}, {{ number.value }} {{ sign }} 1.96 * {{ number.standard_error }})
        * cleaned_rows.multiplier as {{ column }},
    {% endfor %}
    {% set value_text = epimart.clean_gbd_text('cleaned_rows.value') %}
    case
        when comma_roles.comma_role is null and contains(cleaned_rows.value, ',')
            then regexp_matches({{ value_text }}, '^-?\d{1,3},\d{3}$')
    end as is_ambiguous,
    case
        when try_cast(cleaned_rows.value as double) is null
            then coalesce({{ epimart.is_suppression_marker(value_text) }}, cleaned_rows.is_registry)
    end as is_suppressed,
    cleaned_rows.year_end is not null or (
        not cleaned_rows.is_registry and regexp_matches(cleaned_rows.year, '\d{4}\D+\d{4}') and (
            regexp_matches(cleaned_rows.measure, '(?i)change|变化')
            or coalesce(years.period_years > {{ max_download_period_years }}, true)
        )
    ) as is_change,
    cleaned_rows.is_variant or years.is_former_territory as is_variant,
    cleaned_rows.is_subtotal or years.is_total as is_subtotal,
    cleaned_rows.is_registry,
    ages.is_table_total
from cleaned_rows
-- The outer joins come first, so that DuckDB builds their hash tables from the lookups and not from the rows.
left join {{ ref('epimart', 'stg_gbd_ages') }} as ages
    on
        cleaned_rows.file_id = ages.file_id and cleaned_rows.age = ages.label
        and cleaned_rows.age_id is not distinct from ages.age_id
left join {{ ref('epimart', 'stg_gbd_years') }} as years
    on cleaned_rows.file_id = years.file_id and cleaned_rows.year = years.label
left join comma_roles on cleaned_rows.file_id = comma_roles.file_id
inner join measures
    on
        cleaned_rows.measure is not distinct from measures.measure_label
        and cleaned_rows.measure_id is not distinct from measures.measure_id
        and cleaned_rows.metric is not distinct from measures.metric_label
        and cleaned_rows.metric_id is not distinct from measures.metric_id
inner join sexes
    on cleaned_rows.sex is not distinct from sexes.sex_label and cleaned_rows.sex_id is not distinct from sexes.sex_id
