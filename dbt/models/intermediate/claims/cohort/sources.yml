sources:
  - name: design
    description: The study's settings as tables, which warehouse/design_tables.py writes before every dbt command.
    schema: "{{ var('source_schema_override', 'meta') }}" # set by warehouse/spark/driver.py
    tables:
      - name: designs
        description: One row per cohort, with its scalar settings.
      - name: design_codes
        description: One row per cohort, role and range of codes.
      - name: design_columns
        description: One row per cohort, setting and column of persons that the setting names.
      - name: code_titles
        description: One row per ICD-9-CM or ICD-10-CM code, with its title from CMS.
