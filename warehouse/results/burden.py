"""Result tables of the burden analyses. In the views, a run supersedes only the series that it covers."""

from typing import ClassVar

from warehouse.results.tables import Result, declare_column

SUBJECT_COLUMNS = ("round", "measure", "metric", "cause", "risk", "location", "location_id")
# The descriptions of the views in forecast_views.sql that have no table of the same name.
FORECAST_VIEWS = {
    "forecast_runs": "One row per run and panel, with its model, origin and horizon. The lowest precedence is shown.",
    "forecast_variants": "One row per series, model, origin, horizon and future year, from the newest such run.",
    "forecast_variant_scores": "The rows of forecast_scores for each run and panel in forecast_variants.",
}


class SubjectResult(Result):
    round: str = declare_column("The GBD round")
    measure: str = declare_column("Such as Deaths or Incidence")
    metric: str = declare_column("Number, Rate or Percent")
    cause: str | None = declare_column("The cause")
    risk: str | None = declare_column("The risk factor, if any")
    location: str = declare_column("The location")
    location_id: str | None = declare_column("GBD's id for the location")


class PanelResult(SubjectResult):
    has_generated_view: ClassVar[bool] = False

    model: str = declare_column("ensemble, psoa-lstm, or a method that they are compared with")
    panel: str = declare_column("panel_id of marts.gbd_estimates, followed by the age if that was forecast on its own")


class SeriesResult(PanelResult):
    sex: str = declare_column("Male, Female or Both")
    age: str = declare_column("The age group")
    age_start: float | None = declare_column("The lower bound of the age group, inclusive")
    age_end: float | None = declare_column("The upper bound of the age group, exclusive")
    origin: int = declare_column("The last year of data that the forecast used")
    year: int = declare_column("The forecast year")
    value: float = declare_column("The forecast")
    lower: float = declare_column("The lower end of its 95% interval")
    upper: float = declare_column("The upper end of its 95% interval")


class Forecast(SeriesResult, table=True):
    """One row per series and future year. Totals are in forecast_totals."""

    __tablename__ = "forecasts"

    is_validation: bool = declare_column("Whether --through held out later years of the panel")
    population: float | None = declare_column("The loaded or projected population of the age band, where it is known")


class ForecastBaseline(SeriesResult, table=True):
    """One row per series, compared method and held-out year. Only the ensemble has an interval."""

    __tablename__ = "forecast_baselines"
    has_generated_view: ClassVar[bool] = True
    newest_by: ClassVar[tuple[str, ...]] = ("panel",)

    observed: float = declare_column("The loaded estimate for that year")


class ForecastTotalBound(Result, table=True):
    """One row per panel, derived series and future year: the 95% interval from joint draws, for forecast_totals."""

    __tablename__ = "forecast_total_bounds"
    newest_by: ClassVar[tuple[str, ...]] = ("panel",)

    panel: str = declare_column("The panel, as in forecasts")
    sex: str = declare_column("Male, Female or Both")
    age: str | None = declare_column("The age group, or null for a total over ages")
    standard: str | None = declare_column("The standard population of a standardised rate; otherwise null")
    year: int = declare_column("The forecast year")
    lower_ratio: float | None = declare_column("The lower bound divided by the total")
    upper_ratio: float | None = declare_column("The upper bound divided by the total")


class Backtest(SeriesResult, table=True):
    """One row per series, earlier origin and year since: what the method would have forecast then."""

    __tablename__ = "backtests"

    observed: float = declare_column("The loaded estimate for that year")


class ForecastScore(PanelResult, table=True):
    """One row per panel, method and split."""

    __tablename__ = "forecast_scores"

    split: str = declare_column("backtest for all earlier origins, or test for years that no fit or search used")
    from_year: int = declare_column("The first year scored")
    to_year: int = declare_column("The last year scored")
    mse: float = declare_column("Mean squared error")
    r2: float | None = declare_column("The proportion of the variance over all series and years that is explained")
    mae: float = declare_column("Mean absolute error")
    nrmse: float | None = declare_column("Root mean squared error over the range of the observed values")
    mape: float | None = declare_column("Mean absolute percentage error, over the values that are not zero")
    coverage: float | None = declare_column("The proportion of observed values inside the 95% intervals")


class ForecastMember(PanelResult, table=True):
    """One row per panel, sex and member of the ensemble."""

    __tablename__ = "forecast_members"

    sex: str = declare_column("Male, Female or Both")
    member: str = declare_column(
        "age_period_cohort, pooled_regression, damped_trend, attention_lstm, cohort_levels or period_levels"
    )
    weight: float = declare_column("The weight of the member in the last year of the forecast")


class AttentionWeight(PanelResult, table=True):
    """One row per panel and year of the LSTM's last window; in the ensemble, the mean over the panel's series."""

    __tablename__ = "attention_weights"

    year: int = declare_column("A year of the input window")
    weight: float = declare_column("The attention weight of that year")


class ForecastTuning(PanelResult, table=True):
    """One row per panel under the paper's recipe: the tuned hyperparameters."""

    __tablename__ = "forecast_tuning"

    hidden: int = declare_column("Hidden units")
    dropout: float = declare_column("The dropout rate")
    learning_rate: float = declare_column("Adam's learning rate")
    batch_size: int = declare_column("Windows in a mini-batch")
    epochs: int = declare_column("Epochs of the final training")
    costs: list[float] = declare_column("The best validation loss after each generation", "DOUBLE[]")
