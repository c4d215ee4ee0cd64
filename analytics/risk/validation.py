"""Validation of absolute risks on people who influenced neither the relative risks nor the baseline hazards."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from datetime import date
from typing import Any

import numpy as np
import polars as pl

from analytics.risk.follow_up import ValidationPeriod
from analytics.risk.hazards import NamedHazards
from models.risk.absolute_risk import FollowUp, HazardModels, Population
from models.risk.risk_validation import (
    HORIZON_TOLERANCE_YEARS,
    METRICS,
    compute_decile_calibration,
    compute_decision_curve,
    compute_weighted_outcomes,
    estimate_metrics,
    explain_insufficient_follow_up,
)
from models.risk.smooth_calibration import fit_calibration_curve
from warehouse.results.absolute_risk import (
    NetBenefit,
    RiskCalibration,
    RiskCalibrationPoint,
    RiskValidation,
    SubgroupValidation,
)
from warehouse.run_writer import RunWriter

type Row = dict[str, Any]

# Every prediction writes these, so that their views never show the rows of an earlier one.
DETAIL_TABLES = (RiskCalibration, RiskCalibrationPoint, NetBenefit, SubgroupValidation)
AGE_BAND_YEARS = 10
UNDEFINED_REASON = "The risks do not vary, or they separate the outcomes completely."
EMPTY_TEST_SPLIT_REASON = "Nobody in the test split is eligible on that day. Check that test_fraction is above 0."
THRESHOLD_COUNT = 40
MAX_THRESHOLD_QUANTILE = 0.99
MAX_THRESHOLD = 0.99  # the odds of a threshold must be finite


@dataclass(frozen=True)
class ValidationSample:
    """One model's risks for the people who validate it, and their follow-up from the start of `period`."""

    period: ValidationPeriod
    population: Population
    follow_up: FollowUp
    risk: np.ndarray
    age_sex_risk: np.ndarray

    @classmethod
    def from_hazards(
        cls, hazards: HazardModels, period: ValidationPeriod, population: Population, follow_up: FollowUp
    ) -> ValidationSample:
        """Observed and expected risks both end with `period`."""
        zeros = np.zeros(len(population.age))
        age_sex_population = Population(population.age, population.is_male, zeros, zeros)
        risk = hazards.full.predict_risk(population, period.years)
        return cls(period, population, follow_up, risk, hazards.age_sex.predict_risk(age_sex_population, period.years))


def record_validation(
    run: RunWriter, variant: NamedHazards, samples: Sequence[ValidationSample], years: float
) -> list[Row]:
    """Write the validation tables from the first of `samples`, and return the rows of `risk_validation`.

    The others are of other periods, and only add subgroups.
    """
    sample = samples[0]
    if variant.split == "test" and not len(sample.risk):
        return record_missing_validation(run, [variant], sample.period.start_date, years, EMPTY_TEST_SPLIT_REASON)
    labels = _get_labels(variant, sample.period.start_date, years)
    metrics = [labels | row for row in _compute_metrics(sample)]
    if metrics[0]["outcomes"] and sample.follow_up.years.max() >= sample.period.years - HORIZON_TOLERANCE_YEARS:
        run.write(SubgroupValidation, [labels | row for row in _generate_subgroup_rows(samples)])
        deciles = compute_decile_calibration(sample.risk, sample.follow_up, sample.period.years)
        run.write(RiskCalibration, [labels | row for row in deciles])
    if not metrics[0]["reason"]:
        _record_curves(run, labels, sample)
    return _record_metrics(run, metrics)


def record_missing_validation(
    run: RunWriter, variants: Sequence[NamedHazards], as_of: date, years: float, reason: str
) -> list[Row]:
    """Write each metric as null with `reason`, and return the rows."""
    counts = {"persons": None, "outcomes": None}
    rows = [
        _get_labels(variant, as_of, years) | counts | row for variant in variants for row in _list_null_metrics(reason)
    ]
    return _record_metrics(run, rows)


def summarize_validation(metrics: Sequence[Row]) -> tuple[str, pl.DataFrame | None]:
    """Return the sentence that introduces the metrics that have values, and their table."""
    if not (rows := [row for row in metrics if not row["reason"]]):
        return "", None
    table = pl.DataFrame(rows)
    start_date = rows[0]["as_of"]
    if len({row["model"] for row in metrics}) > 1:
        return f" From {start_date}:", table.select("model", "split", "metric", "value", "lower", "upper")
    people = "all" if rows[0]["split"] == "all" else "test"
    return f" On {people} people from {start_date}:", table.select("metric", "value", "lower", "upper")


