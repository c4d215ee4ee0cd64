-- Each file of $file_ids whose dots may separate thousands, as in 950, 987 and 1.012, with an example value.
with numbers as (
    select
        file_id,
        concat(metric, ' ', measure) as unit,
        trim(value) as value,
        concat_ws(' ', value, lower, upper) as all_values
    from raw.gbd
    where file_id in (select unnest($file_ids))
)

select
    file_id,
    min(value) filter (regexp_full_match(value, '-?[1-9]\d{0,2}(\.\d{3})+')) as example
from numbers
group by file_id
having
    example is not null
    -- A comma, four digits in a row, a leading zero or a short fraction determines the meaning of the dot.
    and not bool_or(regexp_matches(all_values, ',|\d{4}|(^|[ -])0?\.|\.\d{1,2}(\D|$)'))
    and (
        bool_or(regexp_full_match(value, '-?\d{3}|.*\..*\..*'))
        or (file_id in (select unnest($semicolon_ids)) and not bool_or(regexp_matches(unit, '(?i)rate|per|%')))
    )
order by file_id
