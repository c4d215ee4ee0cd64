{#-
    Every listed image, with its group, its split and its rejection reason, if any.

    An image's source is its patient, or else its lesion or its scan. Duplicates have equal pixels, and a data set
    contains each once. Copies are flipped, rotated or recompressed, and are all kept. An image without a source takes
    the group of a copy that has one, or else its copy group. A source joins the group of an earlier source that has a
    copy of one of its images. Only a source's first file decides that, so a later load does not regroup it.
-#}
{{ config(materialized='view') }}
{% set validation_fraction = 0.15 %}
{% set test_fraction = 0.15 %}

with named_images as (
    select
        * replace (
            first_value(label) over (partition by lower(label) order by file_id, row_number) as label,
            coalesce(copy_group, digest) as copy_group
        ),
        coalesce(patient_id, lesion_id, series_uid, case when coord_x is not null then concat(dataset, '/', path) end)
            as source_id,
        coalesce(path, series_uid) || coalesce(format('@{:.1f},{:.1f},{:.1f}', coord_x, coord_y, coord_z), '') as name
    from {{ ref('epimart', 'stg_images') }}
),

ranked_copies as (
    select
        *,
        row_number()
            over (partition by dataset, digest order by label is null, source_id is null, file_id, row_number)
            as copy_rank,
        min(label) over (partition by dataset, digest) != max(label) over (partition by dataset, digest)
            as has_label_conflict,
        min(struct_pack(file_id, row_number, source_id)) over (partition by source_id) as own_source
    from named_images
),

linked_sources as (
    select
        *,
        -- Ordering by the source's first row means that two sources never join each other's group.
        case
            when min(digest) over copies != max(digest) over copies
                then min(own_source) filter (where source_id is not null) over copies
            else own_source
        end as linked_source
    from ranked_copies
    window copies as (partition by copy_group)
),

joined_sources as (
    select
        *,
        case
            when source_id is not null
                then first_value(struct_extract(linked_source, 'source_id')) over sources
        end as source_group_id
    from linked_sources
    window sources as (partition by source_id order by file_id, linked_source)
),

grouped_images as (
    select
        *,
        first_value(coalesce(source_group_id, copy_group))
            over (partition by copy_group order by source_id is null, file_id, row_number) as first_group_id,
        coalesce(source_group_id, first_group_id) as group_id
    from joined_sources
),

hashed_images as (
    select
        *,
        {{ epimart.compute_seeded_hash('split', ['group_id']) }} as group_hash,
        {{ epimart.compute_seeded_hash('split', ['first_group_id']) }} as first_hash
    from grouped_images
),

split_images as (
    select
        *,
        {{ epimart.assign_split('group_hash', validation_fraction, test_fraction) }} as hashed_split,
        {{ epimart.assign_split('first_hash', validation_fraction, test_fraction) }} as first_split,
        coalesce(given_split, min(given_split) over (partition by dataset, group_id)) as group_given_split,
        list(distinct given_split) over (partition by dataset) as given_splits
    from hashed_images
)

select
    dataset,
    name as path,
    patient_id,
    label,
    case
        -- A split that the data set lacks is drawn from its training images.
        when group_given_split = 'train' and not list_contains(given_splits, hashed_split) then hashed_split
        else coalesce(group_given_split, hashed_split)
    end as split,
    given_split,
    group_id,
    copy_group,
    digest,
    mask_digest,
    height,
    width,
    channels,
    has_mask,
    pixel_spacing_mm,
    window_low,
    window_high,
    window_source,
    source_height,
    source_width,
    source_slice,
    source_affine,
    file_id,
    row_number,
    case
        when problem is not null then problem
        when has_label_conflict then 'copies of the image have different labels'
        when copy_rank > 1 then 'duplicate of an earlier image'
        when group_given_split is null and hashed_split != first_split
            then 'duplicate of an image whose patient is in another split'
    end as reason
from split_images
