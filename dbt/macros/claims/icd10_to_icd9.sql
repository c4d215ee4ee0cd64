{#-
    Map the undotted ICD-10 codes in the column `icd10` of `codes_query` to ICD-9, as rows of (icd10, icd9), with CMS's
    General Equivalence Mappings (GEMs).

    - A combination code maps to each of its conditions.
    - Among alternatives, a code maps to a whole category if one is offered (J44.9 is 496, not also asthma). Otherwise
      it maps within the first category, as deep as the alternatives agree (I10 is 401). A code outside chapter C maps
      to a malignant neoplasm only if it has no other alternative (D45 is 238.4).
    - A shortened code maps as deep as its longer codes agree (C16 is 151). If they have different categories, it maps
      as its unspecified code does (J44 as J44.9).
    - A code that the GEMs lack maps as its longest mapped prefix does (N18.30 as N18.3).
-#}
{% macro map_icd10_to_icd9(codes_query) %}
    {#- Categories of WHO's ICD-10 that ICD-10-CM lacks. -#}
    {% set who_categories = {
        'A16': '011', 'B21': '042', 'B22': '042', 'B23': '042', 'B24': '042', 'E12': '250', 'E14': '250', 'F00': '290',
        'I64': '436', 'I84': '455', 'J46': '493'
    } %}
    with requested_codes as (
        select distinct icd10 from ({{ codes_query }}) as codes
    ),

    alternatives as (
        select
            icd10,
            icd9,
            choice_list,
            rank() over (partition by icd10 order by scenario) as scenario_rank,
            rank() over (
                partition by icd10, scenario, choice_list
                order by
                    icd10 not like 'C%' and left(icd9, 3) between '140' and '208',
                    length(icd9) > 3,
                    {{ epimart.extract_icd9_category('icd9') }}
            ) as category_rank
        from {{ source('claims', 'icd10_equivalences') }}
        where left(icd10, 3) in (select left(requested_codes.icd10, 3) from requested_codes)
    ),

    full_codes as (
        select
            icd10,
            choice_list in ('0', '1') as is_primary,
            {{ epimart.aggregate_common_icd9('icd9') }} as icd9
        from alternatives
        where scenario_rank = 1 and category_rank = 1
        group by icd10, choice_list
    ),

    suffix_lengths as (
        select {{ epimart.unnest_range(5) }} as suffix_length
    ),

    longer_codes as (
        select
            left(full_codes.icd10, 3 + suffix_lengths.suffix_length) as prefix,
            substr(full_codes.icd10, 4 + suffix_lengths.suffix_length) as suffix,
            full_codes.icd9
        from full_codes
        inner join suffix_lengths on length(full_codes.icd10) > 3 + suffix_lengths.suffix_length
        where full_codes.is_primary
    ),

    mappings as (
        select icd10, icd9 from full_codes

        union all

        select
            prefix as icd10,
            coalesce(
                {{ epimart.aggregate_common_icd9('icd9') }},
                min(case
                    when length(prefix) = 3 and suffix in ('9', '90') then icd9
                    when length(prefix) = 4 and suffix in ('0', '00') then icd9
                end)
            ) as icd9
        from longer_codes
        group by prefix
        {% for icd10, icd9 in who_categories.items() %}
        union all select '{{ icd10 }}', '{{ icd9 }}'
        {%- endfor %}
    ),

    prefix_mappings as (
        select
            requested_codes.icd10,
            mappings.icd9,
            rank() over (partition by requested_codes.icd10 order by suffix_lengths.suffix_length desc) as prefix_rank
        from requested_codes
        inner join suffix_lengths on length(requested_codes.icd10) >= 3 + suffix_lengths.suffix_length
        inner join mappings on left(requested_codes.icd10, 3 + suffix_lengths.suffix_length) = mappings.icd10
        where mappings.icd9 is not null
    )

    select distinct icd10, icd9 from prefix_mappings where prefix_rank = 1
{% endmacro %}


{#- An aggregate: the longest ICD-9 code that is a prefix of every `icd9`, or null if their categories differ. -#}
{% macro aggregate_common_icd9(icd9) -%}
    case
        when min({{ icd9 }}) = max({{ icd9 }}) then min({{ icd9 }})
        when left(min({{ icd9 }}), 4) = left(max({{ icd9 }}), 4) then left(min({{ icd9 }}), 4)
        when left(min({{ icd9 }}), 3) = left(max({{ icd9 }}), 3) and min({{ icd9 }}) not like 'E%'
            then left(min({{ icd9 }}), 3)
    end
{%- endmacro %}
