"""python -m benchmarks.association   The coverage of 95% intervals of an odds ratio, in simulated matched sets."""

from collections.abc import Callable
from itertools import product

import numpy as np

from models.risk.association import estimate_associations
from models.risk.matched_sets import MatchedSets
from models.risk.newton import Z_95
from models.risk.regression import fit_conditional_logistic_regression

SEED_COUNT = 1000
SET_COUNT = 300
CONTROLS_PER_CASE = 4
CONFOUNDER_HAZARD_RATIO = 3.0

# It returns the exposure and the confounder of each member, and the sets.
type SampleFunction = Callable[[np.random.Generator, float], tuple[np.ndarray, MatchedSets]]


def create_sets(person_indices: np.ndarray) -> MatchedSets:
    """`person_indices` has one row per set, with its case first."""
    set_indices, positions = np.indices(person_indices.shape).reshape(2, -1)
    return MatchedSets(positions == 0, set_indices, person_indices.ravel())


def sample_population(rng: np.random.Generator, odds_ratio: float, person_count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return each person's exposure and confounder, and their hazard."""
    confounder = rng.random(person_count) < 0.3
    exposure = rng.random(person_count) < np.where(confounder, 0.5, 0.15)
    return np.column_stack([exposure, confounder]), odds_ratio**exposure * CONFOUNDER_HAZARD_RATIO**confounder


def sample_risk_sets(rng: np.random.Generator, odds_ratio: float) -> tuple[np.ndarray, MatchedSets]:
    """Take the first of 1,000 people to have the outcome as cases, and controls from those then still at risk."""
    x, hazards = sample_population(rng, odds_ratio, 1000)
    x = x[np.argsort(rng.exponential(1 / hazards))]
    cases = np.arange(SET_COUNT)[:, None]
    at_risk_counts = len(x) - 1 - cases
    strides = rng.integers(1, at_risk_counts // CONTROLS_PER_CASE)  # so that a set's controls are distinct
    offsets = (rng.integers(at_risk_counts) + strides * np.arange(CONTROLS_PER_CASE)) % at_risk_counts
    sets = create_sets(np.hstack([cases, cases + 1 + offsets]))
    return x[sets.person_indices], sets


def sample_shared_controls(rng: np.random.Generator, odds_ratio: float) -> tuple[np.ndarray, MatchedSets]:
    """Give each four cases the same four controls."""
    x, hazards = sample_population(rng, odds_ratio, 10_000)
    x = np.vstack([x[rng.choice(len(x), SET_COUNT, p=hazards / hazards.sum())], x[:SET_COUNT]])
    cases = np.arange(SET_COUNT)[:, None]
    sets = create_sets(np.hstack([cases, SET_COUNT + cases - cases % CONTROLS_PER_CASE + np.arange(CONTROLS_PER_CASE)]))
    return x[sets.person_indices], sets


def measure_coverage(sample_sets: SampleFunction, odds_ratio: float, seed_count: int) -> dict[str, float]:
    """Return the geometric means of the crude and adjusted odds ratios, and the coverage of each kind of interval."""
    rows = []
    for seed in range(seed_count):
        x, sets = sample_sets(np.random.default_rng([seed, round(10 * odds_ratio)]), odds_ratio)
        crude, adjusted = (estimate_associations(x[:, :1], covariates, sets) for covariates in (x[:, :0], x[:, 1:]))
        error = abs(np.log(adjusted.odds_ratio[0] / odds_ratio))
        is_covered = [
            adjusted.lower[0] < odds_ratio < adjusted.upper[0],
            *(error < Z_95 * _compute_peer_errors(x, sets)),
        ]
        rows.append([*np.log([crude.odds_ratio[0], adjusted.odds_ratio[0]]), *is_covered])
    means = np.mean(rows, axis=0)
    names = ("crude", "adjusted", "coverage", "model_coverage", "person_cluster_coverage")
    return dict(zip(names, [*np.exp(means[:2]), *means[2:]], strict=True))


def _compute_peer_errors(x: np.ndarray, sets: MatchedSets) -> np.ndarray:
    """Return the first column's standard error from the model alone, and from score residuals clustered by person."""
    fit = fit_conditional_logistic_regression(x.astype(float), sets.is_case, sets.set_indices)
    odds = np.exp(x @ fit.coefficients)
    probabilities = odds / sets.sum_by_set(odds)[sets.set_indices]
    centered_x = x - sets.sum_by_set(x * probabilities[:, None])[sets.set_indices]
    influences = (sets.is_case - probabilities) * (centered_x @ fit.covariance[0])
    return np.array([fit.standard_errors[0], np.linalg.norm(np.bincount(sets.person_indices, influences))])


if __name__ == "__main__":
    for sample_function, planted_ratio in product((sample_risk_sets, sample_shared_controls), (1.6, 1.0)):
        results = measure_coverage(sample_function, planted_ratio, SEED_COUNT)
        print(sample_function.__name__, planted_ratio, *(f"{name}={value:.3f}" for name, value in results.items()))
