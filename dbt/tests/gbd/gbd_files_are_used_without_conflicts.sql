{#- Warns of a file with conflicting values, or whose rows are all set aside by design, such as percent changes. -#}
{{ config(severity='warn') }}

select
    file_id,
    mode(reason) as main_reason
from {{ ref('epimart', 'int_gbd_checked_rows') }}
group by file_id
having count(reason) = count(*) or bool_or(reason like 'conflict%')
