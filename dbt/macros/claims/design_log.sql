{#- Print each cohort's derived rules, its sources' cover and its latest cases by quarter, if this run built them. -#}
{% macro log_cohort_designs(results) %}
    {% set logged_quarter_count = 8 %}
    {% set relations = {} %}
    {% for result in results if result.status == 'success' and result.node.package_name == 'epimart' %}
        {% do relations.update({result.node.name: result.node.relation_name}) %}
    {% endfor %}
    {% if execute and epimart.is_warehouse_target() and not epimart.is_cohort_from_spark()
        and 'cohort_designs' in relations and 'cases_by_quarter' in relations %}
        {% set summary_query %}
            select concat_ws(chr(10), summary, '  Latest cases by quarter: ' || quarter_counts)
            from {{ relations.cohort_designs }}
            left join (
                select
                    cohort,
                    array_to_string(
                        list(concat(year(quarter), 'Q', quarter(quarter), ' ', cases) order by quarter)
                        [-{{ logged_quarter_count }}:],
                        ', '
                    ) as quarter_counts
                from {{ relations.cases_by_quarter }}
                group by cohort
            ) using (cohort)
            where exists (from raw.files where source = 'claims')
            order by cohort <> 'main', cohort
        {% endset %}
        {% for row in run_query(summary_query) %}
            {% do log(row[0], info=true) %}
        {% endfor %}
    {% endif %}
{% endmacro %}
