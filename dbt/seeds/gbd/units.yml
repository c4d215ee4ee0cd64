seeds:
  - name: units
    description: >
      One row per metric and kind of measure. GBD gives the metric Rate to several measures that are not per 100,000
      people. Of the patterns that match a measure, the longest decides.
    config:
      column_types: {metric: varchar, measure_pattern: varchar, unit: varchar}
    columns:
      - {name: metric, description: Rate or Percent}
      - {name: measure_pattern, description: A regular expression for the measure in lower case}
      - {name: unit, description: "The unit, as the marts and the report give it"}
