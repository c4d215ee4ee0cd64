-- Select the files in which most unlisted codes become listed when zero-padded, unless ten times as many codes have
-- kept a leading zero: then they are typing errors.
-- Dotted codes are excluded: in 38.9 the missing zero is unambiguous, and staging restores it.
with distinct_codes as materialized (
    select distinct file_id, code from codes
),

undotted_codes as (
    select file_id, trim(code) as code
    from distinct_codes
    where regexp_full_match(trim(code), '\d{1,5}')
),

listed_codes as (
    select distinct left(icd9_codes.code, lengths.digits) as code
    from raw.icd9_codes
    cross join (values (3), (4), (5)) as lengths (digits)
),

unlisted_codes as (
    select
        undotted_codes.file_id,
        undotted_codes.code,
        min(icd9_codes.code) as padded_code
    from undotted_codes
    left join raw.icd9_codes on undotted_codes.code = ltrim(icd9_codes.code, '0')
    where undotted_codes.code not in (select listed_codes.code from listed_codes)
    group by undotted_codes.file_id, undotted_codes.code
),

zero_counts as (
    select file_id, count(*) filter (code like '0%') as zero_count
    from undotted_codes
    group by file_id
)

select
    file_id,
    arg_max(code, padded_code) as example_code,
    max(padded_code) as example_padded_code
from unlisted_codes
inner join zero_counts using (file_id)
group by file_id, zero_count
having
    count(padded_code) * 2 >= count(*)
    and zero_count < count(padded_code) * 10
    and (count(padded_code) >= 2 or count(*) = 1 and length(min(code)) > 2 and zero_count <= 1)
