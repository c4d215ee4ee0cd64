"""Calibration and discrimination of absolute risks, allowing for censoring and for death as a competing event.

Intervals come from each person's influence on the estimate, and treat the censoring weights as known.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from models.metrics import Estimate
from models.risk.absolute_risk import MIN_EVENT_COUNT, FollowUp
from models.risk.newton import Z_95
from models.risk.smooth_calibration import estimate_calibration_slope

METRICS = ("observed_over_expected", "calibration_slope", "auroc", "auroc_age_sex", "brier")
HORIZON_TOLERANCE_YEARS = 1 / 365  # follow-up is in whole days


@dataclass(frozen=True)
class WeightedOutcomes:
    """Outcomes within the horizon, with inverse probability of censoring weights. A censored person has weight 0."""

    has_outcome: np.ndarray
    weights: np.ndarray

    @property
    def incidence(self) -> float:
        """The Aalen-Johansen estimate of the cumulative incidence."""
        return float(np.mean(self.weights * self.has_outcome))

    def select_uncensored(self, risk: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """Return the outcome, risk, index and weight of each uncensored person, as `smooth_calibration` takes them."""
        rows = np.flatnonzero(self.weights)
        return self.has_outcome[rows], risk[rows], rows, self.weights[rows]


def compute_weighted_outcomes(follow_up: FollowUp, years: float) -> WeightedOutcomes:
    """Weight people by the inverse of their Kaplan-Meier probability of remaining uncensored, up to `years`."""
    times = follow_up.years
    years = min(years, times.max())
    is_censored = ~(follow_up.has_outcome | follow_up.has_died) & (times < years)
    unique_times, time_indices = np.unique(np.minimum(times, years), return_inverse=True)
    exit_counts = np.bincount(time_indices)
    censored_counts = np.bincount(time_indices, is_censored)
    # At a tied time, events precede censoring.
    at_risk_counts = exit_counts[::-1].cumsum()[::-1] - exit_counts + censored_counts
    uncensored_probability = np.r_[1, np.cumprod(1 - censored_counts / np.maximum(at_risk_counts, 1))]
    weights = ~is_censored / uncensored_probability[: len(unique_times)][time_indices]
    return WeightedOutcomes(follow_up.has_outcome & (times <= years), weights)


def estimate_observed_over_expected(risk: np.ndarray, outcomes: WeightedOutcomes) -> Estimate:
    ratio = outcomes.incidence / risk.mean()
    event_weights = outcomes.weights[outcomes.has_outcome]
    log_standard_error = np.sqrt((event_weights**2).sum()) / event_weights.sum() if len(event_weights) else np.nan
    error_factor = np.exp(Z_95 * log_standard_error)
    return Estimate("observed_over_expected", ratio, ratio / error_factor, ratio * error_factor)


def compute_decile_calibration(risk: np.ndarray, follow_up: FollowUp, years: float) -> list[dict[str, float]]:
    """Return the expected and observed risk in each decile of `risk`."""
    deciles = []
    for decile, rows in enumerate(np.array_split(np.argsort(risk, kind="stable"), min(10, len(risk))), 1):
        outcomes = compute_weighted_outcomes(follow_up[rows], years)
        ratio = estimate_observed_over_expected(risk[rows], outcomes)
        deciles.append(
            {
                "tenth": decile,
                "persons": len(rows),
                "outcomes": int(outcomes.has_outcome.sum()),
                "expected": risk[rows].mean(),
                "observed": outcomes.incidence,
                "observed_over_expected": ratio.value,
                "lower": ratio.lower,
                "upper": ratio.upper,
            }
        )
    return deciles


def explain_insufficient_follow_up(follow_up: FollowUp, years: float) -> str | None:
    """Return why `follow_up` cannot support a measure at the horizon `years`, or None if it can."""
    has_outcome = follow_up.has_outcome & (follow_up.years <= years)
    if has_outcome.sum() < MIN_EVENT_COUNT:
        return f"Fewer than {MIN_EVENT_COUNT} of these people had the outcome within the horizon."
    if (~has_outcome & (follow_up.years >= years - HORIZON_TOLERANCE_YEARS)).sum() < MIN_EVENT_COUNT:
        return f"Fewer than {MIN_EVENT_COUNT} of these people were followed to the end of the horizon."
    return None


def estimate_metrics(risk: np.ndarray, age_sex_risk: np.ndarray, outcomes: WeightedOutcomes) -> list[Estimate]:
    """Return each of `METRICS`. The slope is NaN if `risk` is constant."""
    return [
        estimate_observed_over_expected(risk, outcomes),
        estimate_calibration_slope(*outcomes.select_uncensored(risk)),
        estimate_time_dependent_auroc("auroc", risk, outcomes),
        estimate_time_dependent_auroc("auroc_age_sex", age_sex_risk, outcomes),
        estimate_brier_score(risk, outcomes),
    ]


def estimate_brier_score(risk: np.ndarray, outcomes: WeightedOutcomes) -> Estimate:
    losses = outcomes.weights * (outcomes.has_outcome - risk) ** 2
    score = losses.mean()
    error_factor = np.exp(Z_95 * losses.std() / np.sqrt(len(risk)) / score)
    return Estimate("brier", score, score / error_factor, score * error_factor)


def estimate_time_dependent_auroc(metric: str, risk: np.ndarray, outcomes: WeightedOutcomes) -> Estimate:
    """Compare those with the outcome by the horizon with all others, including those who died first.

    The interval is DeLong's, with weights, on the log odds scale.
    """
    _, ranks = np.unique(risk, return_inverse=True)
    case_weights, control_weights = (
        weights / weights.sum()
        for weights in (outcomes.weights * outcomes.has_outcome, outcomes.weights * ~outcomes.has_outcome)
    )

    def compute_fractions_below(weights: np.ndarray) -> np.ndarray:
        totals = np.bincount(ranks, weights)
        return (totals.cumsum() - totals / 2)[ranks]

    case_placements = compute_fractions_below(control_weights)
    control_placements = 1 - compute_fractions_below(case_weights)
    auroc = float(case_weights @ case_placements)
    influence = case_weights * (case_placements - auroc) + control_weights * (control_placements - auroc)
    if np.isclose(auroc, round(auroc)):  # complete separation leaves no variance to estimate
        return Estimate(metric, auroc, np.nan, np.nan)
    margin = Z_95 * np.linalg.norm(influence) / (auroc * (1 - auroc))
    return Estimate(metric, auroc, expit(logit(auroc) - margin), expit(logit(auroc) + margin))


def compute_decision_curve(
    risk: np.ndarray, outcomes: WeightedOutcomes, thresholds: np.ndarray
) -> list[dict[str, float]]:
    """Return the net benefit and yield of screening everyone whose risk is at or above each threshold."""
    outcome_fractions = outcomes.weights * outcomes.has_outcome / len(risk)
    incidence = outcome_fractions.sum()
    curve = []
    for threshold in thresholds:
        screened_mask = risk >= threshold
        threshold_odds = threshold / (1 - threshold)
        screened_fraction = screened_mask.mean()
        detected_fraction = outcome_fractions[screened_mask].sum()
        curve.append(
            {
                "threshold": threshold,
                "share_screened": screened_fraction,
                "sensitivity": detected_fraction / incidence,
                "net_benefit": detected_fraction - (screened_fraction - detected_fraction) * threshold_odds,
                "net_benefit_of_screening_all": incidence - (1 - incidence) * threshold_odds,
                "number_to_screen": screened_fraction / detected_fraction if detected_fraction else np.nan,
            }
        )
    return curve
