{#-
    meta.builds stores the fingerprint of the files and settings that each source's marts were built from. A source's
    row is marked incomplete before any of its models runs, and complete once all of its models and tests have passed,
    so no workflow reads a failed or interrupted build. The fingerprints come from warehouse/dbt_runner.py, which the
    dbt plugin calls first. The row of a cohort that Spark built is not modified.
-#}

{% macro mark_build_started() %}
    {% if execute and epimart.is_warehouse_target() %}
        set memory_limit = '{{ env_var("EPIMART_MEMORY_LIMIT", "2500MB") }}';
        set preserve_insertion_order = false;
        {% for build in epimart.get_selected_builds() %}
            update meta.builds
            set
                fingerprint = case
                    when complete and fingerprint = '{{ build.fingerprint }}' and {{ epimart.uses_all_rows() }}
                        then fingerprint
                end,
                complete = false
            where build = '{{ build.name }}';
            insert into meta.builds
            select '{{ build.name }}', null, false
            where '{{ build.name }}' not in (select build from meta.builds);
        {% endfor %}
    {% endif %}
{% endmacro %}


{#-
    A partial rebuild of up-to-date marts leaves them up to date. Stale marts need every node of their source to pass.
-#}
{% macro mark_build_completed(results) %}
    {% if execute and epimart.is_warehouse_target() %}
        {% if epimart.is_cohort_from_spark() %}
            {% do log(env_var('EPIMART_SPARK_NOTICE'), info=true) %}
        {% endif %}
        {% set passed_node_ids = results | selectattr('status', 'in', ['success', 'pass', 'warn'])
            | map(attribute='node.unique_id') | list %}
        {% for build in epimart.get_selected_builds() if epimart.uses_all_rows() %}
            {% set unbuilt_node_ids = build.node_ids | reject('in', passed_node_ids) | list %}
            {% if not unbuilt_node_ids | select('in', selected_resources) | list %}
                update meta.builds
                set fingerprint = '{{ build.fingerprint }}', complete = true
                where build = '{{ build.name }}' {{ 'and fingerprint is not null' if unbuilt_node_ids }};
            {% endif %}
        {% endfor %}
    {% endif %}
{% endmacro %}


{% macro uses_all_rows() %}
    {{ return(not flags.EMPTY and not invocation_args_dict.get('sample')) }}
{% endmacro %}


{% macro get_selected_builds() %}
    {% set selected_builds = [] %}
    {% set fingerprints = fromjson(env_var('EPIMART_FINGERPRINTS', '{}')) %}
    {% set sources = ['gbd', 'images'] if epimart.is_cohort_from_spark() else ['claims', 'gbd', 'images'] %}
    {% for source in sources if flags.WHICH in ['build', 'run', 'seed', 'retry'] %}
        {% set node_ids = [] %}
        {% for node in graph.nodes.values() %}
            {% if node.package_name == 'epimart' and source in node.fqn
                and node.config.materialized != 'ephemeral' %}
                {% do node_ids.append(node.unique_id) %}
            {% endif %}
        {% endfor %}
        {% if node_ids | select('in', selected_resources) | list %}
            {% do selected_builds.append({
                'name': source,
                'node_ids': node_ids,
                'fingerprint': fingerprints.get(source, '')
            }) %}
        {% endif %}
    {% endfor %}
    {{ return(selected_builds) }}
{% endmacro %}
