-- One row per person whose rows agree on one sex and one year of birth. Of several death dates the latest is used,
-- because an earlier one would discard the events between them. rejected_claims lists the others.

select
    person_id,
    min(sex) as sex,
    min(birth_date) as birth_date,
    cast(year(min(birth_date)) as integer) as birth_year,
    max(death_date) as death_date
from {{ ref('epimart', 'int_person_rows') }}
where rejection_reason is null
group by person_id
having min(sex) = max(sex) and year(min(birth_date)) = year(max(birth_date))
