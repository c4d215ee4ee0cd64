unit_tests:
  - name: spells_merge_across_31_day_gap_but_not_32_nor_an_unobservable_day
    model: int_spells
    given:
      - {input: "ref('epimart', 'int_designs')", rows: [{cohort: main, enrolment_gap_days: 31}]}
      - input: ref('epimart', 'int_person_spells')
        format: csv
        rows: |
          person_id,spell_from,spell_to,is_observable
          31_days,2010-01-01,2010-02-28,true
          31_days,2010-04-01,2010-12-31,true
          32_days,2010-01-01,2010-02-28,true
          32_days,2010-04-02,2010-12-31,true
          nested,2010-01-01,2012-12-31,true
          nested,2010-02-01,2010-02-28,true
          nested,2013-01-01,2013-12-31,true
          single,2010-01-01,2010-12-31,true
          unobservable,2010-01-01,2010-12-31,true
          unobservable,2010-06-01,2010-06-01,false
    expect:
      format: csv
      rows: |
        person_id,spell_from,spell_to
        31_days,2010-01-01,2010-12-31
        32_days,2010-01-01,2010-02-28
        32_days,2010-04-02,2010-12-31
        nested,2010-01-01,2013-12-31
        single,2010-01-01,2010-12-31
        unobservable,2010-01-01,2010-05-31
        unobservable,2010-06-02,2010-12-31

  - name: eligibility_starts_after_covered_washout_and_ends_at_first_exclusion
    model: int_eligibility
    given:
      - input: ref('epimart', 'int_spells')
        format: csv
        rows: |
          cohort,person_id,spell_from,spell_to
          main,disenrolled,2005-01-01,2009-06-30
          main,deceased,2005-01-01,2009-06-30
          main,earlier_disease,2005-01-01,2009-06-30
          main,enrolled_past_claims,1990-01-01,2020-01-01
          main,turns_55,2005-01-01,2009-06-30
          main,turns_76,2005-01-01,2009-06-30
      - input: ref('epimart', 'int_persons')
        format: csv
        rows: |
          person_id,birth_date,death_date
          disenrolled,1940-01-01,
          deceased,1940-01-01,2008-03-01
          earlier_disease,1940-01-01,
          enrolled_past_claims,1940-01-01,
          turns_55,1952-02-29,
          turns_76,1932-05-05,
      - input: ref('epimart', 'int_disease_dates')
        rows: [{cohort: main, person_id: earlier_disease, disease_free_to: 2007-05-05}]
      - {input: "ref('epimart', 'int_person_attributes')", rows: []}
      - {input: "source('design', 'design_columns')", rows: []}
      - input: ref('epimart', 'int_designs')
        rows:
          - {cohort: main, washout_days: 365, claims_from: 2001-01-01, covered_to: 2010-12-31, min_age: 55, max_age: 75}
    expect:
      format: csv
      rows: |
        person_id,eligible_from,eligible_to,ever_has_disease
        disenrolled,2006-01-01,2009-06-30,false
        deceased,2006-01-01,2008-03-01,false
        earlier_disease,2006-01-01,2007-05-05,true
        enrolled_past_claims,2002-01-01,2010-12-31,false
        turns_55,2007-03-01,2009-06-30,false
        turns_76,2006-01-01,2008-05-04,false
