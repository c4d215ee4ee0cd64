models:
  - name: gbd_eapc
    description: One row per loaded or derived series within the chosen years and ages that has three or more years, all above zero.
    config:
      meta:
        grain: [round, measure, metric, cause, risk, location, location_id, sex, age, standard]
    columns:
      - name: round
        description: The GBD round, such as 2021, or `unknown`
      - name: measure
        description: Such as Deaths, Incidence, Prevalence, DALYs or Population
      - name: metric
        description: Number, Rate (per 100,000) or Percent (a fraction)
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
      - name: age
        description: The age group, or such as Age-standardized (40+) for a rate that Epimart standardised
      - name: standard
        description: The standard population, or null for a series as it was loaded
      - name: from_year
        description: The first year
      - name: to_year
        description: The last year
      - name: years
        description: The number of years with an estimate
      - name: eapc
        description: The estimated annual percentage change
      - name: lower
        description: The lower bound of its 95% confidence interval
      - name: upper
        description: The upper bound of that interval
