sources:
  - name: raw_gbd
    schema: raw
    tables:
      - name: gbd
        description: One row per row of a GBD file, as text, with the file's round.
  - name: all_results
    schema: results
    tables:
      - name: forecasts
        description: The forecasts of every run, including those that later runs have superseded.
      - name: forecast_total_bounds
        description: The intervals of the totals of every run.
