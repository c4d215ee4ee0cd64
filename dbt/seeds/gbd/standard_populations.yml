seeds:
  - name: standard_populations
    description: >
      One row per standard population and age group: GBD's of 2019 and 2021, WHO's for 2000-2025, and Segi's
      world standard as Doll modified it.
    config:
      column_types: {standard: varchar, age_start: double, age_end: double, weight: double}
    columns:
      - name: standard
        description: The name of the standard population
      - name: age_start
        description: The youngest age in the group, in years
      - name: age_end
        description: The exclusive upper age bound; null for the last
      - name: weight
        description: The group's share, in percent
