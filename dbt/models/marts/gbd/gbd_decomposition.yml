models:
  - name: gbd_decomposition
    description: One row per series of counts and year after its first. The change in the count since the first year, by component.
    config:
      meta:
        grain: [round, measure, cause, risk, location, location_id, sex, to_year]
    columns:
      - name: round
        description: The GBD round, such as 2021, or `unknown`
      - name: measure
        description: Such as Deaths, Incidence, Prevalence, DALYs or Population
      - name: cause
        description: The cause, as the file names it
      - name: risk
        description: The risk factor, if the estimate is attributed to one
      - name: location
        description: The location name in the file
      - name: location_id
        description: GBD's id for the location, if the file has it
      - name: sex
        description: Male, Female or Both
      - name: ages
        description: The ages counted, such as All ages or 40+
      - name: from_year
        description: The first chosen year that has a population
      - name: to_year
        description: The year compared with it
      - name: from_count
        description: The count in the first year
      - name: to_count
        description: The count in the later year
      - name: growth
        description: The component of the change due to the population's size
      - name: ageing
        description: The component due to its age structure
      - name: rates
        description: The component due to age-specific rates
      - name: change
        description: The later count minus the first, which equals the sum of the three components
