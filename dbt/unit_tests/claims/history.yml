unit_tests:
  - name: observed_years_count_enrolled_time_within_lookback
    model: cohort
    given:
      - {input: "ref('epimart', 'int_designs')", rows: [{cohort: main, lookback_years: 10}]}
      - {input: "ref('epimart', 'int_controls')", rows: [{cohort: main, set_id: always, person_id: since_2006}]}
      - {input: "ref('epimart', 'int_cases')", rows: [{cohort: main, person_id: always, index_date: 2010-01-01}]}
      - input: ref('epimart', 'int_persons')
        rows: [{person_id: always, birth_date: 1940-01-01}, {person_id: since_2006, birth_date: 1940-01-02}]
      - input: ref('epimart', 'int_eligibility')
        format: csv
        rows: |
          cohort,person_id,spell_from,spell_to
          main,always,1980-01-01,2020-01-01
          main,since_2006,1980-01-01,1990-01-01
          main,since_2006,2006-01-01,2011-01-01
          main,since_2006,2015-01-01,2020-01-01
    expect:
      rows:
        - {person_id: always, is_case: true, observed_years: 10, age: 70}
        - {person_id: since_2006, is_case: false, observed_years: 4, age: 69}
