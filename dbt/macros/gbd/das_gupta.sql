{#-
    The columns `growth`, `ageing` and `rates` of Das Gupta's decomposition, as aggregates over age bands. The bands
    have `size`, `share` and `rate`, each with the suffixes `_1` and `_2` for the earlier and the later year.
-#}
{% macro aggregate_das_gupta_components() -%}
    {% set factors = {'growth': 'size', 'ageing': 'share', 'rates': 'rate'} %}
    {% for component, factor in factors.items() %}
        {% set second, third = factors.values() | reject('eq', factor) %}
        sum(({{ factor }}_2 - {{ factor }}_1) * (
            ({{ second }}_1 * {{ third }}_1 + {{ second }}_2 * {{ third }}_2) / 3
            + ({{ second }}_1 * {{ third }}_2 + {{ second }}_2 * {{ third }}_1) / 6
        )) as {{ component }}{{ ',' if not loop.last }}
    {% endfor %}
{%- endmacro %}
