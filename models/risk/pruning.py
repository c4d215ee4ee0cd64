"""Removing from a fitted model the features and products whose effects were shrunk to almost nothing.

A prediction then computes fewer features, and the model is short enough to print.
"""

from bisect import bisect_right
from dataclasses import replace
from itertools import compress

import numpy as np
from scipy import sparse

from models.risk.linear_model import TrainingData, compute_variances
from models.risk.risk_model import RiskModel, RiskModelMetadata, TermScorer
from models.risk.terms import multiply_terms

# The variance that pruning may remove from the log odds: a constant, plus a share of their variance.
MAX_REMOVED_VARIANCE = 0.001
MAX_REMOVED_VARIANCE_FRACTION = 0.002


def prune_model(metadata: RiskModelMetadata, scorer: TermScorer, data: TrainingData) -> RiskModel:
    """Return the model without its least products and features. The mean log odds of `data` do not change."""
    feature_indices = data.layout.feature_indices[: len(scorer.coefficients) - 1]
    terms = data.terms[:, : len(feature_indices)]
    max_variance = MAX_REMOVED_VARIANCE + MAX_REMOVED_VARIANCE_FRACTION * scorer(terms).var()

    product_effects = multiply_terms(terms, scorer.product_columns) @ sparse.diags_array(scorer.product_coefficients)
    product_mask, product_mean = _find_needed_columns(
        product_effects, np.zeros(product_effects.shape[1], bool), max_variance
    )
    product_columns = scorer.product_columns[product_mask]

    columns = np.flatnonzero(feature_indices >= 0)
    shape = len(feature_indices), len(metadata.features)
    weights = sparse.csr_array((scorer.coefficients[columns], (columns, feature_indices[columns])), shape)
    nonlinear_features = feature_indices[np.r_[product_columns.ravel(), scorer.layer_columns]]
    required_mask = data.structure.keep_mask | np.isin(np.arange(shape[1]), nonlinear_features)
    feature_mask, feature_mean = _find_needed_columns(terms @ weights, required_mask, max_variance)

    term_mask = np.append(feature_mask, True)[feature_indices]  # `NO_FEATURE` is the index of the last
    new_columns = np.cumsum(term_mask) - 1
    binary_count = len(metadata.binary_features)
    return RiskModel(
        replace(
            metadata,
            binary_features=list(compress(metadata.binary_features, feature_mask)),
            numeric_scales=dict(compress(metadata.numeric_scales.items(), feature_mask[binary_count:])),
        ),
        TermScorer(
            np.r_[scorer.coefficients[:-1][term_mask], scorer.coefficients[-1] + product_mean + feature_mean],
            new_columns[product_columns],
            scorer.product_coefficients[product_mask],
            new_columns[scorer.layer_columns],
            scorer.layers,
        ),
    )


def _find_needed_columns(
    effects: sparse.sparray, required_mask: np.ndarray, max_variance: float
) -> tuple[np.ndarray, float]:
    """Drop the columns of least variance while the variance of their sum is within `max_variance`.

    Return the mask of the other columns, and the mean of that sum.
    """
    ranks = np.where(required_mask, np.inf, compute_variances(effects)).argsort(kind="stable").argsort()
    counts = range((~required_mask).sum() + 1)
    count = bisect_right(counts, max_variance, key=lambda count: (effects @ (ranks < count)).var()) - 1
    return ranks >= count, float((effects @ (ranks < count)).mean())
