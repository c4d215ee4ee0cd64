models:
  - name: forecast_decomposition
    description: One row per series of projected counts and future year. The change since the origin, in three parts.
    columns:
      - name: run_id
        description: The run that made the forecasts
      - name: model
        description: The model that made them
      - name: round
        description: The GBD round, such as 2021, or `unknown`
      - name: measure
        description: Such as Deaths or Incidence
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
        description: The ages that are summed, such as All ages or 40+
      - name: from_year
        description: The origin of the forecast
      - name: to_year
        description: The forecast year
      - name: from_count
        description: The loaded count at the origin
      - name: to_count
        description: The forecast count
      - name: growth
        description: The part of the change that is due to the size of the population
      - name: ageing
        description: The part that is due to its age structure
      - name: rates
        description: The part that is due to age-specific rates
      - name: change
        description: The sum of the three parts
      - name: is_validation
        description: Whether --through held out later years of the panel
      - name: is_current
        description: Whether the run's inputs are unchanged
