{#-
    Stops a build, before any node runs, in which the user's project would overwrite one of Epimart's relations or
    change what one of its models computes. warehouse/user_project.py checks dbt_project.yml.
-#}
{% macro validate_user_nodes() %}
    {% if execute and flags.WHICH in ['build', 'run', 'seed', 'snapshot', 'clone', 'retry'] %}
        {% set reserved_names = [] %}
        {% for source in graph.sources.values() if source.package_name == 'epimart' %}
            {% do reserved_names.append(source.schema ~ '.' ~ source.identifier) %}
        {% endfor %}
        {% for node in graph.nodes.values() if node.package_name == 'epimart' and node.resource_type != 'test' %}
            {% do reserved_names.append(node.schema ~ '.' ~ node.alias) %}
            {% do epimart.validate_dependencies(node) %}
        {% endfor %}
        {% for node in graph.nodes.values() if node.package_name != 'epimart' and node.relation_name %}
            {% set name = (node.schema ~ '.' ~ node.alias) | lower %}
            {% if name in reserved_names or node.schema | lower in ['meta', 'raw', 'results'] %}
                {% do exceptions.raise_compiler_error(
                    node.original_file_path ~ ' would be stored as ' ~ name ~ ', a name that Epimart uses. '
                    ~ 'Rename it, or give it another alias or schema.'
                ) %}
            {% endif %}
        {% endfor %}
    {% endif %}
{% endmacro %}


{#- dbt resolves the name of a source, a macro or a YAML entry in the user's project before it does in a package. -#}
{% macro validate_dependencies(node) %}
    {% set event_models = var('event_models', none) or [] %}
    {% set event_models = event_models.split(',') | map('trim') | list if event_models is string else event_models %}
    {% for unique_id in node.depends_on.get('nodes', []) + node.depends_on.macros %}
        {% set kind, package = unique_id.split('.')[:2] %}
        {% set name = unique_id.split('.')[2:] | join('.') %}
        {% if package not in ['epimart', 'dbt', 'dbt_duckdb', 'dbt_spark'] and name not in event_models %}
            {% do exceptions.raise_compiler_error(
                'Your ' ~ kind ~ ' ' ~ name ~ ' would replace the one that Epimart builds ' ~ node.name
                ~ ' with. Rename it.'
            ) %}
        {% endif %}
    {% endfor %}
    {% if node.patch_path and not node.patch_path.startswith('epimart:') %}
        {% do exceptions.raise_compiler_error(
            node.patch_path.split('://')[-1] ~ " configures Epimart's model " ~ node.name
            ~ '. Remove that entry; to test the model, write a SQL test in tests/.'
        ) %}
    {% endif %}
{% endmacro %}
