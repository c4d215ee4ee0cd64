{#-
    Parsers for the dates, sexes and codes in claims files, and for settings. A parser returns null for invalid text.
-#}

{% macro nullify_blank(text) -%}
    case
        when upper(trim({{ text }})) not in ('', '.', 'NA', 'N/A', 'NULL', 'NAN', 'NAT', 'NONE') then trim({{ text }})
    end
{%- endmacro %}


{#-
    Trim an id, and remove the .0 that an integer gains when it is saved as a float. The first branch skips `trim` for
    ASCII text with no space, which saves a quarter of a scan of the events.
-#}
{% macro normalize_id(text) -%}
    case
        when
            {{ text }} not like '%.%' and {{ text }} not like '% %' and bit_length({{ text }}) = 8 * length({{ text }})
            then {{ text }}
        when {{ text }} like '%.0%' then regexp_replace(trim({{ text }}), '^(-?[0-9]+)[.]0+$', {{
            epimart.format_group_reference(1) }})
        else trim({{ text }})
    end
{%- endmacro %}


{#- Parse a finite number. A comma is a decimal separator, except in 1,012, which is ambiguous. -#}
{% macro parse_number(text) -%}
    case
        when abs(try_cast({{ text }} as double)) < 1e300 then try_cast({{ text }} as double)
        when {{ epimart.is_full_match(text, ' *-?([0-9]+,([0-9]{1,2}|[0-9]{4,})|0,[0-9]+) *') }}
            then try_cast(replace({{ text }}, ',', '.') as double)
    end
{%- endmacro %}


{#- Parse ISO, YYYYMMDD, 4/3/2007, 04MAR2007 or Mar 4, 2007, with or without a time. The loader infers `day_first`. -#}
{% macro parse_date(text, day_first) -%}
    {%- set normalized_text = 'upper(trim(' ~ text ~ '))' -%}
    {%- set date_formats = [
        ('([0-9]{4})([0-9]{2})([0-9]{2})(?:[0-9]{6})?', 'true', 1, 2, 3),
        ('([0-9]{4})[-/.年]([0-9]{1,2})[-/.月]([0-9]{1,2})日?', 'true', 1, 2, 3),
        ('([0-9]{1,2})[-/. ]([0-9]{1,2})[-/. ]([0-9]{4})', day_first, 3, 2, 1),
        ('([0-9]{1,2})[-/. ]([0-9]{1,2})[-/. ]([0-9]{4})', 'true', 3, 1, 2),
        ('([0-9]{1,2})[-/. ]*([A-Z]{3})[A-Z]*[-/., ]*([0-9]{4})', 'true', 3, 2, 1),
        ('([A-Z]{3})[A-Z]*[. ]+([0-9]{1,2})[, ]+([0-9]{4})', 'true', 3, 1, 2)
    ] -%}
    try_cast(case
        when {{ text }} like '____-__-__' then {{ text }}
        when length({{ text }}) = 8 and try_cast({{ text }} as integer) > 10000000
            then concat(substr({{ text }}, 1, 4), '-', substr({{ text }}, 5, 2), '-', substr({{ text }}, 7, 2))
        {%- for pattern, condition, year_group, month_group, day_group in date_formats %}
        {%- set extract_prefix = 'regexp_extract(' ~ normalized_text ~ ", '^" ~ pattern ~ "', " %}
        when {{ condition }} and {{ epimart.is_full_match(normalized_text, pattern ~ '(?:[ T:].*)?') }} then concat(
            {{ extract_prefix }}{{ year_group }}), '-',
            {%- if 'A-Z' in pattern %}
            case {{ extract_prefix }}{{ month_group }})
                {%- for month_name in 'JAN FEB MAR APR MAY JUN JUL AUG SEP OCT NOV DEC'.split() %}
                when '{{ month_name }}' then '{{ loop.index }}'
                {%- endfor %}
            end,
            {%- else %}
            {{ extract_prefix }}{{ month_group }}),
            {%- endif %}
            '-', {{ extract_prefix }}{{ day_group }})
        )
        {%- endfor %}
    end as date)
{%- endmacro %}


{#- The last plausible date, on which an open spell ends. De-identified data such as MIMIC is shifted past 2200. -#}
{% macro get_max_date() -%}
    date '2299-12-31'
{%- endmacro %}


{% macro is_plausible_date(day) -%}
    coalesce({{ day }} between date '1870-01-01' and {{ epimart.get_max_date() }}, false)
{%- endmacro %}


{% macro parse_sex(text) -%}
    case
        when upper(trim({{ text }})) in ('M', '1', 'MALE', 'MAN', 'MEN', '男', '1.0') then 'M'
        when upper(trim({{ text }})) in ('F', '2', 'FEMALE', 'WOMAN', 'WOMEN', '女', '2.0') then 'F'
    end
{%- endmacro %}


{#- The items of the setting `setting_name`, which is a list or a comma-separated string. -#}
{% macro parse_list(setting_name) %}
    {% set value = var(setting_name) %}
    {% set items = value if value is iterable and value is not string else ((value or '') ~ '').split(',') %}
    {{ return(items | map('string') | map('trim') | reject('eq', '') | list) }}
{% endmacro %}


{% macro get_date_setting(setting_name) -%}
    cast({{ "'" ~ var(setting_name) ~ "'" if var(setting_name) else 'null' }} as date)
{%- endmacro %}


{% macro extract_icd9_category(icd9) -%}
    left({{ icd9 }}, case when {{ icd9 }} like 'E%' then 4 else 3 end)
{%- endmacro %}
