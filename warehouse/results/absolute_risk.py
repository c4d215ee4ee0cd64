"""Result tables of absolute risks and their validation."""

from datetime import date
from typing import ClassVar

from warehouse.results.risk import FEATURE_BACKFILL, FEATURE_DESCRIPTION, ICD9_DESCRIPTION, CohortResult, ModelResult
from warehouse.results.tables import declare_column


class NamedResult(CohortResult):
    model: str = declare_column("The model. An imported one with this study's rates has the suffix -recalibrated")


class PredictionResult(NamedResult):
    as_of: date = declare_column("The day that the risk runs from")
    years: float = declare_column("The horizon")


class AbsoluteRisk(PredictionResult, table=True):
    """One row per person who is eligible on the day and has had no outcome."""

    __tablename__ = "absolute_risks"

    person_id: str = declare_column("The person")
    split: str = declare_column("train, validation or test")
    risk: float = declare_column("The probability of the outcome within the horizon")


class RiskDriver(PredictionResult, table=True):
    """One row per person and feature, for the three features that raise the person's risk most."""

    __tablename__ = "risk_drivers"
    backfill_expressions: ClassVar[dict[str, str]] = FEATURE_BACKFILL

    person_id: str = declare_column("The person")
    rank: int = declare_column("1 for the feature that raises it most")
    feature: str = declare_column(FEATURE_DESCRIPTION)
    icd9: str | None = declare_column(ICD9_DESCRIPTION)
    title: str | None = declare_column("Its title")
    added_risk: float = declare_column("The risk, minus what it would be without the feature, or at its mean value")


class RiskCalibration(PredictionResult, table=True):
    """One row per model and decile of risk among the validated people."""

    __tablename__ = "risk_calibration"

    tenth: int = declare_column("The decile; 1 has the lowest risks")
    persons: int = declare_column("The people in it")
    outcomes: int = declare_column("Those seen to have the outcome within the horizon")
    expected: float = declare_column("Their mean risk")
    observed: float = declare_column("Their cumulative incidence, allowing for censoring and death")
    observed_over_expected: float = declare_column("The ratio of the two")
    lower: float | None = declare_column("The lower end of its 95% interval")
    upper: float | None = declare_column("The upper end of its 95% interval")


class RiskCalibrationPoint(PredictionResult, table=True):
    """One row per model and point of its smooth calibration curve."""

    __tablename__ = "risk_calibration_curve"

    predicted: float = declare_column("A predicted risk")
    observed: float = declare_column("The cumulative incidence among people with that risk")
    lower: float = declare_column("The lower end of its 95% interval")
    upper: float = declare_column("The upper end of its 95% interval")


class ValidationResult(PredictionResult):
    metric: str = declare_column("observed_over_expected, calibration_slope, auroc, auroc_age_sex or brier")
    value: float | None = declare_column("Its value")
    lower: float | None = declare_column("The lower end of its 95% interval")
    upper: float | None = declare_column("The upper end of its 95% interval")
    reason: str | None = declare_column("Why the value is null")
    split: str | None = declare_column("The people validated: test, or all for an imported model as published")
    persons: int | None = declare_column("Their number")
    outcomes: int | None = declare_column("Those seen to have the outcome within the horizon")


class RiskValidation(ValidationResult, table=True):
    """One row per model and measure of absolute risk. An imported model is validated as published and recalibrated."""

    __tablename__ = "risk_validation"

    is_recalibrated: bool | None = declare_column("Whether the baseline hazards are other than the model's own")


class SubgroupValidation(ValidationResult, table=True):
    """One row per model, sex, age band or period, and measure of absolute risk."""

    __tablename__ = "risk_validation_subgroups"

    characteristic: str = declare_column("sex, age or period")
    level: str = declare_column("F or M, a ten-year band of the age on the day, or the month of as_of")


class NetBenefit(PredictionResult, table=True):
    """One row per model and threshold: the result of screening the validated people with at least that risk."""

    __tablename__ = "net_benefit"

    threshold: float = declare_column("The risk from which people are screened")
    share_screened: float = declare_column("Their share of all")
    sensitivity: float = declare_column("Their share of the outcomes")
    net_benefit: float = declare_column(
        "Outcomes found per person, minus false positives weighted by the threshold's odds"
    )
    net_benefit_of_screening_all: float = declare_column("The same for screening everyone")
    net_benefit_of_age_and_sex: float = declare_column("The same for a model of age and sex alone")
    number_to_screen: float | None = declare_column("People screened per outcome among them")


class RiskCoefficient(NamedResult, table=True):
    """One row per term of the log relative risk. Trees have none, and a network has hidden layers beside them."""

    __tablename__ = "risk_coefficients"

    feature: str = declare_column(FEATURE_DESCRIPTION)
    title: str | None = declare_column("Its title")
    term: str = declare_column("The function of the feature that the coefficient multiplies")
    coefficient: float = declare_column("The change in the log relative risk per unit of the term")
    persons: int | None = declare_column("The training people who have the feature; null for an imported model")


class BaselineHazard(NamedResult, table=True):
    """One row per model, sex and age: the rates where every term of hazard_coefficients is 0."""

    __tablename__ = "baseline_hazards"

    sex: str = declare_column("F or M")
    age: int = declare_column("The exact age. Between ages, interpolate the logarithm of a rate")
    outcome_rate: float = declare_column("Outcomes per person-year")
    death_rate: float = declare_column("Deaths before the outcome per person-year")


class HazardCoefficient(NamedResult, table=True):
    """One row per model and term that multiplies the baseline hazards, by exp(coefficient x term)."""

    __tablename__ = "hazard_coefficients"

    position: int = declare_column("The order of the terms, from 1")
    term: str = declare_column(
        "A formula in the log relative risk r, years observed y, years ahead t, the age then a, and male (0 or 1)"
    )
    outcome_coefficient: float = declare_column("For the rate of the outcome")
    death_coefficient: float = declare_column("For the rate of death")


class UnavailableFeature(ModelResult, table=True):
    """One row per imported model and feature of it that this study's data cannot give, so that nobody has it."""

    __tablename__ = "unavailable_features"

    feature: str = declare_column(FEATURE_DESCRIPTION)
    reason: str = declare_column("Why")
