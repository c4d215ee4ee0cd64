{#-
    Each source lists its own in a model named rejected_<source>. This view belongs to no source's build, so nothing
    would record that `dbt build --empty` had emptied it: `render` exempts it from that option.
-#}
{% set sources = ['claims', 'gbd', 'images'] %}
{{ config(materialized='replaced_view') }}

{% for source_name in sources %}
    select
        '{{ source_name }}' as source,
        coalesce(files.name, 'event_models') as file,
        rejected.scope,
        rejected.reason,
        rejected.content
    from {{ ref('epimart', 'rejected_' ~ source_name).render() }} as rejected
    left join {{ source('raw', 'files').render() }} as files on rejected.file_id = files.file_id
    {{ 'union all' if not loop.last }}
{% endfor %}
