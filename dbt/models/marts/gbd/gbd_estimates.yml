models:
  - name: gbd_estimates
    description: One row per series and year, from every loaded file of counts, rates or populations.
    config:
      meta:
        grain: [panel_id, sex, age, year]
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
        description: Such as 40-44, 95+, <5, 7-27 days, All ages, Age-standardized or Unknown
      - name: age_start
        description: The youngest age in the group, in years
      - name: age_end
        description: The exclusive upper age bound, so 45 for 40-44; null if there is none
      - name: year
        description: The calendar year, or the middle year of a period
      - name: value
        description: The estimate
      - name: lower
        description: The lower bound of GBD's 95% uncertainty interval
      - name: upper
        description: The upper bound of that interval
      - name: is_band
        description: Whether the group is one of a set that does not overlap, and so may be summed over ages
      - name: panel_id
        description: A hash of the round, measure, metric, cause, risk and location
      - name: period_years
        description: 1, or the length of a period. A period has its total count, and person-years as its population
      - name: derivation
        description: "`loaded`, `omitted zero`, or `count / population` for a rate that follows from a registry's counts"
      - name: unit
        description: Such as `number`, `per 100,000`, or `on a scale of 0 to 100` for a summary exposure value
