{#-
    The rejections that can bias a result, and so count towards max_rejected_share. Duplicates are excluded because
    they lose no data. Absent scans are excluded because LUNA16's one list of nodules covers ten downloads, of which a
    user may have only one.
-#}
{{ config(materialized='view') }}

select
    file_id,
    scope,
    reason,
    content
from {{ ref('epimart', 'rejected_images') }}
where reason not like 'duplicate of %' and reason not like 'scan is not in %'
