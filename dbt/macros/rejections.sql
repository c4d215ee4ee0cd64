{#-
    The body of each source's data test. It fails the build, with the most common reason, if the share of rejected
    rows would bias results: more than max_rejected_share of a raw table, or more than half of one file, which may be
    a year's claims. Fewer than `min_rejected_count` rows, as in a small trial file, never fail it.
-#}
{% macro validate_rejected_share(rejected_relation) %}
    {% set max_rejected_share = var('max_rejected_share') | float %}
    {% set max_file_share = [max_rejected_share, 0.5] | max %}
    {% set min_rejected_count = 20 %}
    {% set violations_query %}
        with file_rejections as (
            select files.raw_table, files.name as file, files.row_count as total_row_count,
                rejected.reason, count(*) as row_count
            from {{ rejected_relation }} as rejected
            inner join {{ source('raw', 'files') }} as files on rejected.file_id = files.file_id
            where rejected.scope = 'row'
            group by files.raw_table, files.name, files.file_id, files.row_count, rejected.reason
        ),

        table_totals as (
            select raw_table, sum(row_count) as total_row_count from {{ source('raw', 'files') }} group by raw_table
        ),

        rejection_counts as (
            select raw_table as input_name, table_totals.total_row_count, {{ max_rejected_share }} as max_share, reason,
                min(file) as file, sum(row_count) as row_count
            from file_rejections
            inner join table_totals using (raw_table)
            group by raw_table, table_totals.total_row_count, reason
            union all
            select file as input_name, total_row_count, {{ max_file_share }} as max_share, reason, file, row_count
            from file_rejections
        )

        select concat(
            sum(rejection_counts.row_count), ' of ', total_row_count, ' rows of ', input_name,
            ' were rejected, which is more than max_rejected_share allows. The most common reason, as in ',
            max_by(rejection_counts.file, rejection_counts.row_count), ': ',
            max_by(rejection_counts.reason, rejection_counts.row_count),
            '. {{ epimart.format_rejection_remedy(rejected_relation) }}'
        ) as message
        from rejection_counts
        group by input_name, total_row_count, max_share
        having sum(rejection_counts.row_count) >= {{ min_rejected_count }}
            and sum(rejection_counts.row_count) > total_row_count * max_share
    {% endset %}
    {% if execute and flags.WHICH in ['build', 'test', 'retry'] %}
        {% for row in run_query(violations_query) %}
            {{ exceptions.raise_compiler_error(row[0]) }}
        {% endfor %}
    {% endif %}
    {{ violations_query }}
{% endmacro %}
