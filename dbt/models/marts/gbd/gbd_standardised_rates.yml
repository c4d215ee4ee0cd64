models:
  - name: gbd_standardised_rates
    description: One row per series, standard population, range of ages and year. Directly standardised rates.
    config:
      meta:
        grain: [round, measure, cause, risk, location, location_id, sex, standard, ages, year]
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
      - name: standard
        description: GBD 2019, GBD 2021, WHO or Segi
      - name: ages
        description: All ages, or the range of a truncated rate, such as 40+
      - name: year
        description: The calendar year, or the middle year of a period
      - name: value
        description: The rate per 100,000 people of those ages
      - name: standard_share
        description: The share of the standard population in those ages; 1 for all ages
      - name: panel_id
        description: The panel of gbd_estimates that has the counts or the rates
      - name: is_default_standard
        description: Whether the standard is burden_standard, or else that of the GBD round
      - name: is_selected
        description: Whether the row is for the chosen years and ages
