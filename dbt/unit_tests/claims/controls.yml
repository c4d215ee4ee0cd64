unit_tests:
  - name: risk_set_controls_match_stratum_and_are_at_risk_on_index_date
    model: int_controls
    given:
      - input: ref('epimart', 'int_designs')
        rows: [{cohort: main, control_pool: risk_set, controls_per_case: 4, seed: 1}]
      - &cases
        input: ref('epimart', 'int_cases')
        rows:
          - {cohort: main, person_id: case, sex: F, birth_year: 1950, match_key: 0, split: train, index_date: 2008-06-01}
      - &people
        input: ref('epimart', 'int_eligibility')
        format: csv
        rows: |
          cohort,person_id,sex,birth_year,match_key,split,eligible_from,eligible_to,outcome_date,ever_has_disease
          main,case,F,1950,0,train,2000-01-01,2008-06-01,2008-06-01,true
          main,a_case_next_day,F,1950,0,train,2000-01-01,2008-06-02,2008-06-02,true
          main,a_case_that_day,F,1950,0,train,2000-01-01,2008-06-01,2008-06-01,true
          main,from_that_day,F,1950,0,train,2008-06-01,2010-01-01,,false
          main,from_next_day,F,1950,0,train,2008-06-02,2010-01-01,,false
          main,to_that_day,F,1950,0,train,2000-01-01,2008-06-01,,false
          main,to_the_day_before,F,1950,0,train,2000-01-01,2008-05-31,,false
          main,other_sex,M,1950,0,train,2000-01-01,2010-01-01,,false
          main,other_year,F,1951,0,train,2000-01-01,2010-01-01,,false
          main,other_match_key,F,1950,1,train,2000-01-01,2010-01-01,,false
          main,other_split,F,1950,0,test,2000-01-01,2010-01-01,,false
    expect:
      rows: [{person_id: a_case_next_day}, {person_id: from_that_day}, {person_id: to_that_day}]

  - name: never_case_controls_have_no_disease_at_any_time
    model: int_controls
    given:
      - input: ref('epimart', 'int_designs')
        rows: [{cohort: main, control_pool: never_case, controls_per_case: 4, seed: 1}]
      - *cases
      - *people
    expect:
      rows: [{person_id: from_that_day}, {person_id: to_that_day}]
