{#-
    Direct standardisation of the `rate_columns` of `rates`, which has one row per `key_columns`, age band and year.
    `key_columns` include those of a series.

    The rate covers the available bands, which `ages` lists. The other ages are zero, and the rate is for all ages, if
    int_gbd_complete_ages lists the bands. Infants are also zero if an extract starts at age 1 with a band that is
    always zero, since its cause does not occur in young children. A last band that ends at 100 or later counts as open.

    Neither assumption is made where the expression `is_truncated`, of `key_columns`, is true. There is no rate if a
    band with any burden is too broad.

    Bands within a standard's last group are pooled: weighted by the expression `population` if all of them have one,
    and otherwise by their weights in int_gbd_band_weights.
-#}
{% macro standardise_rates(rates, key_columns, rate_columns, population='null', is_truncated='false') -%}
    with flagged_rates as (
        select
            *,
            max(abs(value)) over (partition by {{ key_columns }}, age) = 0 as is_always_zero,
            age_start = 1 and min(age_start) over (partition by {{ key_columns }}) = 1
            and is_always_zero and not {{ is_truncated }} as covers_infants,
            {{ epimart.get_finite_age_end() }} >= {{ epimart.get_oldest_required_age() }}
            and age_start = max(age_start) over (partition by {{ key_columns }}, year) as is_open
        from {{ rates }}
    ),

    age_ranges as (
        select
            {{ key_columns }},
            year,
            {{ epimart.aggregate_age_range(
                'case when covers_infants then 0 else age_start end', 'case when not is_open then age_end end'
            ) }} as band_ages,
            {{ epimart.aggregate_age_coverage() }} as age_coverage,
            list({
                'age': age, 'age_start': age_start, 'is_open': is_open, 'band_population': {{ population }}::double
                {% for column in rate_columns %}, '{{ column }}': {{ column }} {% endfor %}
            }) as bands
        from flagged_rates
        group by {{ key_columns }}, year
        having count(*) > 1 and bool_and(is_always_zero or not {{ epimart.is_too_broad() }})
    ),

    labelled_bands as (
        select
            age_ranges.* exclude (bands),
            case when complete.age_coverage is null then age_ranges.band_ages else 'All ages' end as ages,
            unnest(age_ranges.bands, recursive := true)
        from age_ranges
        left join {{ ref('epimart', 'int_gbd_complete_ages') }} as complete
            on {{ epimart.is_same_series('age_ranges', 'complete') }} and age_ranges.age_coverage = complete.age_coverage
            and not {{ is_truncated }}
    ),

    weighted_sums as (
        select
            {{ key_columns }},
            standard,
            ages,
            year,
            {% for column in rate_columns %}
                coalesce(sum({{ column }} * weight) filter (not is_in_last_group), 0) as younger_{{ column }}_sum,
                coalesce(case
                    when bool_and(band_population is not null) filter (is_in_last_group)
                        then weighted_avg({{ column }}, case when is_in_last_group then band_population end)
                    else weighted_avg({{ column }}, case when is_in_last_group then weight end)
                end, 0) as pooled_{{ column }},
            {% endfor %}
            coalesce(sum(weight) filter (not is_in_last_group), 0) as younger_weight,
            coalesce(case
                when bool_or(is_open) and bool_or(age_start = last_group_start) then max(last_group_weight)
                else sum(weight) filter (is_in_last_group)
            end, 0) as pooled_weight
        from labelled_bands
        inner join {{ ref('epimart', 'int_gbd_band_weights') }} using (age)
        group by {{ key_columns }}, standard, ages, year
    )

    select
        {{ key_columns }},
        standard,
        ages,
        year,
        {% for column in rate_columns %}
            (younger_{{ column }}_sum + pooled_{{ column }} * pooled_weight)
            / (case when ages = 'All ages' then 1 else younger_weight + pooled_weight end) as {{ column }},
        {% endfor %}
        (case when ages = 'All ages' then 1 else younger_weight + pooled_weight end) as standard_share
    from weighted_sums
{%- endmacro %}


{#-
    Whether ageing within a band could pass for a trend in its rate. An open band counts as ending at 95, where the
    standards' last group starts.
-#}
{% macro is_too_broad() -%}
    (least(age_end, 95) - age_start > {{ var('max_band_years') | int }})
{%- endmacro %}


{#- The setting burden_standard, or else the standard of the GBD round, or the nearest one to it. -#}
{% macro get_default_standard(round='round') -%}
    {%- if var('burden_standard', none) -%}
        '{{ var('burden_standard') }}'
    {%- else -%}
        (case when try_cast({{ round }} as integer) < 2021 then 'GBD 2019' else 'GBD 2021' end)
    {%- endif -%}
{%- endmacro %}


{#- Rates are often undefined above this age, where few people are alive, so a rate for all ages does not need them. -#}
{% macro get_oldest_required_age() -%}
    100
{%- endmacro %}
