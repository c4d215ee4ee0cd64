{#-
    The share of each standard population in each loaded age group.

    Where the data have narrower groups than a standard, its weight is divided in proportion to GBD 2019's, which has
    the narrowest groups. Within one of those it is divided uniformly by age, except that within 95+ it declines by
    `oldest_age_decay` per year, which leaves a sixth at 100+.
-#}
{% set oldest_age_decay = 0.35 %}

with standards as (
    select
        standard,
        age_start,
        age_end,
        weight / sum(weight) over (partition by standard) as weight
    from {{ ref('epimart', 'standard_populations') }}
),

fine_weights as (
    select
        standards.standard,
        fine_groups.age_start,
        fine_groups.age_end,
        standards.weight * fine_groups.weight
        / sum(fine_groups.weight) over (partition by standards.standard, standards.age_start) as weight
    from standards
    inner join standards as fine_groups on {{ epimart.is_within_ages('fine_groups', 'standards') }}
    where fine_groups.standard = 'GBD 2019'
),

age_groups as (
    select distinct
        age,
        age_start,
        age_end
    from {{ ref('epimart', 'gbd_estimates') }}
    where age_start is not null
),

overlaps_by_age as (
    select
        fine_weights.*,
        age_groups.age,
        age_groups.age_start as group_start,
        greatest(fine_weights.age_start, age_groups.age_start) - fine_weights.age_start as start_offset,
        least({{ epimart.get_finite_age_end('fine_weights') }}, {{ epimart.get_finite_age_end('age_groups') }})
        - fine_weights.age_start as end_offset
    from age_groups
    inner join fine_weights on {{ epimart.has_age_overlap('age_groups', 'fine_weights') }}
)

select
    parts.standard,
    parts.age,
    sum(parts.weight * coalesce(
        (parts.end_offset - parts.start_offset) / (parts.age_end - parts.age_start),
        exp(-{{ oldest_age_decay }} * parts.start_offset) - exp(-{{ oldest_age_decay }} * parts.end_offset)
    )) as weight,
    parts.group_start >= last_groups.age_start as is_in_last_group,
    last_groups.age_start as last_group_start,
    last_groups.weight as last_group_weight
from overlaps_by_age as parts
inner join standards as last_groups on parts.standard = last_groups.standard and last_groups.age_end is null
group by parts.standard, parts.age, parts.group_start, last_groups.age_start, last_groups.weight
