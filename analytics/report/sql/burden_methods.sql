-- One row, with the fields of burden_methods.TableMethods, for the lists of round, measure and cause in `keys`.
select
    min(from_year) as from_year,
    max(to_year) as to_year,
    list_sort(list(distinct ages)) as ages,
    list_sort(list_distinct(list(standard))) as standards,
    count(*) filter (rate_type = 'Age-standardized' and standard is null) > 0 as has_loaded_standardised_rates,
    count(*) filter (rate_type = 'Crude') > 0 as has_crude_rates,
    count(coalesce(to_count_lower, to_rate_lower)) > 0 as has_intervals,
    exists (
        from intermediate.int_gbd_cells where [round, measure, cause] in $keys and is_sum_of_sexes
    ) as has_sum_of_sexes,
    count(eapc) > 0 as has_eapc,
    exists (from marts.gbd_decomposition where [round, measure, cause] in $keys) as has_decomposition,
    exists (from marts.gbd_sdi_correlations where [round, measure, cause] in $keys) as has_correlations,
    exists (from marts.gbd_inequality where [round, measure, cause] in $keys) as has_inequality,
    array(select distinct ratio from marts.gbd_ratios where [round, measure, cause] in $keys) as ratios
from marts.gbd_summary where [round, measure, cause] in $keys
