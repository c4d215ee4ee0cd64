models:
  - name: forecast_standardised_rates
    description: One row per series of projected counts, standard population and future year.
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
        description: The ages that the rate covers, such as All ages or 40+
      - name: standard
        description: The standard population
      - name: year
        description: The forecast year
      - name: value
        description: The standardised rate, per 100,000
      - name: lower
        description: The lower end of its 95% interval
      - name: upper
        description: The upper end of its 95% interval
      - name: is_validation
        description: Whether --through held out later years of the panel
      - name: is_current
        description: Whether the run's inputs are unchanged
