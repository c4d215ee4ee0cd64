-- Carrier claims count as outpatient. An admitting diagnosis is provisional, and is not loaded.

select
    {{ epimart.list_event_columns(
        'kind', person_id='desynpuf_id', date='clm_from_dt', code_system="'icd9'", has_code_list=true
    ) }}
from ({{ epimart.unnest_codes(source('claims', 'synpuf_claims'), has_procedures=true) }}) as codes

union all

select
    {{ epimart.list_event_columns(
        "'drug'", person_id='desynpuf_id', date='srvc_dt', code='prod_srvc_id', setting='null'
    ) }}
from {{ source('claims', 'synpuf_prescriptions') }}
