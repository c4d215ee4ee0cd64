"""Logistic, conditional logistic and Poisson regression. The caller adds any intercept column to `x`."""

import numpy as np
from scipy import sparse
from scipy.special import expit

from models.risk.newton import Likelihood, LikelihoodFit, LikelihoodTerms, maximize_likelihood

MAX_SPARSE_DENSITY = 0.2


def _compute_weighted_gram(x: np.ndarray, weights: np.ndarray) -> np.ndarray:
    scaled_x = x * np.sqrt(weights)[:, None]
    return scaled_x.T @ scaled_x


def fit_logistic_regression(
    x: np.ndarray,
    y: np.ndarray,
    *,
    ridge: np.ndarray | float = 0.0,
    offset: np.ndarray | float = 0.0,
    weights: np.ndarray | float = 1.0,
) -> LikelihoodFit:
    return maximize_likelihood(build_logistic_likelihood(x, y, offset, weights), np.zeros(x.shape[1]), ridge)


def build_logistic_likelihood(
    x: np.ndarray, y: np.ndarray, offset: np.ndarray | float = 0.0, weights: np.ndarray | float = 1.0
) -> Likelihood:
    # The information matrix is faster from the dense array, even if the other products are not.
    rows = sparse.csr_array(x) if np.count_nonzero(x) < MAX_SPARSE_DENSITY * x.size else x

    def evaluate_likelihood(coefficients: np.ndarray) -> LikelihoodTerms:
        log_odds = rows @ coefficients + offset
        probabilities = expit(log_odds)
        smaller_odds: np.ndarray = np.exp(-abs(log_odds))
        log_likelihoods: np.ndarray = y * log_odds - log_odds.clip(0) - np.log1p(smaller_odds)
        return (
            np.sum(weights * log_likelihoods),
            rows.T @ (weights * (y - probabilities)),
            lambda: _compute_weighted_gram(x, weights * probabilities * (1 - probabilities)),
        )

    return evaluate_likelihood


def fit_conditional_logistic_regression(x: np.ndarray, is_case: np.ndarray, set_ids: np.ndarray) -> LikelihoodFit:
    """Fit matched sets that have one case each. The rows of a set must be contiguous."""
    set_starts = np.flatnonzero(np.r_[True, set_ids[1:] != set_ids[:-1]])
    set_sizes = np.diff(set_starts, append=len(set_ids))
    differences_from_case = x - np.repeat(x[is_case], set_sizes, axis=0)

    def evaluate_likelihood(coefficients: np.ndarray) -> LikelihoodTerms:
        odds = np.exp(differences_from_case @ coefficients)
        set_totals = np.add.reduceat(odds, set_starts)
        probabilities = odds / np.repeat(set_totals, set_sizes)
        set_means = np.add.reduceat(differences_from_case * probabilities[:, None], set_starts)
        return (
            -np.log(set_totals).sum(),
            -set_means.sum(axis=0),
            lambda: _compute_weighted_gram(differences_from_case, probabilities) - set_means.T @ set_means,
        )

    return maximize_likelihood(evaluate_likelihood, np.zeros(x.shape[1]))


def fit_poisson_regression(x: np.ndarray, events: np.ndarray, exposure: np.ndarray, ridge: np.ndarray) -> LikelihoodFit:
    """Fit the rate of `events` per unit of `exposure`. The first column of `x` must be the intercept."""

    def evaluate_likelihood(coefficients: np.ndarray) -> LikelihoodTerms:
        log_rate = x @ coefficients
        expected_events = exposure * np.exp(log_rate)
        return (
            events @ log_rate - expected_events.sum(),
            (events - expected_events) @ x,
            lambda: _compute_weighted_gram(x, expected_events),
        )

    initial_coefficients = np.zeros(x.shape[1])
    initial_coefficients[0] = np.log(max(events.sum(), 1e-9) / exposure.sum())
    return maximize_likelihood(evaluate_likelihood, initial_coefficients, ridge)
