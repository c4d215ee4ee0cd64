{#- Someone born on 29 February is a year older on 1 March in a common year. -#}

{#- The whole years from `birth_date` to `day`. -#}
{% macro compute_age(birth_date, day) -%}
    cast(
        year({{ day }}) - year({{ birth_date }})
        - case
            when month({{ day }}) * 100 + day({{ day }}) < month({{ birth_date }}) * 100 + day({{ birth_date }}) then 1
            else 0
        end
        as integer
    )
{%- endmacro %}


{#- The day on which someone born on `birth_date` reaches `age`, or null if `age` is null. -#}
{% macro get_birthday(birth_date, age) -%}
    {{ epimart.add_days(
        'make_date(year(' ~ birth_date ~ ') + ' ~ age ~ ', month(' ~ birth_date ~ '), 1)',
        'cast(day(' ~ birth_date ~ ') - 1 as integer)'
    ) }}
{%- endmacro %}
