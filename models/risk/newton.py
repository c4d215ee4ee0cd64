"""Newton's method, which maximizes every likelihood in this package."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

# The log-likelihood, its gradient, and a function that computes the information matrix.
type LikelihoodTerms = tuple[float, np.ndarray, Callable[[], np.ndarray]]
type Likelihood = Callable[[np.ndarray], LikelihoodTerms]

MIN_RIDGE = 1e-9  # keeps the information matrix invertible when columns are identical
MAX_ITERATIONS = 100
MAX_STEP_HALVINGS = 30
TOLERANCE = 1e-9
MIN_CONVERGENCE_FACTOR = 100  # the information matrix is recomputed unless the Newton decrement falls by this factor
Z_95 = 1.959964  # the half-width of a 95% Wald interval, in standard errors


@dataclass(frozen=True)
class LikelihoodFit:
    coefficients: np.ndarray
    compute_information: Callable[[], np.ndarray]
    log_likelihood: float  # minus the ridge penalty, if any

    @cached_property
    def covariance(self) -> np.ndarray:
        return np.linalg.inv(self.compute_information())

    @property
    def standard_errors(self) -> np.ndarray:
        """A standard error is very large where the data do not bound its coefficient."""
        return np.sqrt(np.abs(np.diag(self.covariance)))


def maximize_likelihood(
    likelihood: Likelihood,
    initial_coefficients: np.ndarray,
    ridge: np.ndarray | float = 0.0,
    initial_information: np.ndarray | None = None,
) -> LikelihoodFit:
    """Maximize `likelihood` under a zero-mean normal prior with precision `ridge` on each coefficient.

    The information matrix dominates the cost, so it is reused for as long as convergence is fast.
    `initial_information` is an approximation to start from.
    """
    ridge = np.broadcast_to(ridge, initial_coefficients.shape)
    prior_precision = np.diag(ridge + MIN_RIDGE)
    coefficients = initial_coefficients.astype(float)
    decrement = np.inf
    objective, gradient, compute_information = likelihood(coefficients)
    objective -= ridge @ coefficients**2 / 2
    information = (compute_information() if initial_information is None else initial_information) + prior_precision
    for _ in range(MAX_ITERATIONS):
        penalized_gradient = gradient - ridge * coefficients
        step = np.linalg.solve(information, penalized_gradient)
        if step @ penalized_gradient > decrement / MIN_CONVERGENCE_FACTOR:
            information = compute_information() + prior_precision
            step = np.linalg.solve(information, penalized_gradient)
        decrement = step @ penalized_gradient
        if decrement < TOLERANCE:
            break
        for _ in range(MAX_STEP_HALVINGS):
            with np.errstate(over="ignore", invalid="ignore"):
                new_objective, gradient, compute_information = likelihood(coefficients + step)
            new_objective -= ridge @ (coefficients + step) ** 2 / 2
            if new_objective >= objective - TOLERANCE:
                break
            step /= 2
        coefficients = coefficients + step
        objective = new_objective
    return LikelihoodFit(coefficients, lambda: compute_information() + prior_precision, float(objective))
