unit_tests:
  - name: coverage_leaves_out_stray_dates_and_ends_a_registry_with_its_last_month
    model: source_coverage
    given:
      - input: ref('epimart', 'int_event_days')
        format: sql
        rows: |
          select 'diagnosis' as kind, date '2005-01-03' + range::integer as day, 5::bigint as event_count from range(1000)
          union all values ('diagnosis', date '1999-01-01', 20), ('diagnosis', date '2088-01-01', 1)
      - input: ref('epimart', 'int_registry_tumours')
        format: sql
        rows: |
          select date '2009-01-10' - 7 * range::integer as day from range(300) union all values (date '2014-06-01')
      - input: source('design', 'designs')
        rows: [{cohort: main}, {cohort: stated, stated_registry_to: 2014-12-31}]
    expect:
      format: csv
      rows: |
        cohort,source,first_day,last_day,events_outside
        main,diagnosis,2005-01-03,2007-09-29,21
        main,registry,2003-04-01,2009-01-31,1
        stated,diagnosis,2005-01-03,2007-09-29,21
        stated,registry,2003-04-01,2014-12-31,0
