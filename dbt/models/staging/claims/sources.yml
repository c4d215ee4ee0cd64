sources:
  - name: claims
    schema: "{{ var('source_schema_override', 'raw') }}" # set by warehouse/spark/driver.py
    tables:
      - name: persons
      - name: diagnoses
      - name: registry
      - name: wide_diagnoses
      - name: synpuf_beneficiaries
      - name: synpuf_claims
      - name: omop_person
      - name: omop_observation_period
      - name: omop_condition_occurrence
      - name: omop_visit_occurrence
      - name: omop_death
      - name: nhird_claims
      - name: nhird_enrolment
      - name: nhird_monthly_enrolment
      - name: nhird_cancer_registry
      - name: nhird_catastrophic_illness
      - name: icd10_equivalences
