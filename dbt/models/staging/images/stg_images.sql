select
    file_id,
    row_number,
    dataset,
    replace({{ epimart.clean_manifest_cell('path') }}, chr(92), '/') as path,
    {{ epimart.clean_manifest_cell('series_uid') }} as series_uid,
    coalesce({{ epimart.clean_manifest_cell('patient_id') }}, header_patient_id) as patient_id,
    {{ epimart.clean_manifest_cell('label') }} as label,
    {% for axis in 'xyz' %}
        try_cast(translate(coord_{{ axis }}, ',−', '.-') as double) as coord_{{ axis }},
    {% endfor %}
    problem,
    digest,
    mask_digest,
    height,
    width,
    channels,
    mask_digest is not null as has_mask
from {{ source('raw_images', 'images') }}
