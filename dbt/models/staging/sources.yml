sources:
  - name: raw
    schema: "{{ var('source_schema_override', 'raw') }}" # set by warehouse/spark/driver.py
    tables:
      - name: files
        description: One row per loaded file, with its source, its kind and its number of rows.
