models:
  - name: forecast_scenarios
    description: One row per series of projected counts, scenario and future year, on the population of the forecast.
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
      - name: scenario
        description: forecast, constant rates, rates up 1% a year or rates down 1% a year
      - name: origin
        description: The last year of data that the forecast used, whose rates the scenarios start from
      - name: year
        description: The forecast year
      - name: value
        description: The count
      - name: is_validation
        description: Whether --through held out later years of the panel
      - name: is_current
        description: Whether the run's inputs are unchanged
      - name: lower
        description: The lower end of the forecast's 95% interval; null for the other scenarios
      - name: upper
        description: The upper end of the forecast's 95% interval
