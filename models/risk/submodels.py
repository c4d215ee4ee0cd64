"""Logistic regressions on column subsets of one design matrix, each warm-started from a neighboring subset."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from models.risk.newton import MIN_RIDGE, Likelihood, LikelihoodTerms, maximize_likelihood
from models.risk.regression import build_logistic_likelihood, fit_logistic_regression

MAX_WARM_START_VARIANCE = 25  # above this variance of a coefficient, the quadratic approximation is unreliable
# The information matrix dominates the cost, and changes little when a weak column is toggled in a large sample. It is
# reused until the changes of the log-likelihood add up to this much for each row.
MAX_DRIFT_PER_ROW = 3e-4


@dataclass(frozen=True)
class Submodel:
    likelihood: Likelihood  # of all columns
    included_mask: np.ndarray
    coefficients: np.ndarray  # zero for an excluded column
    log_likelihood: float
    max_drift: float
    drift: float = 0.0  # the sum of the changes of the log-likelihood since `earlier_information` was computed
    earlier_information: np.ndarray | None = None

    @classmethod
    def from_all_columns(cls, x: np.ndarray, y: np.ndarray) -> Submodel:
        """Fit every column of `x`, followed by an intercept."""
        x = np.column_stack([x, np.ones(len(x))])
        fit = fit_logistic_regression(x, y)
        mask = np.ones(x.shape[1], bool)
        return cls(
            build_logistic_likelihood(x, y), mask, fit.coefficients, fit.log_likelihood, MAX_DRIFT_PER_ROW * len(y)
        )

    def compute_test_statistics(self) -> np.ndarray:
        """Approximate the change in deviance from toggling each column.

        An included column has its Wald statistic, and an excluded column its score statistic.
        """
        gradient, information, covariance = self._derivatives
        mask = self.included_mask
        cross_information = information[np.ix_(~mask, mask)]
        explained_information = np.einsum("ij,ij->i", cross_information @ covariance, cross_information)
        statistics = np.empty(len(mask))
        statistics[mask] = self.coefficients[mask] ** 2 / np.abs(np.diag(covariance))
        statistics[~mask] = gradient[~mask] ** 2 / np.maximum(np.diag(information)[~mask] - explained_information, 1e-6)
        return statistics

    def toggle_column(self, column: int) -> Submodel:
        """Refit with `column` dropped if it is included, and added otherwise."""
        _, information, covariance = self._derivatives
        start = self.coefficients.copy()
        new_mask = self.included_mask ^ (np.arange(len(start)) == column)
        block = np.ix_(new_mask, new_mask)
        index = self.included_mask[:column].sum()
        if self.included_mask[column] and 0 < covariance[index, index] < MAX_WARM_START_VARIANCE:
            # Start at the constrained maximum of the quadratic approximation to the log-likelihood.
            start[self.included_mask] -= covariance[index] / covariance[index, index] * start[column]

        def expand_coefficients(coefficients: np.ndarray) -> np.ndarray:
            all_coefficients = np.zeros(len(new_mask))
            all_coefficients[new_mask] = coefficients
            return all_coefficients

        def evaluate_likelihood(coefficients: np.ndarray) -> LikelihoodTerms:
            log_likelihood, gradient, compute_information = self.likelihood(expand_coefficients(coefficients))
            return log_likelihood, gradient[new_mask], lambda: compute_information()[block]

        fit = maximize_likelihood(evaluate_likelihood, start[new_mask], initial_information=information[block])
        coefficients = expand_coefficients(fit.coefficients)
        model = Submodel(self.likelihood, new_mask, coefficients, fit.log_likelihood, self.max_drift)
        drift = self.drift + abs(fit.log_likelihood - self.log_likelihood)
        return replace(model, drift=drift, earlier_information=information) if drift < self.max_drift else model

    @cached_property
    def _derivatives(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The gradient and information matrix of all columns, and the covariance matrix of the included columns."""
        _, gradient, compute_information = self.likelihood(self.coefficients)
        information = compute_information() if self.earlier_information is None else self.earlier_information
        included_block = information[np.ix_(self.included_mask, self.included_mask)]
        return gradient, information, np.linalg.inv(included_block + MIN_RIDGE * np.eye(len(included_block)))
