-- A yearly file has the number of covered months but not their dates, so any coverage counts as the full year. So does
-- any month in Medicare Advantage (HMO), whose claims are not in the files. A death appears only in its year's file.

with beneficiaries as (
    select
        *,
        coalesce(
            greatest(try_cast(bene_hi_cvrage_tot_mons as double), try_cast(bene_smi_cvrage_tot_mons as double)) > 0,
            true
        ) as is_covered,
        case when try_cast(bene_hmo_cvrage_tot_mons as double) > 0 then 'no' end as observable
    from {{ source('claims', 'synpuf_beneficiaries') }}
)

select
    {{ epimart.list_person_columns(
        person_id='desynpuf_id', sex='bene_sex_ident_cd', birth_date='bene_birth_dt', has_spell='is_covered',
        enrolled_from="year || '-01-01'", enrolled_to="year || '-12-31'", observable='observable',
        death_date='bene_death_dt', attribute_values='attribute_values'
    ) }}
from beneficiaries
