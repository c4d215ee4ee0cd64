"""The methods of `Study` that analyse trends in disease burden."""

from collections.abc import Sequence

from analytics.api.base import StudyBase
from analytics.burden.filters import SeriesFilters
from analytics.burden.trend_options import AgePeriodCohortOptions, JoinpointOptions
from analytics.summary import Summary


class TrendMethods(StudyBase):
    def joinpoint(
        self,
        *,
        measure: str | Sequence[str] | None = None,
        metric: str | Sequence[str] | None = None,
        cause: str | Sequence[str] | None = None,
        risk: str | Sequence[str] | None = None,
        location: str | int | Sequence[str | int] | None = None,
        round: str | int | Sequence[str | int] | None = None,
        age: str | Sequence[str] | None = None,
        max_joins: int | None = None,
    ) -> Summary:
        """Find the joinpoints of each GBD trend, with its annual percentage changes.

        The results are in the view `joinpoints`.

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
            One or more age groups, such as Age-standardized. By default, all.
        max_joins
            The maximum number of joinpoints. By default from 0 to 7, depending on the length of the series.

        Returns
        -------
        Summary
            The numbers of joinpoints and series.

        Examples
        --------
        >>> study.joinpoint(measure="Incidence", metric="Rate")
        """
        from analytics.burden.joinpoints import fit_joinpoints

        filters = SeriesFilters.from_names(
            round=round, measure=measure, metric=metric, cause=cause, risk=risk, location=location, age=age
        )
        return fit_joinpoints(self.directory, JoinpointOptions(filters=filters, max_joins=max_joins))

    def age_period_cohort(
        self,
        *,
        measure: str | Sequence[str] | None = None,
        metric: str | Sequence[str] | None = None,
        cause: str | Sequence[str] | None = None,
        risk: str | Sequence[str] | None = None,
        location: str | int | Sequence[str | int] | None = None,
        round: str | int | Sequence[str | int] | None = None,
        age: str | Sequence[str] | None = None,
    ) -> Summary:
        """Separate the effects of age, period and birth cohort on each rate, as NCI's web tool does.

        The results are in the views `age_period_cohort` and `age_period_cohort_tests`.

        Parameters
        ----------
        measure
            One or more measures, such as Deaths. By default, all.
        metric
            Number to model the loaded counts, or Rate to derive them from the rates. By default, counts where loaded.
        cause
            One or more causes. By default, all.
        risk
            One or more risk factors. By default, all.
        location
            One or more locations, by name or GBD id. By default, all.
        round
            One or more GBD rounds. By default, all.
        age
            The age groups to model, such as 40-44. By default, all that have the same width.

        Returns
        -------
        Summary
            The number of series, and the ages and years that were used.

        Examples
        --------
        >>> study.age_period_cohort(measure="Deaths", location="China")
        """
        from analytics.burden.age_period_cohort import fit_age_period_cohort_models

        filters = SeriesFilters.from_names(
            round=round, measure=measure, metric=metric, cause=cause, risk=risk, location=location, age=age
        )
        return fit_age_period_cohort_models(self.directory, AgePeriodCohortOptions(filters=filters))
