{#-
    The 97.5% quantile of Student's t: tabulated up to 8 degrees of freedom, and above that from Fisher's expansion,
    which is accurate to 1e-5.
-#}
{% macro compute_t_critical_value(degrees_of_freedom) -%}
    coalesce(
        [12.706205, 4.302653, 3.182446, 2.776445, 2.570582, 2.446912, 2.364624, 2.306004][{{ degrees_of_freedom }}],
        1.959964 + 2.372271 / {{ degrees_of_freedom }} + 2.822499 / {{ degrees_of_freedom }} ** 2
        + 2.555850 / {{ degrees_of_freedom }} ** 3 + 1.589534 / {{ degrees_of_freedom }} ** 4
    )
{%- endmacro %}


{#-
    The two-sided p-value of a correlation, from Student's t. For whole degrees of freedom the distribution function is
    a finite series in sqrt(1 - correlation^2).
-#}
{% macro compute_correlation_p_value(correlation, degrees_of_freedom) -%}
    greatest(0, 1 - {{ degrees_of_freedom }} % 2 * 2 / pi() * asin(abs({{ correlation }})) - abs({{ correlation }}) * list_sum([
        exp(lgamma((exponent + 1) / 2) - lgamma(exponent / 2 + 1)) / sqrt(pi()) * (1 - {{ correlation }} ** 2) ** (exponent / 2)
        for exponent in range({{ degrees_of_freedom }} - 2, -1, -2)
    ]))
{%- endmacro %}


{#-
    The aggregates `eapc`, `eapc_lower` and `eapc_upper`: 100 (exp(b) - 1), where b is the slope of log `value` on
    year. They are null unless `value` has three or more years, all above zero.
-#}
{% macro aggregate_eapc(value) -%}
    {%- set arguments = 'ln(case when ' ~ value ~ ' > 0 then ' ~ value ~ ' end), year' -%}
    case when count({{ value }}) >= 3 and min({{ value }}) > 0 then regr_slope({{ arguments }}) end as slope,
    sqrt(greatest(regr_syy({{ arguments }}) / regr_sxx({{ arguments }}) - slope ** 2, 0) / greatest(count({{ value }}) - 2, 1))
    * {{ epimart.compute_t_critical_value('(count(' ~ value ~ ') - 2)') }} as margin,
    100 * (exp(slope) - 1) as eapc,
    100 * (exp(slope - margin) - 1) as eapc_lower,
    100 * (exp(slope + margin) - 1) as eapc_upper
{%- endmacro %}


{#- The rank of `value` within `partition`, where tied values share the mean of their ranks. -#}
{% macro compute_mean_rank(value, partition) -%}
    rank() over (partition by {{ partition }} order by {{ value }})
    + (count(*) over (partition by {{ partition }}, {{ value }}) - 1) / 2
{%- endmacro %}
