select {{ epimart.list_event_columns("'diagnosis'", code_system='code_system') }}
from {{ source('claims', 'diagnoses') }}

union all

select {{ epimart.list_event_columns("'drug'", code='drug') }}
from {{ source('claims', 'prescriptions') }}

union all

select {{ epimart.list_event_columns("'procedure'", code='procedure') }}
from {{ source('claims', 'procedures') }}

union all

select {{ epimart.list_event_columns("'measurement'", code='name', value='value') }}
from {{ source('claims', 'measurements') }}
