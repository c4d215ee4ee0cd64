models:
  - name: forecast_totals
    description: One row per derived series and future year. Counts over ages, both sexes together, and standardised rates.
    columns:
      - name: run_id
        description: The run that made the forecasts
      - name: model
        description: ensemble or psoa-lstm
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
        description: An age band, a summed range such as 40+, or such as Age-standardized (40+)
      - name: standard
        description: The standard population of a standardised rate; otherwise null
      - name: year
        description: The calendar year
      - name: value
        description: The forecast
      - name: lower
        description: The lower end of its 95% interval, from joint draws of the bands
      - name: upper
        description: The upper end of its 95% interval
      - name: is_validation
        description: Whether --through held out later years of the panel
      - name: is_current
        description: Whether the run's inputs are unchanged
  - name: forecast_variant_totals
    description: The totals of each run and panel in forecast_variants. The other columns are those of forecast_totals.
    columns:
      - name: panel
        description: The panel, as in forecasts
      - name: origin
        description: The last year of data that the forecast used
      - name: horizon
        description: The number of years forecast
