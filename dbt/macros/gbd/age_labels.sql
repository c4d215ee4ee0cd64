{#- Format bounds in years as `40-44`, `95+` or `<5`. `age_end` is exclusive, and null for an open-ended group. -#}
{% macro format_age_label(age_start, age_end) -%}
    case
        when {{ age_end }} is null then format('{:g}+', {{ age_start }}::double)
        when {{ age_start }} = 0 then format('<{:g}', {{ age_end }}::double)
        when {{ age_end }} - {{ age_start }} = 1 then format('{:g}', {{ age_start }}::double)
        else format('{:g}-{:g}', {{ age_start }}::double, ceil({{ age_end }} - 1)::double)
    end
{%- endmacro %}


{#- An aggregate: the ages that a group's bands cover, such as `All ages`, `40+` or `15-39, 60+`. -#}
{% macro aggregate_age_range(age_start='age_start', age_end='age_end') -%}
    replace('#' || array_to_string(list_transform(
        list_zip(
            list_sort(list_filter(
                list({{ age_start }}), lambda bound: not list_contains(list({{ age_end }}), bound)
            )),
            list_sort(list_filter(
                list({{ age_end }}), lambda bound: not list_contains(list({{ age_start }}), bound)
            ))
        ),
        lambda span: {{ epimart.format_age_label('span[1]', 'span[2]') }}
    ), ', '), '#0+', '#All ages')[2:]
{%- endmacro %}
