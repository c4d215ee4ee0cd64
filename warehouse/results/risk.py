"""Result tables of the risk workflows."""

from typing import ClassVar

from warehouse.results.tables import Result, declare_column

FEATURE_DESCRIPTION = "The feature's name, such as icd9:496 or measurement:bmi"
ICD9_DESCRIPTION = "The ICD-9 category or code, if the feature is one"
# In format 1, every feature was an ICD-9 category.
FEATURE_BACKFILL = {"feature": "'icd9:' || icd9"}


class CohortResult(Result):
    has_cohort: ClassVar[bool] = True
    newest_by: ClassVar[tuple[str, ...]] = ()


class Factor(CohortResult, table=True):
    """One row per candidate feature. Odds ratios are from the validation and test sets."""

    __tablename__ = "factors"
    backfill_expressions: ClassVar[dict[str, str]] = FEATURE_BACKFILL

    feature: str = declare_column(FEATURE_DESCRIPTION)
    icd9: str | None = declare_column(ICD9_DESCRIPTION)
    title: str | None = declare_column("Its title, with the increment or the reference level of its odds ratio")
    chi2_p: float = declare_column("The chi-square test's p value, on the training split")
    superseded_by: str | None = declare_column("The feature of the same events that entered the LASSO instead")
    lasso_coefficient: float | None = declare_column("At the best penalty; null if screened out or superseded")
    after_aic: bool = declare_column("Whether stepwise AIC kept it")
    kept: bool = declare_column("Whether --keep forced it in")
    selected: bool = declare_column("Whether it is reported as a factor. The paper's models use these alone")
    adjusted_p: float | None = declare_column(
        "For a factor of the default recipe, the likelihood-ratio test's p value given the other factors"
    )
    stability: float | None = declare_column(
        "Under the default recipe, the share of subsamples that select it; null if kept, or dropped before the AIC step"
    )
    increment: float | None = declare_column("For a numeric feature, the increase that its odds ratios are for")
    odds_ratio: float | None = declare_column("Adjusted for the matching and the years observed; null if unbounded")
    lower: float | None = declare_column("The lower end of its 95% interval")
    upper: float | None = declare_column("The upper end of its 95% interval")
    adjusted_odds_ratio: float | None = declare_column("For a selected feature, adjusted for the others too")
    adjusted_lower: float | None = declare_column("The lower end of its 95% interval")
    adjusted_upper: float | None = declare_column("The upper end of its 95% interval")


class LassoStep(CohortResult, table=True):
    """One row per penalty and screened feature."""

    __tablename__ = "lasso_path"
    backfill_expressions: ClassVar[dict[str, str]] = FEATURE_BACKFILL

    penalty: float = declare_column("The penalty on standardised coefficients")
    deviance: float = declare_column("The cross-validated deviance at that penalty")
    is_best: bool = declare_column("Whether this penalty has the minimum deviance")
    feature: str = declare_column(FEATURE_DESCRIPTION)
    icd9: str | None = declare_column(ICD9_DESCRIPTION)
    coefficient: float = declare_column("Its coefficient")


class ModelResult(CohortResult):
    newest_by: ClassVar[tuple[str, ...]] = ("model",)

    model: str = declare_column("The model")


class RiskScore(ModelResult, table=True):
    """One row per model and cohort member. A score ranks people; it is not a probability of the outcome."""

    __tablename__ = "risk_scores"

    set_id: str = declare_column("The matched set")
    person_id: str = declare_column("The member")
    split: str = declare_column("train, validation or test")
    is_case: bool = declare_column("Whether the member is the set's case")
    score: float = declare_column("The probability of being the case, in a sample matched like this one")


class RocPoint(ModelResult, table=True):
    """One row per model, split and threshold."""

    __tablename__ = "roc_curves"

    split: str = declare_column("The rows that were scored")
    threshold: float = declare_column("Scores at or above this are classified as cases")
    sensitivity: float = declare_column("The share of cases classified as cases")
    specificity: float = declare_column("The share of controls classified as controls")


class RiskLoss(ModelResult, table=True):
    """One row per epoch of a risk network."""

    __tablename__ = "risk_losses"

    epoch: int = declare_column("The epoch, from 1")
    training_loss: float = declare_column("Cross-entropy on the training rows")
    held_out_loss: float | None = declare_column("Cross-entropy on the training sets held out for early stopping")


class DepthMetric(ModelResult, table=True):
    """One row per depth of the paper's network and metric, on the test split."""

    __tablename__ = "depth_metrics"

    layers: int = declare_column("Layers as the paper counts them, with the input and the output")
    metric: str = declare_column("The measure")
    value: float | None = declare_column("Its value")
    lower: float | None = declare_column("The lower end of its 95% interval")
    upper: float | None = declare_column("The upper end of its 95% interval")
