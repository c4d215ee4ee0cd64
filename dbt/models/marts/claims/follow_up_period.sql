-- For each cohort, the period from which rates are estimated, within cases_from and cases_to. The test split is
-- excluded. Follow-up starts the day after a landmark.
{{ config(materialized='replaced_view', enabled=epimart.is_warehouse_target()) }}

select
    designs.cohort,
    greatest(
        quantile_disc(spells.eligible_from, 0.05), any_value(designs.claims_from), any_value(designs.cases_from) - 1
    ) as first_day,
    least(max(spells.eligible_to), any_value(designs.claims_to), any_value(designs.cases_to)) as last_day,
    count(distinct spells.id_hash) as persons
from {{ ref('epimart', 'int_designs') }} as designs
left join {{ ref('epimart', 'int_eligibility') }} as spells
    on designs.cohort = spells.cohort and spells.eligible_from <= spells.eligible_to and spells.split <> 'test'
group by designs.cohort
