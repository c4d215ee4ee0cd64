{#-
    Each loaded location, with its entry in GBD's hierarchy. A country is matched by its id if it has one. A name is
    matched as it is, or else without the title of a formal name such as `Republic of India`. Without an id, Georgia is
    the state where other states of the USA are loaded with it.
-#}
{{ config(materialized='ephemeral') }}
{% set title_pattern = '^.*(republic|kingdom|state|commonwealth|principality|sultanate|duchy|union) of (the )?' %}

with loaded_locations as (
    select
        location,
        location_id,
        strip_accents(lower(replace(location, '’', ''''))) as name,
        name = 'georgia' and bool_or(
            lower(location) = 'florida' and location_id is null and bool_or(measure <> 'SDI')
        ) over () as is_state
    from {{ ref('epimart', 'int_gbd_checked_rows') }}
    where reason is null
    group by location, location_id
),

hierarchy_names as (
    select
        *,
        strip_accents(lower(unnest(split(concat_ws('|', location, other_names), '|')))) as name
    from {{ ref('epimart', 'location_hierarchy') }}
),

matches as (
    select
        loaded.location,
        loaded.location_id,
        hierarchy.location_id as hierarchy_id,
        hierarchy.* exclude (location, location_id, name, other_names),  -- noqa: RF02
        [coalesce(loaded.location_id = hierarchy.location_id, false), loaded.name = hierarchy.name] as precedence
    from loaded_locations as loaded
    left join hierarchy_names as hierarchy
        on
            loaded.location_id = hierarchy.location_id or (
                (loaded.location_id is null or hierarchy.level <> 'Country')
                and hierarchy.name in (loaded.name, regexp_replace(loaded.name, '{{ title_pattern }}', ''))
                and not loaded.is_state
            )
)

select
    * exclude (precedence) replace (coalesce(level, 'Other') as level),  -- noqa: AM04
    coalesce(hierarchy_id, location_id) as known_id
from matches
qualify row_number() over (partition by location, location_id order by precedence desc, level asc) = 1
