"""The methods of `Study` that estimate associations."""

from collections.abc import Sequence

from analytics.api.base import StudyBase
from analytics.options import normalize_names
from analytics.risk.estimation_options import EstimationOptions
from analytics.summary import Summary


class RiskEstimationMethods(StudyBase):
    def estimate(
        self,
        exposure: str,
        *,
        adjust: str | Sequence[str] = (),
        increment: float | None = None,
        linear: bool = False,
        cohort: str = "main",
    ) -> Summary:
        """Estimate the crude and the adjusted odds ratio of one exposure.

        It fits conditional logistic regressions to the matched sets of all splits. The intervals allow for people
        who are in several sets. The results are in the view `associations`.

        Parameters
        ----------
        exposure
            A feature, such as drug:N05, measurement:bmi or covariate:smoking=current. The name of a covariate
            compares each of its levels with the most frequent one.
        adjust
            One or more features or covariates to adjust for, beside the matching and the years observed.
        increment
            For a numeric exposure, the increase that the odds ratio is for. By default, 1.
        linear
            Adjust for each numeric feature with a straight line instead of a restricted cubic spline.
        cohort
            The name of the cohort: main, or one in the setting `cohorts`.

        Returns
        -------
        Summary
            Its `table` has the odds ratios, with 95% intervals.

        Examples
        --------
        >>> study.estimate("drug:N05", adjust=["smoking", "care:visits"])
        """
        from analytics.risk.estimation import run_estimation

        options = EstimationOptions(
            exposure=exposure, adjust=normalize_names(adjust), increment=increment, linear=linear, cohort=cohort
        )
        return run_estimation(self.directory, options)
