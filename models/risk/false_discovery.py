"""Backward elimination under Benjamini and Hochberg's rule."""

from dataclasses import dataclass

import numpy as np
from scipy.special import chdtri

from models.risk.submodels import Submodel

FALSE_DISCOVERY_RATE = 0.05


@dataclass(frozen=True)
class Discoveries:
    """Each array has one value per column of the design matrix."""

    selected_mask: np.ndarray
    statistics: np.ndarray  # of the likelihood-ratio test of a selected column that is not forced, or else NaN


def compute_critical_value(selected_count: int, test_count: int) -> float:
    """Return the chi-square statistic that each of `selected_count` discoveries among `test_count` must reach."""
    return float(chdtri(1, FALSE_DISCOVERY_RATE * selected_count / test_count))


def eliminate_by_fdr(
    x: np.ndarray, is_case: np.ndarray, initial_mask: np.ndarray, forced_mask: np.ndarray, test_count: int
) -> Discoveries:
    """Drop columns from `initial_mask` until every one that is not forced passes a likelihood-ratio test.

    `test_count` is the number of features before screening, since the earlier steps chose these from among them.
    Features are dropped one at a time, so that of two correlated features the stronger is retested without the weaker.
    The Wald statistic only orders the tests: it can overstate a feature's evidence, and fails under separation.
    """
    model = Submodel.from_all_columns(x[:, initial_mask], is_case)
    removable_mask = np.r_[~forced_mask[initial_mask], False]
    while True:
        columns = np.flatnonzero(model.included_mask & removable_mask)
        statistics = np.full(len(removable_mask), np.nan)
        for column in columns[np.argsort(model.compute_test_statistics()[columns])]:
            reduced_model = model.toggle_column(column)
            statistics[column] = 2 * (model.log_likelihood - reduced_model.log_likelihood)
            if statistics[column] < compute_critical_value(len(columns), test_count):
                model = reduced_model
                break
        else:
            discoveries = Discoveries(initial_mask.copy(), np.full(len(initial_mask), np.nan))
            discoveries.selected_mask[initial_mask] = model.included_mask[:-1]
            discoveries.statistics[initial_mask] = statistics[:-1]
            return discoveries
