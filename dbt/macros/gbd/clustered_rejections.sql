{#-
    A `message` for each file in which invalid rows are most of a year, an age group or a series, or which has invalid
    rows and no valid one. In a registry's table one invalid row is enough, unless its value is 0, since every cell enters
    a total or a standardised rate. The groups are formed from the file's own labels, since an invalid label has no
    normalized form.
-#}
{% macro select_clustered_rejections() %}
    {% set max_share = [var('max_rejected_share') | float, 0.5] | max %}
    {% set min_rejected_count = 3 %}
    with affected_rows as (
        select checked.file_id, checked.reason, checked.is_invalid, raw.year, raw.age,
            checked.is_invalid and checked.is_registry and checked.value is distinct from 0 as changes_totals,
            concat_ws(' | ', raw.measure, raw.metric, raw.cause, raw.risk, raw.location, raw.sex, raw.age) as series
        from {{ ref('epimart', 'int_gbd_checked_rows') }} as checked
        inner join {{ source('raw_gbd', 'gbd') }} as raw on checked.row_id = raw.rowid
        where checked.file_id in (select file_id from {{ ref('epimart', 'int_gbd_checked_rows') }} where is_invalid)
    ),

    clusters as (
        select
            file_id,
            case
                when grouping(year) = 0 then concat(' for the year ', coalesce(year, '(blank)'))
                when grouping(age) = 0 then concat(' for the age ', coalesce(age, '(blank)'))
                when grouping(series) = 0 then concat(' for the series ', series)
            end as description,
            count(*) filter (is_invalid) as rejected_count,
            count(*) filter (is_invalid or reason is null) as row_count,
            bool_or(changes_totals) as changes_totals,
            mode(reason) filter (is_invalid) as main_reason
        from affected_rows
        group by grouping sets ((file_id), (file_id, year), (file_id, age), (file_id, series))
    )

    select concat(
        clusters.rejected_count, ' of ', clusters.row_count, ' rows of ', files.name, clusters.description,
        ' were rejected: ', clusters.main_reason, '. {{ epimart.format_rejection_remedy(ref('epimart', 'rejected_gbd')) }}',
        ' To build without them, set max_rejected_share to 1.'
    ) as message
    from clusters
    inner join {{ source('raw', 'files') }} as files on clusters.file_id = files.file_id
    where clusters.rejected_count > {{ max_share }} * clusters.row_count and (
        clusters.rejected_count >= {{ min_rejected_count }}
        or (clusters.description is null and clusters.rejected_count = clusters.row_count)
    ) or (clusters.changes_totals and clusters.description is null and {{ max_share }} < 1)
    qualify row_number() over (
        partition by clusters.file_id order by clusters.rejected_count desc, clusters.description nulls first
    ) = 1
{% endmacro %}
