-- One row per name of a code: its own, its source code in OMOP, and each ICD-9 equivalent of an ICD-10 code.

with codes as (
    select * from {{ ref('epimart', 'int_codes') }}
),

icd10_mapping as (
    {{ epimart.map_icd10_to_icd9("select source_code as icd10 from codes where source_system = 'icd10'") }}
)

select
    code_id,
    system,
    code,
    false as is_mapped
from codes

union all

select
    code_id,
    source_system as system,
    source_code as code,
    false as is_mapped
from codes
where source_system <> codes.system

union all

select
    codes.code_id,
    'icd9' as system,
    icd10_mapping.icd9 as code,
    true as is_mapped
from codes
inner join icd10_mapping on codes.source_system = 'icd10' and codes.source_code = icd10_mapping.icd10
