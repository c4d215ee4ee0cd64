{#- Counts and rates by age band, each with its population. -#}
{{ config(materialized='replaced_view') }}

select
    * exclude (is_band),  -- noqa: AM04
    {{ epimart.is_chosen_year() }} and {{ epimart.is_chosen_age() }} as is_selected
from {{ ref('epimart', 'int_gbd_cells') }}
where is_band
