-- One row per distinct valid code. An OMOP event with a concept is in the system `concept`, and has its ICD code, if
-- any, as source_system and source_code.

with codes as (
    select distinct
        code_id,
        kind,
        system,
        code,
        nullif(concept_id, 0) as concept_id
    from {{ ref('epimart', 'int_claim_codes') }}
    where rejection_reason is null
),

titles as (
    {% if 'omop' in epimart.filter_supported_layouts(['omop']) %}
        select
            try_cast(concept_id as bigint) as concept_id,
            min(concept_name) as title
        from {{ source('claims', 'omop_concept') }}
        where try_cast(concept_id as bigint) in (select codes.concept_id from codes)
        group by all
    {% else %}
        select
            cast(null as bigint) as concept_id,
            cast(null as string) as title
    {% endif %}
)

select
    codes.code_id,
    codes.kind,
    case when codes.concept_id is null then codes.system else 'concept' end as system,
    coalesce(cast(codes.concept_id as string), codes.code) as code,
    titles.title,
    codes.system as source_system,
    codes.code as source_code
from codes
left join titles on codes.concept_id = titles.concept_id
