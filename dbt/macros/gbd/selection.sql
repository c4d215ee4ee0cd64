{#- The years and ages that the settings burden_from, burden_to, burden_min_age and burden_max_age choose. -#}

{% macro is_chosen_year() -%}
    year between {{ var('burden_from', none) | int(0) }} and {{ var('burden_to', none) | int(9999) }}
{%- endmacro %}


{#- The lower bound and the exclusive upper bound. The upper one is 'null' if it is not set. -#}
{% macro get_chosen_age_bounds() -%}
    {% set max_age = var('burden_max_age', none) | int(none) %}
    {{ return((var('burden_min_age', none) | int(0), 'null' if max_age is none else max_age + 1)) }}
{%- endmacro %}


{% macro has_chosen_ages() -%}
    {{ return(epimart.get_chosen_age_bounds() != (0, 'null')) }}
{%- endmacro %}


{#- Whether a row's age group lies within the chosen ages. If none are chosen, groups with no bounds also do. -#}
{% macro is_chosen_age() -%}
    {%- set age_start, age_end = epimart.get_chosen_age_bounds() -%}
    {%- if epimart.has_chosen_ages() -%}
        coalesce(age_start >= {{ age_start }}, false) and {{ epimart.get_finite_age_end() }} <= coalesce({{ age_end }}, 999)
    {%- else -%}
        true
    {%- endif -%}
{%- endmacro %}


{#- All rows of the relation `bands`, and a copy of those within the chosen ages, for which `is_chosen` is true. -#}
{% macro select_age_scopes(bands) -%}
    select *, false as is_chosen from {{ bands }}
    {%- if epimart.has_chosen_ages() %}
    union all
    select *, true as is_chosen from {{ bands }} where {{ epimart.is_chosen_age() }}
    {%- endif %}
{%- endmacro %}


{#- Whether an aggregate of the rows of select_age_scopes is for the chosen years and ages. -#}
{% macro is_selected_total() -%}
    is_chosen = {{ epimart.has_chosen_ages() | lower }} and {{ epimart.is_chosen_year() }}
{%- endmacro %}
