"""The methods of `Study` that forecast disease burden."""

from collections.abc import Sequence

from analytics.api.base import StudyBase
from analytics.burden.filters import SeriesFilters
from analytics.burden.options import ForecastOptions, parse_years
from analytics.options import DeviceName, RecipeName
from analytics.summary import Summary


class ForecastingMethods(StudyBase):
    def train_forecast(
        self,
        *,
        measure: str | Sequence[str] | None = None,
        metric: str | Sequence[str] | None = None,
        cause: str | Sequence[str] | None = None,
        risk: str | Sequence[str] | None = None,
        location: str | int | Sequence[str | int] | None = None,
        round: str | int | Sequence[str | int] | None = None,
        age: str | Sequence[str] | None = None,
        min_age: int | None = None,
        through: int | None = None,
        exclude_year: int | Sequence[int] | None = None,
        horizon: int = 5,
        compare: bool = False,
        recipe: RecipeName = "default",
        seed: int | None = None,
        device: DeviceName = "auto",
    ) -> Summary:
        """Forecast each series by sex and age, with 95% intervals and backtests.

        The results are in the views `forecasts`, `forecast_totals`, `backtests` and `forecast_scores`.

        Parameters
        ----------
        measure
            One or more measures, such as Deaths. By default, all.
        metric
            One or more metrics, such as Rate. By default, all.
        cause
            One or more causes. By default, all.
        risk
            One or more risk factors. By default, all.
        location
            One or more locations, by name or GBD id. By default, all.
        round
            One or more GBD rounds. By default, all.
        age
            One or more age groups to forecast separately, such as Age-standardized. By default, the age bands.
        min_age
            Exclude the age bands that start below this age.
        through
            Forecast as if the data ended in this year, and score the forecast on later years.
        exclude_year
            One or more years to leave out of the fit and the scores, such as a year of incomplete registration.
        horizon
            The number of years to forecast.
        compare
            Also score nordpred and the paper's baselines and ablation on held-out years.
        recipe
            default, or paper for the published method and settings.
        seed
            The random seed. By default, the study's.
        device
            The device for the LSTM; auto uses a GPU if there is one.

        Returns
        -------
        Summary
            Its `table` has the mean errors and the coverage of the intervals.

        Examples
        --------
        >>> study.train_forecast(measure="Incidence", metric="Rate", min_age=40)
        """
        from analytics.burden.forecasting import train_forecast

        options = ForecastOptions(
            filters=SeriesFilters.from_names(
                round=round, measure=measure, metric=metric, cause=cause, risk=risk, location=location, age=age
            ),
            min_age=min_age,
            through=through,
            exclude_year=parse_years(exclude_year),
            horizon=horizon,
            compare=compare,
            recipe=recipe,
            seed=seed,
            device=device,
        )
        return train_forecast(self.directory, options)
