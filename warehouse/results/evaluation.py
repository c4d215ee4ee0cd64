"""Result tables of associations, and of the evaluation of risk models on the matched cohort."""

from typing import ClassVar

from warehouse.results.risk import CohortResult, ModelResult
from warehouse.results.tables import declare_column

CROSS_VALIDATION_SPLIT = "cross_validation"
EVER_AGAINST_NEVER = "ever against never"  # the `comparison` of a code or a code list
SPLIT_DESCRIPTION = "The rows that were scored: test, cross_validation, or all for an imported model"


class Association(CohortResult, table=True):
    """Two rows per exposure, with its crude and its adjusted odds ratio in all matched sets."""

    __tablename__ = "associations"
    newest_by: ClassVar[tuple[str, ...]] = ("exposure",)

    exposure: str = declare_column("The feature's name, such as drug:N05 or covariate:smoking=current")
    title: str | None = declare_column("The feature in words")
    comparison: str = declare_column("What the odds ratio compares, such as 'ever against never' or 'per 5'")
    adjusted: bool = declare_column("False for the model of the exposure alone, which allows only for the matching")
    adjusted_for: list[str] = declare_column("The model's other features, and observed_years", "VARCHAR[]")
    odds_ratio: float | None = declare_column("From conditional logistic regression; null if the data do not bound it")
    lower: float | None = declare_column("The lower end of its 95% interval, which allows for people in several sets")
    upper: float | None = declare_column("The upper end of its 95% interval")
    p_value: float | None = declare_column("Of the two-sided Wald test of an odds ratio of 1")
    cases: int = declare_column("The cases in the model")
    controls: int = declare_column("The controls in the model, counted once per set")
    exposed_cases: int | None = declare_column("The cases with the exposure; null if it is numeric")
    exposed_controls: int | None = declare_column("The controls with the exposure; null if it is numeric")


class MetricResult(ModelResult):
    metric: str = declare_column("The measure")
    value: float | None = declare_column("Its value; null if the data cannot support it")
    lower: float | None = declare_column("The lower end of its 95% interval")
    upper: float | None = declare_column("The upper end of its 95% interval")


class SubgroupMetric(MetricResult, table=True):
    """One row per model, split, subgroup of the matched sets and metric."""

    __tablename__ = "subgroup_metrics"

    split: str = declare_column(SPLIT_DESCRIPTION)
    dimension: str = declare_column("all, sex, age or period. A set is in the subgroup of its case")
    subgroup: str = declare_column("All, the sex, the band of age on the index date, or the years of the index date")
    position: int = declare_column("The order of the subgroups")
    cases: int = declare_column("The cases in the subgroup")
    controls: int = declare_column("The controls in the subgroup, counted once per set")
    reason: str | None = declare_column("Why the value is null")


class ModelDifference(MetricResult, table=True):
    """One row per ordered pair of models, split and metric: that of `model` minus that of `reference_model`."""

    __tablename__ = "model_differences"
    newest_by: ClassVar[tuple[str, ...]] = ("model", "reference_model")

    reference_model: str = declare_column("The model whose metric is subtracted")
    split: str = declare_column(SPLIT_DESCRIPTION)
    model_run_id: str = declare_column("The run of the model")
    reference_run_id: str = declare_column("The run of the reference model")


class ScoreCalibrationPoint(ModelResult, table=True):
    """One row per model, split and point of the smooth calibration curve of its scores."""

    __tablename__ = "score_calibration"

    split: str = declare_column(SPLIT_DESCRIPTION)
    predicted: float = declare_column("The score")
    observed: float = declare_column("The smoothed share of cases among the members with that score")
    lower: float = declare_column("The lower end of its pointwise 95% interval")
    upper: float = declare_column("The upper end of its pointwise 95% interval")


class CrossValidatedMetric(MetricResult, table=True):
    """One row per model and metric of the pooled out-of-fold scores."""

    __tablename__ = "cross_validated_metrics"

    folds: int = declare_column("The number of folds")


class CrossValidatedScore(ModelResult, table=True):
    """One row per model and member outside the test split, with the score from a fit without the member's fold."""

    __tablename__ = "cross_validated_scores"

    set_id: str = declare_column("The matched set")
    person_id: str = declare_column("The member")
    fold: int = declare_column("The fold, from 1")
    is_case: bool = declare_column("Whether the member is the set's case")
    score: float = declare_column("The probability of being the case, in a sample matched like this one")
