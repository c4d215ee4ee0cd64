-- One row per kind of event and day, with the number of events in the files, whether or not their codes are valid.
{{ config(materialized='replaced_view') }}

select
    kind,
    day,
    cast(sum(event_count) as bigint) as event_count
from {{ ref('epimart', 'int_claim_days') }}
where day is not null
group by kind, day
