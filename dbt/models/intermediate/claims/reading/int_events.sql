-- One row per event with a valid code and date. It is not a table, so the claims are stored only once.
{{ config(materialized=epimart.get_staging_materialization()) }}

{{ epimart.select_events() }}
