{#-
    A select list with a column for each replacement in an age label. The last, `alias`, is the abbreviated form, such
    as `40-44`, `40-<45`, `95+`, `<5`, `>84`, `7-27d` or `allages`.
-#}
{% macro select_age_abbreviation(label, alias) -%}
    {%- set replacements = {
        '^\\[(\\d+), ?inf\\)$': '\\1+',
        '^\\[(\\d+), ?(\\d+)\\)$': '\\1-<\\2',
        '[\\s\\[\\]]|years?( old| of age)?|yrs?|岁|\\.0+$': '',
        'earlyneonatal': '0-6d', 'lateneonatal': '7-27d', 'postneonatal': '28-364d', 'neonatal': '0-27d',
        'days?|天': 'd', 'months?|个?月': 'm',
        '^(?:age[ds]?|y)_?(\\d|[<>≥]|lt|ge|under|unk)': '\\1',
        'under_?|lessthan|^lt|小于|＜': '<',
        '(\\d)y?(?:_?to_?|[–—−~至到_])([\\d<])': '\\1-\\2',
        '(\\d)y$': '\\1',
        '_?(plus|(and|or|&)_?(over|older|above|more|up))$|及?以上|-$': '+',
        '^(?:>=|≥|ge)(\\d+)$': '\\1+',
        '^(?:<=|≤)(\\d+)$': '0-\\1',
        '^(over|above)': '>',
        '^(0?1-apr|apr-0?1|0?4-jan|jan-0?4)$': '1-4',
        '^(0?5-sep|sep-0?5|0?9-may|may-0?9)$': '5-9',
        '^(oct-14|14-oct)$': '10-14'
    } -%}
    lower({{ label }}) as step_0
    {%- for pattern, replacement in replacements.items() %},
        regexp_replace(step_{{ loop.index0 }}, '{{ pattern }}', '{{ replacement }}', 'g')
            as {{ alias if loop.last else 'step_' ~ loop.index }}
    {%- endfor %}
{%- endmacro %}


{#- The abbreviated age label for one of GBD's age group ids, which are the same in every language. -#}
{% macro get_gbd_age_abbreviation(age_id) -%}
    {%- set labels = {
        1: '<5', 2: '0-6d', 3: '7-27d', 4: '28-364d', 5: '1-4', 21: '80+', 22: 'allages', 23: '5-14', 24: '15-49',
        25: '50-69', 26: '70+', 27: 'age-standardized', 28: '<1', 30: '80-84', 31: '85-89', 32: '90-94', 33: '95-99',
        34: '2-4', 37: '20+', 39: '0-14', 41: '50-74', 42: '0-27d', 44: '100-104', 45: '105-109', 148: '110+',
        157: '25+', 158: '<20', 159: '10-24', 160: '85+', 162: '10-19', 164: 'birth', 169: '10-54', 188: '5-19',
        197: '15-39', 199: '15-59', 206: '25-49', 215: '35-54', 218: '40-54', 228: '55+', 232: '65-74', 234: '75+',
        235: '95+', 238: '12-23m', 243: '75-84', 284: '20-54', 388: '1-5m', 389: '6-11m', 420: '<70'
    } -%}
    case
        when {{ age_id }} between 6 and 20 then format('{}-{}', 5 * {{ age_id }} - 25, 5 * {{ age_id }} - 21)
        when {{ age_id }} between 49 and 142 then ({{ age_id }} - 48)::varchar
        {%- for id, label in labels.items() %}
        when {{ age_id }} = {{ id }} then '{{ label }}'
        {%- endfor %}
    end
{%- endmacro %}


{#- The exclusive upper bound of an age group for arithmetic on widths, with a finite bound for an open group. -#}
{% macro get_finite_age_end(relation=none) -%}
    coalesce({{ relation ~ '.' if relation }}age_end, 200)
{%- endmacro %}


{#- Whether the age groups of two relations share any age. -#}
{% macro has_age_overlap(first, second) -%}
    {{ first }}.age_start < {{ epimart.get_finite_age_end(second) }}
    and {{ second }}.age_start < {{ epimart.get_finite_age_end(first) }}
{%- endmacro %}


{#- Whether the age group of the relation `part` lies within that of `whole`. -#}
{% macro is_within_ages(part, whole) -%}
    {{ part }}.age_start >= {{ whole }}.age_start
    and {{ epimart.get_finite_age_end(part) }} <= {{ epimart.get_finite_age_end(whole) }}
{%- endmacro %}


{#- An aggregate: a key for the ages that a group's bands cover, from the first age and the number of years of age. -#}
{% macro aggregate_age_coverage() -%}
    [round(min(age_start), 3), round(sum({{ epimart.get_finite_age_end() }} - age_start), 3)]
{%- endmacro %}
