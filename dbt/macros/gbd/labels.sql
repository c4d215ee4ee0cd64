{#- Normalization of the English and Chinese labels of every GBD round. The inputs come from clean_gbd_text. -#}

{% macro clean_gbd_text(cell) -%}
    nullif(nullif(trim(replace({{ cell }}, chr(160), ' '), ' ' || chr(9)), ''), 'NA')
{%- endmacro %}


{#- GBD Compare combines the measure and the metric in one label, such as `Prevalent cases per 100,000`. -#}
{% macro normalize_gbd_measure(label, id) -%}
    case
        when {{ id }} = '1' then 'Deaths'
        when {{ id }} = '2' or regexp_matches({{ label }}, '(?i)\bdalys?\b|伤残调整') then 'DALYs'
        when {{ id }} = '3' or regexp_matches({{ label }}, '(?i)\bylds?\b|伤残|残疾|健康寿命损失') then 'YLDs'
        when {{ id }} = '4' or regexp_matches({{ label }}, '(?i)\bylls?\b|(寿命|生命)损失|损失(寿命|生命)') then 'YLLs'
        when {{ id }} = '5' or regexp_matches({{ label }}, '(?i)\bprevalen(ce|t)\b|^患病') then 'Prevalence'
        when {{ id }} = '6' or regexp_matches({{ label }}, '(?i)\b(incidence|new cases)\b|^发病') then 'Incidence'
        when {{ id }} = '44' or regexp_matches({{ label }}, '(?i)^population$|^人口') then 'Population'
        when regexp_matches({{ label }}, '(?i)\bdeaths\b|^死亡(率|人?数)?$') then 'Deaths'
        when {{ id }} = '29' then 'Summary exposure value'
        else {{ label }}
    end
{%- endmacro %}


{% macro normalize_gbd_metric(label, id, measure) -%}
    case
        when lower({{ label }}) in ('number', 'count', '数量', '数字', '数', '人数') then 'Number'
        when lower({{ label }}) in ('rate', '率', '比率') then 'Rate'
        when lower({{ label }}) in ('percent', '百分比') then 'Percent'
        when {{ id }} in ('1', '2', '3') then ['Number', 'Percent', 'Rate'][{{ id }}::integer]
        when {{ label }} is not null then {{ label }}
        when regexp_matches({{ measure }}, '(?i)per 100\D?000') then 'Rate'
        when regexp_matches({{ measure }}, '(?i)percent') then 'Percent'
        when regexp_matches({{ measure }}, '(?i)^population$|number') then 'Number'
    end
{%- endmacro %}


{#- GBD's ids for sex are 1, 2 and 3. -#}
{% macro normalize_gbd_sex(label) -%}
    case
        when lower({{ label }}) in ('male', 'males', 'm', 'men', '1', '男', '男性') then 'Male'
        when lower({{ label }}) in ('female', 'females', 'f', 'women', '2', '女', '女性') then 'Female'
        when lower({{ label }}) in ('3', '合计', '全部', '两性', '男女') then 'Both'
        when regexp_full_match(
            lower({{ label }}), '(both|all)( sexes| genders| persons)?|persons?|total|t|(fe)?males? (and|&) (fe)?males?'
        ) then 'Both'
        when regexp_full_match(lower({{ label }}), 'unk(nown)?|unspecified|not stated') then 'Unknown'
    end
{%- endmacro %}


{#- Whether a cell holds a marker for a number that is withheld or unavailable, such as `Suppressed`, `^` or `<5`. -#}
{% macro is_suppression_marker(cell) -%}
    regexp_full_match(
        lower({{ cell }}),
        'suppressed|.*unreliable.*|missing|not (applicable|available)|n/a|np|[*^~.:#†…–—-]+|(<=?|≤) ?\d+|\[?[csx]\]?'
    )
{%- endmacro %}


{#-
    Parse a number. Many locales write 1.5 as 1,5, so `comma_role` (decimal or thousands) is inferred per file. The
    plain cast comes first because it is several times faster than cleaning the text.
-#}
{% macro parse_gbd_number(cell, comma_role) -%}
    {%- set text = epimart.clean_gbd_text(cell) -%}
    coalesce(case when {{ comma_role }} is null then try_cast({{ cell }} as double) end, try_cast(case {{ comma_role }}
        when 'decimal' then replace(regexp_replace({{ text }}, '[. \x{202f}]', '', 'g'), ',', '.')
        when 'thousands' then replace({{ text }}, ',', '')
        else regexp_replace({{ text }}, ' (\d{3})\b', '\1', 'g')
    end as double))
{%- endmacro %}
