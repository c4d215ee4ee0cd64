{#- Conditions on a registry row, given the alias of a relation with the columns of int_registry_rows. -#}

{% macro is_malignant(tumours) -%}
    coalesce({{ tumours }}.behaviour, 3) >= 3
{%- endmacro %}

{#- Mesothelioma, Kaposi sarcoma and the blood cancers are not cancers of the organ where they are found. -#}
{% macro has_non_site_histology(tumours) -%}
    coalesce(
        {{ tumours }}.histology between 9050 and 9055 or {{ tumours }}.histology = 9140
        or {{ tumours }}.histology >= 9590,
        false
    )
{%- endmacro %}

{#- `ranges` is an alias of design_codes. C34 is C34.9, the site not otherwise specified. -#}
{% macro match_outcome_site(tumours, ranges) -%}
    {{ ranges }}.role = 'outcome'
    and {{ ranges }}.system = case when {{ tumours }}.site is null then 'icd9' else 'site' end
    and coalesce(rpad({{ tumours }}.site, 4, '9'), {{ tumours }}.icd9)
        between {{ ranges }}.first_code and {{ ranges }}.last_code
{%- endmacro %}
