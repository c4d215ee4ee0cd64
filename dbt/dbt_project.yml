# Each study holds a copy of this package, with the default settings from warehouse/settings.py as its vars.
name: epimart
# Unit tests are for Epimart's own test suite, and are left out of a study's copy.
model-paths: [models, unit_tests]

on-run-start: "{{ epimart.validate_user_nodes() }}{{ epimart.mark_build_started() }}"
on-run-end: "{{ epimart.log_cohort_designs(results) }}{{ epimart.mark_build_completed(results) }}"

models:
  epimart:
    staging:
      +schema: staging
      +materialized: replaced_view
      claims:
        +tags: claims
        layouts:
          +materialized: ephemeral
      gbd:
        +tags: gbd
      images:
        +tags: images
    intermediate:
      +schema: intermediate
      +materialized: replaced_table
      claims:
        +tags: claims
        +file_format: parquet # for Spark
        reading:
          rejected_claims:
            +materialized: cohort_table
      gbd:
        +tags: gbd
      images:
        +tags: images
    marts:
      +schema: marts
      +materialized: replaced_table
      claims:
        +tags: claims
        +materialized: cohort_table
        +file_format: parquet
      gbd:
        +tags: gbd
      images:
        +tags: images

seeds:
  epimart:
    +schema: reference
    claims:
      +tags: claims
    gbd:
      +tags: gbd

data_tests:
  epimart:
    claims:
      +tags: claims
    gbd:
      +tags: gbd
    images:
      +tags: images
