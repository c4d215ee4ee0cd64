{#-
    The file of quintiles has one year's index too, which is used only if no yearly table has that year. A location with
    an id keeps the name of its earliest year.
-#}
{{ config(materialized='replaced_view') }}

with loaded_rows as (
    select
        *,
        coalesce(location_id, location) as location_key
    from {{ ref('epimart', 'int_gbd_checked_rows') }}
    where measure = 'SDI' and reason is null
),

indices as (
    select
        location_key,
        round,
        arg_min(location, (file_id, row_id)) as location,
        min(location_id) as location_id,
        year,
        arg_min(value, metric) filter (metric <> 'Quintile') as sdi,
        max(value) filter (metric = 'Quintile') as quintile
    from loaded_rows
    group by location_key, round, year
)

select
    round,
    arg_min(location, year) over same_location as location,
    location_id,
    year,
    sdi,
    ['Low SDI', 'Low-middle SDI', 'Middle SDI', 'High-middle SDI', 'High SDI'][
        max(quintile::integer) over same_location
    ] as sdi_quintile
from indices
window same_location as (partition by round, location_key)
