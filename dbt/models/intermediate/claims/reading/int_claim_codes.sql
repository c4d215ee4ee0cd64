-- A lookup table of the distinct combinations of kind, code, code system, concept and setting, as the files spell
-- them. A V or E code that is valid in both ICD-9 and ICD-10 has a row for each, and int_code_eras resolves the
-- ambiguity.
{% set outpatient_pattern = 'O|OP|OPD|OUT|OUT.?PATIENT|AMBULATORY|OFFICE|ER|ED|EMERGENCY' %}
{% set icd9_pattern = '([0-9]{3}|V[0-9]{2})[.]?[0-9]{0,2}|[0-9]{1,2}[.][0-9]{1,2}|E[0-9]{3}[.]?[0-9]?' %}
{% set icd10_pattern = '([A-Z][0-9][0-9A-Z]|QA[0-9])[.]?[0-9A-Z]{0,4}' %}
-- A Read code is padded with dots to five characters, or mixes cases, and may end in a two-digit term code.
{% set read_pattern = '([A-Z][0-9A-Za-z]{3}[.]|[0-9A-Z][0-9A-Za-z.]{2}[.]{2}'
    ~ '|[A-Z][0-9A-Z]{2}[a-wyz].|[A-Z][0-9A-Z]{3}[yz])([0-9]{2})?' %}

with distinct_codes as (
    select
        kind,
        code as raw_code,
        code_system,
        concept_id,
        setting,
        count(*) as event_count
    from {{ ref('epimart', 'stg_event_rows') }}
    group by kind, code, code_system, concept_id, setting
    {{ epimart.add_filter_barrier() }}
),

cleaned_codes as (
    select
        *,
        {{ epimart.nullify_blank('raw_code') }} as trimmed_code,
        -- A spreadsheet saves 038.9 as 38.9, or as 38,9. ICD-10 codes may carry a dagger, an asterisk or a dash.
        regexp_replace(
            upper(replace(replace({{ epimart.nullify_blank('raw_code') }}, ',', '.'), '†', '')), '[.]?[-*+! ]*$', ''
        ) as dotted_code,
        replace(replace(replace(upper({{ epimart.nullify_blank('code_system') }}), '-', ''), '_', ''), ' ', '')
            as system_name,
        upper(coalesce({{ epimart.nullify_blank('setting') }}, 'outpatient')) as setting_name
    from distinct_codes
),

normalized_codes as (
    select
        *,
        replace(
            concat(case instr(dotted_code, '.') when 2 then '00' when 3 then '0' else '' end, dotted_code), '.', ''
        ) as undotted_code,
        case
            when kind <> 'diagnosis' then kind
            when {{ epimart.is_full_match('system_name', '(ICD)?0?9(CM|[.]0)?') }} then 'icd9'
            when {{ epimart.is_full_match('system_name', '(ICD)?1?0(CM|AM|CA|CN|GM|SE|WHO|[.]0)?') }} then 'icd10'
            when {{ epimart.is_full_match('system_name', 'SNOMED(CT)?|SCT') }} then 'snomed'
            when {{ epimart.is_full_match('system_name', 'READ(V?[23])?|CTV3') }} then 'read'
            when {{ epimart.is_full_match('system_name', 'CONCEPT|ICD8|ICD11|ICPC2?|LOCAL') }} then lower(system_name)
            when system_name is not null then null
            when
                {{ epimart.is_full_match('trimmed_code', read_pattern) }}
                and not {{ epimart.is_full_match('trimmed_code', 'E[89][0-9]{2}[.]') }}
                then 'read'
            -- A SNOMED concept id ends in the partition 00 or 10 and a check digit.
            when concept_id = 0 and {{ epimart.is_full_match('trimmed_code', '[1-9][0-9]{2,14}[01]0[0-9]') }}
                then 'snomed'
            else 'undeclared'
        end as declared_system,
        case
            when {{ epimart.is_full_match('setting_name', 'I|IP|IPD|IN|IN.?PATIENT') }} then 'inpatient'
            when {{ epimart.is_full_match('setting_name', outpatient_pattern) }} then 'outpatient'
        end as care_setting
    from cleaned_codes
),

suffix_lengths as (
    select {{ epimart.unnest_range(5) }} as suffix_length
),

listed_icd10_codes as (
    select distinct left(equivalences.icd10, 3 + suffix_lengths.suffix_length) as icd10
    from {{ source('claims', 'icd10_equivalences') }} as equivalences
    cross join suffix_lengths
    where left(equivalences.icd10, 3) in (select left(normalized_codes.undotted_code, 3) from normalized_codes)
),

