{#- A difference of means over the root of the two groups' mean variance. It is null if both variances are 0. -#}
{% macro compute_standardised_difference(difference, first_variance, second_variance) -%}
    round(({{ difference }}) / nullif(sqrt(({{ first_variance }} + {{ second_variance }}) / 2), 0), 6)
{%- endmacro %}
