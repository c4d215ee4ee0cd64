"""Logistic regression on thousands of sparse columns, under priors that are learned from the data (empirical Bayes).

The columns of a family share a prior: a mixture of normal distributions, from a spike at 0 to a wide slab, and with
either sign. Its weights make it sparse where a few columns have effects, and dense where many have. Each coefficient
is its posterior mean under the mean-field approximation. Several subsets of the rows are fitted in one pass, each
with its own priors, which gives out-of-fold predictions at little cost.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.special import expit, logit, softmax

# The mean and standard deviation of each component of the mixture, in log odds. The spike is first, the slab last.
COMPONENTS = np.array(
    [
        (0, 0.005),
        *((sign * mean, mean / 2) for mean in (0.05, 0.1, 0.2, 0.4, 0.8) for sign in (1, -1)),
        (0, 0.1),
        (0, 0.3),
        (0, 1),
    ]
)
# For each component, the one with the opposite mean.
MIRROR_INDICES = [COMPONENTS.tolist().index([-mean, deviation]) for mean, deviation in COMPONENTS.tolist()]
FAMILY_PSEUDOCOUNT = 4  # the number of columns that a family's initial weights count for
STRATUM_PSEUDOCOUNT = 20  # the number of columns that a family's weights count for in each of its strata
STRATUM_INFORMATION_RATIO = 6  # between successive strata, so that rare and common codes can have different priors
INITIAL_DEVIATION = 0.2  # of the normal prior of the first steps, before any prior is learned
INITIAL_STEP_COUNT = 2
STEP_COUNT = 12
EM_STEP_COUNT = 15
# The EM steps that may move weight between the signs. Codes are correlated, so their estimates err together, and
# more steps make the prior's mean oscillate.
SIGN_STEP_COUNT = 1
CONJUGATE_GRADIENT_STEP_COUNT = 5
MAX_LOG_ODDS_STEP = 1.0  # the root mean square change that one step may make to the log odds
MIN_INFORMATION = 1e-3


@dataclass(frozen=True)
class PriorGroups:
    """What is known of each column before the fit."""

    families: np.ndarray  # labels
    null_fractions: np.ndarray  # the initial weight of the spike, which is the same within a family
    is_forced: np.ndarray  # the column has the slab as its prior


@dataclass(frozen=True)
class ShrinkageFit:
    """Each array has one column, or one value, for each subset of the rows."""

    coefficients: np.ndarray
    intercepts: np.ndarray
    log_odds: np.ndarray  # of every row, whether or not it is in the subset


def fit_shrunken_regressions(
    x: sparse.csr_array, y: np.ndarray, row_masks: np.ndarray, groups: PriorGroups
) -> ShrinkageFit:
    """Fit the rows in each column of `row_masks`. `x` has no column for the intercept."""
    squared_x = x**2
    row_weights = row_masks.astype(float)
    targets = y[:, None]
    coefficients = np.zeros((x.shape[1], row_masks.shape[1]))
    intercepts = logit((targets * row_weights).sum(axis=0) / row_weights.sum(axis=0))
    log_odds = np.tile(intercepts, (len(y), 1))
    prior = _MixturePrior(groups, (squared_x.sum(axis=0) - x.sum(axis=0) ** 2 / len(y)) * y.var())
    for step_index in range(STEP_COUNT):
        probabilities = expit(log_odds)
        weights = row_weights * probabilities * (1 - probabilities)
        residuals = row_weights * (targets - probabilities)
        # Centering the columns profiles out the intercept.
        total_weights = weights.sum(axis=0)
        means = x.T @ weights / total_weights
        gradient = x.T @ residuals - means * residuals.sum(axis=0)
        information = np.maximum(squared_x.T @ weights - means**2 * total_weights, MIN_INFORMATION)
        estimates = coefficients + gradient / information  # of each coefficient, given the others and no prior
        if step_index < INITIAL_STEP_COUNT:
            shrinkage = information / (information + INITIAL_DEVIATION**-2)
            posterior_means = shrinkage * estimates
        else:
            posterior_means, shrinkage = prior.update_posterior(estimates, information)

        # The Newton step under the normal prior that has the same posterior mean and shrinkage.
        precision = information / shrinkage
        ridge = precision - information

        def multiply_hessian(
            direction: np.ndarray, weights: np.ndarray = weights, means: np.ndarray = means, ridge: np.ndarray = ridge
        ) -> np.ndarray:
            return x.T @ (weights * (x @ direction - (means * direction).sum(axis=0))) + ridge * direction

        right_side = precision * (posterior_means - coefficients)
        step = _solve_conjugate_gradient(multiply_hessian, right_side, information + ridge)
        intercept_step = residuals.sum(axis=0) / total_weights - (means * step).sum(axis=0)
        log_odds_step = x @ step + intercept_step
        step_sizes = np.sqrt((row_weights * log_odds_step**2).sum(axis=0) / row_weights.sum(axis=0))
        damping = MAX_LOG_ODDS_STEP / np.maximum(step_sizes, MAX_LOG_ODDS_STEP)
        coefficients += damping * step
        intercepts += damping * intercept_step
        log_odds += damping * log_odds_step
    return ShrinkageFit(coefficients, intercepts, log_odds)


class _MixturePrior:
    """The mixture weights of each stratum: the columns of one family that have a similar amount of information."""

    def __init__(self, groups: PriorGroups, information: np.ndarray) -> None:
        _, first_columns, families = np.unique(groups.families, return_index=True, return_inverse=True)
        levels = np.log(information.clip(1)) // np.log(STRATUM_INFORMATION_RATIO)
        keys, self.strata = np.unique(np.column_stack([families, levels.astype(int)]), axis=0, return_inverse=True)
        self.stratum_families = keys[:, 0]
        self.is_forced = groups.is_forced
        self.stratum_members = ((self.strata == np.arange(len(keys))[:, None]) & ~self.is_forced).astype(np.float32)
        self.family_members = (self.stratum_families == np.arange(len(first_columns))[:, None]).astype(np.float32)
        null_fractions = groups.null_fractions[first_columns, None]
        other_fractions = np.repeat((1 - null_fractions) / (len(COMPONENTS) - 1), len(COMPONENTS) - 1, axis=1)
        self.initial_weights = np.hstack([null_fractions, other_fractions]).astype(np.float32)
        self.weights = self.initial_weights[None, self.stratum_families]  # by row subset, stratum and component

    def update_posterior(self, estimates: np.ndarray, information: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Improve the weights by EM, and return each coefficient's posterior mean and its mean shrinkage factor."""
        means, deviations = COMPONENTS.T.astype(np.float32)
        errors = estimates.T[..., None].astype(np.float32) - means
        variances = deviations**2 + 1 / information.T[..., None].astype(np.float32)
        # The floor keeps subnormal numbers, which are slow, out of the products.
        likelihoods = softmax(-(errors**2 / variances + np.log(variances)) / 2, axis=-1).clip(1e-20)
        likelihoods[:, self.is_forced] = np.arange(len(COMPONENTS)) == len(COMPONENTS) - 1
        for step_index in range(EM_STEP_COUNT):
            responsibilities = likelihoods * self.weights[:, self.strata]
            responsibilities /= responsibilities @ np.ones((len(COMPONENTS), 1), np.float32)
            stratum_counts = self.stratum_members @ responsibilities
            family_counts = self.family_members @ stratum_counts + FAMILY_PSEUDOCOUNT * self.initial_weights
            family_weights = family_counts / family_counts.sum(axis=-1, keepdims=True)
            stratum_counts += STRATUM_PSEUDOCOUNT * family_weights[:, self.stratum_families]
            weights = stratum_counts / stratum_counts.sum(axis=-1, keepdims=True)
            if step_index >= SIGN_STEP_COUNT:
                sign_fractions = self.weights / (self.weights + self.weights[..., MIRROR_INDICES])
                weights = sign_fractions * (weights + weights[..., MIRROR_INDICES])
            self.weights = weights
        shrinkage = deviations**2 / variances
        posterior_means = (responsibilities * (means + shrinkage * errors)).sum(axis=-1)
        return posterior_means.T, (responsibilities * shrinkage).sum(axis=-1).T


def _solve_conjugate_gradient(
    multiply_matrix: Callable[[np.ndarray], np.ndarray], right_side: np.ndarray, diagonal: np.ndarray
) -> np.ndarray:
    """Solve one positive definite system for each column of `right_side` approximately, preconditioned by `diagonal`.

    SciPy's solver takes one system at a time, and so would read the sparse matrix once for each.
    """
    tiny = np.finfo(float).tiny
    solution = np.zeros_like(right_side)
    residual = right_side
    direction = residual / diagonal
    residual_norms = (residual * direction).sum(axis=0)
    for _ in range(CONJUGATE_GRADIENT_STEP_COUNT):
        product = multiply_matrix(direction)
        step_sizes = residual_norms / np.maximum((direction * product).sum(axis=0), tiny)
        solution += step_sizes * direction
        residual = residual - step_sizes * product
        previous_norms, residual_norms = residual_norms, (residual**2 / diagonal).sum(axis=0)
        direction = residual / diagonal + residual_norms / np.maximum(previous_norms, tiny) * direction
    return solution