shaped_codes as (
    select
        normalized_codes.*,
        listed_icd10_codes.icd10 is not null as is_listed_icd10,
        coalesce(
            normalized_codes.declared_system in ('icd9', 'undeclared')
            and {{ epimart.is_full_match('normalized_codes.dotted_code', icd9_pattern) }}
            -- ICD-9 has nothing between E030 and E800, where ICD-10 has diabetes (E119).
            and not (
                normalized_codes.declared_system = 'undeclared'
                and normalized_codes.undotted_code between 'E031' and 'E7999'
                and instr(normalized_codes.dotted_code, '.') = 0
            ),
            false
        ) as is_icd9,
        coalesce(
            normalized_codes.declared_system in ('icd10', 'undeclared')
            and {{ epimart.is_full_match('normalized_codes.dotted_code', icd10_pattern) }},
            false
        ) as has_icd10_shape
    from normalized_codes
    left join listed_icd10_codes on normalized_codes.undotted_code = listed_icd10_codes.icd10
),

systems as (
    select
        shaped_codes.*,
        shaped_codes.is_icd9 and shaped_codes.has_icd10_shape and shaped_codes.is_listed_icd10 as is_ambiguous,
        case
            when readings.is_alternative then 'icd10'
            when shaped_codes.is_icd9 then 'icd9'
            when shaped_codes.has_icd10_shape then 'icd10'
            when
                shaped_codes.declared_system not in ('icd9', 'icd10', 'undeclared')
                and shaped_codes.trimmed_code is not null
                then shaped_codes.declared_system
        end as system
    from shaped_codes
    cross join (values (false), (true)) as readings (is_alternative)
    where
        not readings.is_alternative
        or (shaped_codes.is_icd9 and shaped_codes.has_icd10_shape and shaped_codes.is_listed_icd10)
),

canonical_codes as (
    select
        *,
        case
            when system = 'icd9' then undotted_code
            -- Some countries pad a short code with the filler X, as in I10X.
            when system = 'icd10'
                then concat(left(undotted_code, 3), regexp_replace(substr(undotted_code, 4), 'X+$', ''))
            when system = 'measurement' then lower(trimmed_code)
            when system = 'procedure' and {{ epimart.is_full_match('trimmed_code', '[0-9]{2}[.][0-9]{1,2}') }}
                then replace(trimmed_code, '.', '')
            when system in ('drug', 'procedure') then upper({{ epimart.normalize_id('trimmed_code') }})
            when system is not null then {{ epimart.normalize_id('trimmed_code') }}
        end as code
    from systems
)

select
    kind,
    raw_code,
    code_system,
    concept_id,
    setting,
    -- The second row of an ambiguous code has 0, so that the counts add up.
    case when is_ambiguous and system = 'icd10' then 0 else event_count end as event_count,
    {{ epimart.parse_hex("substr(md5(concat_ws(':', kind, system, code, nullif(concept_id, 0))), 1, 15)") }} as code_id,
    system,
    code,
    care_setting,
    is_ambiguous,
    -- Whether the code shows which system its file used on its date. A typing error can have the shape of ICD-10.
    coalesce(
        declared_system = 'undeclared' and not is_ambiguous and (is_icd9 or (has_icd10_shape and is_listed_icd10)),
        false
    ) as is_era_evidence,
    case
        when coalesce(kind, '') not in ('diagnosis', 'drug', 'procedure', 'measurement')
            then 'the kind is not diagnosis, drug, procedure or measurement'
        when care_setting is null then 'the setting is not inpatient or outpatient'
        when system is not null or concept_id <> 0 then null
        when trimmed_code is null then concat('no ', kind, ' code')
        when declared_system is null then 'the code system is not ICD-9, ICD-10 or another known system'
        when {{ epimart.is_full_match('dotted_code', '[0-9]{1,2}') }} then 'the code has lost its leading zeros'
        when declared_system = 'icd9' and {{ epimart.is_full_match('dotted_code', 'A[0-9]{3}') }}
            then 'an A-code, which is not ICD-9'
        when declared_system = 'icd9' then 'not an ICD-9 code'
        when declared_system = 'icd10' then 'not an ICD-10 code'
        else 'not an ICD-9 or ICD-10 code'
    end as rejection_reason
from canonical_codes
