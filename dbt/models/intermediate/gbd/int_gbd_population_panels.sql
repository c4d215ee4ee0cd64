{#-
    The loaded population of each panel of counts or rates: that of its round and location. Files with and without
    location ids are joined by name, unless two locations have that name.
-#}
with loaded_panels as (
    select distinct {{ epimart.get_panel_columns() }}
    from {{ ref('epimart', 'int_gbd_loaded_estimates') }}
    where metric in ('Number', 'Rate')
),

-- gbd_estimates may derive a panel of rates from a panel of counts.
panels as (
    select * from loaded_panels
    union
    select * replace ({{ epimart.compute_panel_id("'Rate'") }} as panel_id, 'Rate' as metric) from loaded_panels
)

select
    panels.panel_id,
    min(populations.panel_id) as population_panel_id
from panels
inner join panels as populations
    on panels.round = populations.round and {{ epimart.is_same_location('panels', 'populations') }}
where populations.measure = 'Population' and populations.metric = 'Number'
group by panels.panel_id
having count(distinct populations.panel_id) = 1
