-- OMOP's clinical tables. An event has its concept id, and also its source value if that may be an ICD diagnosis or
-- the concept id is 0. The care setting comes from the visit; with no known visit, from the type concept, or from an
-- inpatient stay that includes the date.
{% set tables = [
    ('condition_occurrence', 'condition', 'condition_start_date', "'diagnosis'"),
    ('drug_exposure', 'drug', 'drug_exposure_start_date', "'drug'"),
    ('procedure_occurrence', 'procedure', 'procedure_date', "'procedure'"),
    ('device_exposure', 'device', 'device_exposure_start_date', "'procedure'"),
    ('measurement', 'measurement', 'measurement_date', "'measurement'"),
    ('observation', 'observation', 'observation_date',
        "case when try_cast(value_as_number as double) is null then 'diagnosis' else 'measurement' end")
] %}
-- Visits: inpatient, emergency and inpatient, hospital, psychiatric, intensive, critical, cardiac and nursery care.
{% set inpatient_visit_concepts = '9201, 262, 8717, 8971, 32037, 581379, 581383, 581384' %}
-- Types: inpatient note, and inpatient claim, its detail and its header. CDM 5.2 has a range for claim positions.
{% set inpatient_type_concepts = '32829, 32853, 32854, 32855' %}
-- Statuses: admitting and preliminary diagnosis in SNOMED, then in the Condition Status vocabulary.
{% set provisional_status_concepts = '4203942, 4033240, 32890, 32899, 32901, 32907' %}
-- The ICD codes that OMOP moves to other tables, and that no CPT or HCPCS code resembles: history and metastases.
{% set moved_icd_pattern =
    'V[0-9]{2}([.][0-9]{1,2})?|V[016-9][0-9]{2,3}|(Z[0-9]{2}|C7[7-9B])[.]?[0-9]{0,3}|19[6-9][.]?[0-9]{0,2}' %}

with clinical_rows as (
    {% for table, domain, date_column, kind in tables %}
        select
            file_id,
            person_id,
            {{ date_column }} as date,
            '{{ domain }}' as domain,
            {{ kind }} as kind,
            coalesce(try_cast({{ domain }}_concept_id as bigint), 0) as concept_id,
            {{ domain }}_source_value as source_value,
            try_cast({{ domain }}_source_concept_id as bigint) as source_concept_id,
            try_cast({{ domain }}_type_concept_id as bigint) as type_concept_id,
            try_cast({{ 'condition_status_concept_id' if domain == 'condition' else 'null' }} as bigint) as status_id,
            {{ epimart.normalize_id('visit_occurrence_id') }} as visit_id,
            {{ 'value_as_number' if domain in ('measurement', 'observation') else 'null' }} as value
        from {{ source('claims', 'omop_' ~ table) }}
        {{ 'union all' if not loop.last }}
    {% endfor %}
),

visits as (
    select
        {{ epimart.normalize_id('visit_occurrence_id') }} as visit_id,
        bool_or(try_cast(visit_concept_id as bigint) in ({{ inpatient_visit_concepts }})) as is_inpatient
    from {{ source('claims', 'omop_visit_occurrence') }}
    where try_cast(visit_concept_id as bigint) <> 0
    group by visit_id
),

stays as (
    select
        {{ epimart.normalize_id('visit_rows.person_id') }} as person_id,
        {{ epimart.parse_date('visit_rows.visit_start_date', 'files.day_first') }} as first_day,
        {{ epimart.parse_date('visit_rows.visit_end_date', 'files.day_first') }} as last_day
    from {{ source('claims', 'omop_visit_occurrence') }} as visit_rows
    inner join {{ source('raw', 'files') }} as files on visit_rows.file_id = files.file_id
    where try_cast(visit_rows.visit_concept_id as bigint) in ({{ inpatient_visit_concepts }})
),

stay_days as (
    {{ epimart.select_stay_days('stays') }}
),

-- Only the vocabularies whose codes can have the shape of an ICD code.
source_concepts as (
    select
        try_cast(concept_id as bigint) as concept_id,
        min(vocabulary_id) as vocabulary_id
    from {{ source('claims', 'omop_concept') }}
    where vocabulary_id like 'ICD%' or vocabulary_id in ('Read', 'OXMIS', 'HCPCS', 'CPT4')
    group by all
),

classified_rows as (
    select
        clinical_rows.*,
        source_concepts.vocabulary_id,
        visits.is_inpatient as is_inpatient_visit,
        case
            when source_concepts.vocabulary_id is not null
                then {{ epimart.is_full_match('source_concepts.vocabulary_id', 'ICD9CM|ICD10(CM|GM|CN)?') }}
            when clinical_rows.domain = 'condition' then true
            when clinical_rows.domain in ('observation', 'measurement')
                then coalesce({{ epimart.is_full_match('clinical_rows.source_value', moved_icd_pattern) }}, false)
            else false
        end as may_be_icd,
        case
            when visits.visit_id is null then {{ epimart.parse_date('clinical_rows.date', 'files.day_first') }}
        end as day_without_visit
    from clinical_rows
    inner join {{ source('raw', 'files') }} as files on clinical_rows.file_id = files.file_id
    left join visits on clinical_rows.visit_id = visits.visit_id
    left join source_concepts on clinical_rows.source_concept_id = source_concepts.concept_id
),

events as (
    select
        classified_rows.file_id,
        classified_rows.person_id,
        classified_rows.date,
        classified_rows.concept_id,
        classified_rows.value,
        case when classified_rows.may_be_icd then 'diagnosis' else classified_rows.kind end as kind,
        case
            when classified_rows.may_be_icd or classified_rows.concept_id = 0 then classified_rows.source_value
        end as code,
        case when classified_rows.may_be_icd then classified_rows.vocabulary_id else 'local' end as code_system,
        coalesce(classified_rows.status_id in ({{ provisional_status_concepts }}), false) as is_provisional,
        case
            when coalesce(
                classified_rows.is_inpatient_visit,
                classified_rows.type_concept_id in ({{ inpatient_type_concepts }})
                or classified_rows.type_concept_id between 38000183 and 38000214
                or stay_days.day is not null
            ) then 'inpatient'
        end as setting
    from classified_rows
    left join stay_days
        on
            {{ epimart.normalize_id('classified_rows.person_id') }} = stay_days.person_id
            and classified_rows.day_without_visit = stay_days.day
)

select
    {{ epimart.list_event_columns(
        'kind', code_system='code_system', concept_id='concept_id', is_provisional='is_provisional', value='value'
    ) }}
from events