def _get_labels(variant: NamedHazards, as_of: date, years: float) -> Row:
    labels = {"model": variant.name, "is_recalibrated": variant.is_recalibrated, "split": variant.split}
    return labels | {"as_of": as_of, "years": float(years)}


def _record_metrics(run: RunWriter, rows: list[Row]) -> list[Row]:
    for table in DETAIL_TABLES:
        run.write(table, [])
    run.write(RiskValidation, rows)
    for row in rows:
        if row["reason"] not in (None, UNDEFINED_REASON):
            people = "test people" if row["split"] == "test" else "this study's people"
            run.add_warnings(f"The risks by {row['model']} are not validated on {people}. {row['reason']}")
        elif row["reason"]:
            run.add_warnings(f"{row['model']} has no {row['metric']}. {row['reason']}")
    return rows


def _record_curves(run: RunWriter, labels: Row, sample: ValidationSample) -> None:
    """Write the smooth calibration curve and the decision curves."""
    outcomes = compute_weighted_outcomes(sample.follow_up, sample.period.years)
    if curve := fit_calibration_curve(*outcomes.select_uncensored(sample.risk)):
        run.write(RiskCalibrationPoint, [labels | point for point in pl.DataFrame(asdict(curve)).to_dicts()])
    thresholds = _choose_thresholds(sample.risk)
    curves = zip(
        compute_decision_curve(sample.risk, outcomes, thresholds),
        compute_decision_curve(sample.age_sex_risk, outcomes, thresholds),
        strict=True,
    )
    run.write(
        NetBenefit,
        [labels | row | {"net_benefit_of_age_and_sex": age_sex_row["net_benefit"]} for row, age_sex_row in curves],
    )


def _compute_metrics(sample: ValidationSample, rows: np.ndarray | slice = slice(None)) -> list[Row]:
    follow_up = sample.follow_up[rows]
    years = sample.period.years
    outcome_count = int((follow_up.has_outcome & (follow_up.years <= years)).sum())
    counts = {"persons": len(follow_up.years), "outcomes": outcome_count}
    if reason := explain_insufficient_follow_up(follow_up, years):
        return [counts | row for row in _list_null_metrics(reason)]
    outcomes = compute_weighted_outcomes(follow_up, years)
    return [
        counts | asdict(estimate) | {"reason": UNDEFINED_REASON if np.isnan(estimate.value) else None}
        for estimate in estimate_metrics(sample.risk[rows], sample.age_sex_risk[rows], outcomes)
    ]


def _list_null_metrics(reason: str) -> list[Row]:
    return [{"metric": name, "value": np.nan, "lower": np.nan, "upper": np.nan, "reason": reason} for name in METRICS]


def _generate_subgroup_rows(samples: Sequence[ValidationSample]) -> Iterator[Row]:
    """Yield the metrics of each sex and age band in the first of `samples`, and of each sample as a whole."""
    population = samples[0].population
    band_starts = (population.age // AGE_BAND_YEARS * AGE_BAND_YEARS).astype(int)
    subgroups = [("sex", "M" if sex else "F", population.is_male == sex) for sex in np.unique(population.is_male)]
    for start in np.unique(band_starts):
        subgroups.append(("age", f"{start}-{start + AGE_BAND_YEARS - 1}", band_starts == start))
    for characteristic, level, mask in subgroups:
        for row in _compute_metrics(samples[0], mask):
            yield row | {"characteristic": characteristic, "level": level}
    for sample in samples:
        start_date = sample.period.start_date
        for row in _compute_metrics(sample):
            yield row | {"characteristic": "period", "level": f"{start_date:%Y-%m}", "as_of": start_date}


def _choose_thresholds(risk: np.ndarray) -> np.ndarray:
    """Return evenly spaced thresholds above zero, rounded to two significant digits."""
    grid = np.linspace(0, np.quantile(risk, MAX_THRESHOLD_QUANTILE), THRESHOLD_COUNT + 1)[1:]
    return np.unique([float(f"{threshold:.2g}") for threshold in grid]).clip(max=MAX_THRESHOLD)
