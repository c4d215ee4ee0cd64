select
    dataset,
    path,
    patient_id,
    label,
    split,
    group_id,
    digest,
    height,
    width,
    channels,
    has_mask,
    file_id,
    row_number,
    given_split,
    copy_group,
    pixel_spacing_mm,
    window_low,
    window_high,
    window_source,
    source_height,
    source_width,
    source_slice,
    source_affine
from {{ ref('epimart', 'int_listed_images') }}
where reason is null
order by file_id, row_number
