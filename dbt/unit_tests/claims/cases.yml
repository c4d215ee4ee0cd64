unit_tests:
  - name: outcome_needs_a_final_inpatient_claim_or_confirmation_within_the_window
    model: int_disease_dates
    overrides:
      macros:
        epimart.select_events: |
          from (values
            ('single_outpatient', date '2010-01-01', 1, 'outpatient', false),
            ('inpatient', date '2010-01-01', 1, 'outpatient', false),
            ('inpatient', date '2010-01-05', 1, 'inpatient', false),
            ('admitting_diagnosis', date '2010-01-05', 1, 'inpatient', true),
            ('29_days', date '2010-01-01', 1, 'outpatient', false),
            ('29_days', date '2010-01-30', 1, 'outpatient', false),
            ('30_days', date '2010-01-01', 1, 'outpatient', false),
            ('30_days', date '2010-01-31', 1, 'outpatient', false),
            ('365_days', date '2010-01-01', 1, 'outpatient', false),
            ('365_days', date '2011-01-01', 1, 'outpatient', false),
            ('366_days', date '2010-01-01', 1, 'outpatient', false),
            ('366_days', date '2011-01-02', 1, 'outpatient', false)
          ) as events (person_id, day, code_id, care_setting, is_provisional)
    given:
      - {input: "ref('epimart', 'int_code_roles')", rows: [{cohort: main, code_id: 1, role: outcome}]}
      - {input: "ref('epimart', 'int_registry_tumours')", rows: []}
      - {input: "source('design', 'design_codes')", rows: []}
      - input: ref('epimart', 'int_designs')
        rows: [{cohort: main, case_source: claims, require_confirmation: true, confirmation_window_days: 365}]
    expect:
      format: csv
      rows: |
        person_id,outcome_date
        single_outpatient,
        inpatient,2010-01-01
        29_days,
        30_days,2010-01-01
        365_days,2010-01-01
        366_days,

  - name: registry_counts_malignant_tumours_and_overrides_work_up_claims
    model: int_disease_dates
    overrides:
      macros:
        epimart.select_events: |
          from (values
            ('work_up', date '2009-12-01', 1, 'inpatient', false)
          ) as events (person_id, day, code_id, care_setting, is_provisional)
    given:
      - {input: "ref('epimart', 'int_code_roles')", rows: [{cohort: main, code_id: 1, role: outcome}]}
      - input: ref('epimart', 'int_registry_tumours')
        format: csv
        rows: |
          person_id,day,site,behaviour,histology
          work_up,2010-01-05,C341,3,8140
          in_situ,2010-01-05,C341,2,8140
          lymphoma,2010-01-05,C349,3,9699
          basal_cell,2010-01-05,C443,3,8090
          melanoma,2010-01-05,C443,3,8720
          unspecified,2010-01-05,C34,,
          after_cutoff,2013-01-01,C341,3,8140
      - input: source('design', 'design_codes')
        rows: [{cohort: main, role: outcome, system: site, first_code: C340, last_code: C349~}]
      - input: ref('epimart', 'int_designs')
        rows:
          - cohort: main
            case_source: registry
            is_cancer: true
            is_claimed_outcome_earlier_disease: true
            require_confirmation: true
            confirmation_window_days: 365
            workup_days: 90
            data_through: 2012-12-31
    expect:
      format: csv
      rows: |
        person_id,outcome_date,disease_free_to
        work_up,2010-01-05,2010-01-05
        lymphoma,,2010-01-05
        basal_cell,,
        melanoma,,2010-01-05
        unspecified,2010-01-05,2010-01-05
