"""The methods of `Study` that predict absolute risks and share models."""

from datetime import date
from pathlib import Path

from analytics.api.base import StudyBase
from analytics.options import parse_date
from analytics.risk.prediction_options import (
    BaselineName,
    ModelExportOptions,
    ModelImportOptions,
    RiskPredictionOptions,
)
from analytics.summary import Summary


class RiskPredictionMethods(StudyBase):
    def predict_risk(
        self,
        as_of: date | str,
        years: float,
        *,
        model: str | None = None,
        baseline: BaselineName = "study",
        cause: str | None = None,
        location: str | None = None,
        round: str | None = None,
        cohort: str = "main",
        fit_through: date | str | None = None,
    ) -> Summary:
        """Estimate each eligible person's probability of the outcome within a horizon.

        The results are in the views `absolute_risks`, `risk_drivers` and `risk_validation`.

        Parameters
        ----------
        as_of
            The date from which the risk is counted.
        years
            The horizon in years.
        model
            The name of a trained or imported risk model. By default, the cohort's newest. Add -recalibrated to an
            imported model's name to use this study's own rates.
        baseline
            The source of the baseline incidence: the claims of the model's study, or a forecast of GBD estimates.
        cause
            The GBD cause, for the forecast baseline. By default, that of a named outcome.
        location
            The GBD location, for the forecast baseline.
        round
            The GBD round, for the forecast baseline.
        cohort
            The name of the cohort: main, or one in the setting `cohorts`.
        fit_through
            Use no data after this date, for temporal validation. It builds a cohort that ends on the date.

        Returns
        -------
        Summary
            Its `table` has the validation of the risks: on the test split, or on everyone for an imported model.

        Examples
        --------
        >>> study.predict_risk("2005-01-01", 5)
        """
        from analytics.risk.predicting import predict_risk

        options = RiskPredictionOptions(
            as_of=parse_date(as_of, "--as-of"),
            years=years,
            model=model,
            baseline=baseline,
            cause=cause,
            location=location,
            round=round,
            cohort=cohort,
            fit_through=parse_date(fit_through, "--fit-through"),
        )
        return predict_risk(self.directory, options)

    def export_model(
        self, model: str, directory: str | Path, *, cohort: str = "main", small_counts: bool = False
    ) -> Summary:
        """Write an image model, or a risk model with its baseline hazards and design, with no person-level data.

        Parameters
        ----------
        model
            The name of the model, such as risk-dnn or image-vit, or an image model's data set. Its newest run is
            exported.
        directory
            A new or empty directory.
        cohort
            The name of the cohort that the model was trained on.
        small_counts
            Export the model even if 10 or fewer training people have one of its features.

        Returns
        -------
        Summary
            The directory written.

        Examples
        --------
        >>> study.export_model("risk-logistic", "lung-model")
        """
        from analytics.imaging.sharing import export_image_model, is_image_model_name

        if is_image_model_name(self.directory, model):
            return export_image_model(self.directory, model, Path(directory))
        from analytics.risk.sharing import export_model

        options = ModelExportOptions(cohort=cohort, small_counts=small_counts)
        return export_model(self.directory, model, Path(directory), options)

    def import_model(self, directory: str | Path, name: str | None = None, *, cohort: str = "main") -> Summary:
        """Add an exported model to this study, for external validation. A risk model scores any matched sets.

        Parameters
        ----------
        directory
            The directory of an exported model.
        name
            The name of the model in this study. By default, its own name with the prefix external-.
        cohort
            The name of the cohort: main, or one in the setting `cohorts`.

        Returns
        -------
        Summary
            Its `table` has the metrics on the whole cohort, with 95% intervals.

        Examples
        --------
        >>> study.import_model("lung-model")
        """
        from analytics.imaging.sharing import has_image_model, import_image_model

        if has_image_model(Path(directory)):
            return import_image_model(self.directory, Path(directory), name)
        from analytics.risk.sharing import import_model

        return import_model(self.directory, Path(directory), ModelImportOptions(name=name, cohort=cohort))
