{#- The checked rows, stored once for the marts and the tests. -#}
select * from {{ ref('epimart', 'int_gbd_live_rows') }}  -- noqa: AM04
