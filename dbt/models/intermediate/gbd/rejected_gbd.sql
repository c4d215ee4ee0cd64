{#- Only invalid rows count towards max_rejected_share. Duplicates and other kinds of estimate are surplus rows. -#}
{{ config(materialized='replaced_view') }}

select
    checked.file_id,
    case when checked.is_invalid then 'row' else 'surplus row' end as scope,
    checked.reason,
    concat_ws(
        ' | ', raw.measure, raw.metric, raw.cause, raw.risk, raw.location, raw.sex, raw.age, raw.year, raw.value
    ) as content
from {{ ref('epimart', 'int_gbd_checked_rows') }} as checked
inner join {{ source('raw_gbd', 'gbd') }} as raw on checked.row_id = raw.rowid
where checked.reason is not null
