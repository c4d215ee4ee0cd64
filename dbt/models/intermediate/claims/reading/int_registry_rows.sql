-- Each registry row, parsed, with its rejection reason if it is invalid.
-- A morphology such as M-8140/3 or 81403 has the histology and then the behaviour.
{% set morphology_pattern = '^M?-?([89][0-9]{3})(?:[.]0|/?([012369])[0-9]?)?$' %}

with parsed_rows as (
    select
        registry.*,
        {{ epimart.parse_date('registry.date', 'files.day_first') }} as day,
        -- Some registries omit the prefix C.
        concat(case when {{ epimart.is_full_match('registry.site', '[0-9]{3}') }} then 'C' else '' end, registry.site)
            as prefixed_site,
        try_cast(regexp_extract(registry.histology, '{{ morphology_pattern }}', 1) as integer) as parsed_histology,
        case
            when registry.behaviour is null
                then try_cast(regexp_extract(registry.histology, '{{ morphology_pattern }}', 2) as integer)
            when registry.behaviour like 'BENIGN%' then 0
            when registry.behaviour like 'BORDERLINE%' or registry.behaviour like 'UNCERTAIN%' then 1
            when registry.behaviour like '%IN_SITU%' then 2
            when registry.behaviour like 'MALIGNANT%' or registry.behaviour like 'INVASIVE%' then 3
            else try_cast(regexp_extract(registry.behaviour, '^/?([012369])(?:[.]0)?$', 1) as integer)
        end as parsed_behaviour,
        persons.person_id is not null as is_known_person
    from {{ ref('epimart', 'stg_registry_rows') }} as registry
    inner join {{ source('raw', 'files') }} as files on registry.file_id = files.file_id
    left join {{ ref('epimart', 'int_persons') }} as persons on registry.person_id = persons.person_id
)

select
    file_id,
    person_id,
    day,
    nullif(prefixed_site, '') as site,
    icd9,
    parsed_behaviour as behaviour,
    parsed_histology as histology,
    (behaviour is not null and parsed_behaviour is null) or (histology is not null and parsed_histology is null)
        as has_invalid_morphology,
    case
        when not {{ epimart.is_plausible_date('day') }} then 'the date is not a date'
        when icd9 is null and not coalesce({{ epimart.is_full_match('prefixed_site', 'C[0-9]{2,4}') }}, false)
            then 'not an ICD-O-3 site'
        when not is_known_person then '{{ epimart.get_unknown_person_reason() }}'
    end as rejection_reason,
    concat_ws(', ', person_id, date, site, icd9, histology, behaviour) as content
from parsed_rows
