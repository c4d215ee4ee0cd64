"""The wide part of the default network: the regression, refitted with timing, dose, curvature and products of terms.

Each added column is centered on the terms that it is derived from, so that it cannot stand in for their effects.
"""

from itertools import combinations

import numpy as np
from scipy import sparse
from scipy.special import expit

from models.risk.linear_model import (
    CrossFit,
    TrainingData,
    build_basic_design,
    build_prior_groups,
    compute_variances,
    join_prior_groups,
    rank_terms,
)
from models.risk.modulation import fit_modulation
from models.risk.risk_model import TermScorer
from models.risk.shrinkage import fit_shrunken_regressions
from models.risk.terms import EVENT_TRANSFORMS, HINGE_TRANSFORMS, multiply_terms

MAX_DETAILED_FEATURES = 40  # the strongest binary features get their own terms for timing and dose
MAX_CROSSED_TERMS = 16  # every product of two of the strongest terms, age and sex is a candidate
MAX_SCREENED_TERMS = 250  # a product of two of the most frequent terms is a candidate if its score test is extreme
MIN_SCREENING_Z_SCORE = 4.5  # about Bonferroni's bound for the products of `MAX_SCREENED_TERMS` terms
MIN_SCREENING_INFORMATION = 5  # below this, the score statistic is far from normal
MAX_SCREENED_PRODUCTS = 200
DETAIL_NULL_FRACTION = 0.95
PRODUCT_NULL_FRACTION = 0.98
MIN_CENTERED_MEAN = 0.03  # a factor with a smaller mean is not centered, which keeps its products sparse


def fit_cross_layer(data: TrainingData, regression: CrossFit) -> CrossFit:
    terms = data.terms.tocsc()
    identity = sparse.eye_array(terms.shape[1], format="csc")
    ranked_columns = rank_terms(data, regression)
    basic_design = build_basic_design(data)
    basic_weights = fit_modulation(data, terms, regression) @ basic_design.term_weights

    detail_columns, source_columns = _choose_details(data, terms, ranked_columns)
    slopes = _compute_slopes(terms[:, detail_columns], terms[:, source_columns])
    detail_weights = identity[:, detail_columns] - identity[:, source_columns] * slopes

    pairs = _choose_pairs(data, terms, ranked_columns, regression)
    pairs = pairs[data.find_supported_columns(multiply_terms(terms, pairs))]
    means = terms.mean(axis=0)
    means[np.abs(means) < MIN_CENTERED_MEAN] = 0
    left, right = pairs.T
    product_weights = -(identity[:, left] * means[right] + identity[:, right] * means[left])

    term_weights = sparse.hstack([basic_weights, detail_weights, product_weights], format="csc")
    term_weights.eliminate_zeros()
    linear_count = term_weights.shape[1] - len(pairs)
    products = sparse.hstack([sparse.csc_array((terms.shape[0], linear_count)), multiply_terms(terms, pairs)])
    groups = [
        basic_design.groups,
        build_prior_groups(data.layout.transforms[detail_columns], DETAIL_NULL_FRACTION),
        build_prior_groups(np.full(len(pairs), "product"), PRODUCT_NULL_FRACTION),
    ]
    x = (terms @ term_weights + products).tocsr()
    fit = fit_shrunken_regressions(x, data.is_case, data.row_masks, join_prior_groups(groups))
    coefficients = term_weights @ fit.coefficients
    scorer = TermScorer(np.r_[coefficients[:, -1], fit.intercepts[-1]], pairs, fit.coefficients[linear_count:, -1])
    return CrossFit(scorer, coefficients, data.select_out_of_fold(fit.log_odds))


def _choose_details(
    data: TrainingData, terms: sparse.csc_array, ranked_columns: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the columns of the detail terms to fit, and for each the column of its feature's presence or z-score."""
    layout = data.layout
    strongest_features = layout.feature_indices[ranked_columns[:MAX_DETAILED_FEATURES]]
    is_chosen = np.isin(layout.transforms, EVENT_TRANSFORMS) & np.isin(layout.feature_indices, strongest_features)
    columns = np.r_[np.flatnonzero(is_chosen), layout.find_columns(*HINGE_TRANSFORMS)]
    source_columns = layout.find_columns("present", "z_score")[layout.feature_indices[columns]]
    details = terms[:, columns]
    # A detail that equals its source for almost everyone describes the few others.
    mask = data.find_supported_columns(details) & data.find_supported_columns(details - terms[:, source_columns])
    return columns[mask], source_columns[mask]


def _compute_slopes(y: sparse.csc_array, x: sparse.csc_array) -> np.ndarray:
    """Regress each column of `y` on the same column of `x`."""
    covariances = (y * x).mean(axis=0) - y.mean(axis=0) * x.mean(axis=0)
    return covariances / compute_variances(x).clip(1e-12)


def _choose_pairs(
    data: TrainingData, terms: sparse.csc_array, ranked_columns: np.ndarray, regression: CrossFit
) -> np.ndarray:
    """Return the pairs of columns whose products are candidates."""
    demographic_columns = data.layout.find_columns("age", "sex")
    crossed_columns = np.r_[ranked_columns[:MAX_CROSSED_TERMS], demographic_columns]
    frequent_columns = ranked_columns[np.argsort(-compute_variances(terms[:, ranked_columns]), kind="stable")]
    screened_columns = np.union1d(crossed_columns, frequent_columns[:MAX_SCREENED_TERMS])
    values = terms[:, screened_columns].astype(np.float32).toarray()
    probabilities = expit(regression.out_of_fold_log_odds).astype(np.float32)[:, None]
    weights = probabilities * (1 - probabilities)
    values -= np.average(values, axis=0, weights=weights[:, 0])
    scores = values.T @ (values * (data.is_case[:, None] - probabilities))
    scaled_squares = values**2 * np.sqrt(weights)
    information = scaled_squares.T @ scaled_squares
    z_scores = np.triu(np.abs(scores) / np.sqrt(information.clip(MIN_SCREENING_INFORMATION)), 1)
    extreme_count = min((z_scores > MIN_SCREENING_Z_SCORE).sum(), MAX_SCREENED_PRODUCTS)
    extreme_indices = np.unravel_index(np.argsort(-z_scores, axis=None)[:extreme_count], z_scores.shape)
    pairs = [*combinations(np.sort(crossed_columns), 2), *screened_columns[np.column_stack(extreme_indices)]]
    return np.unique(pairs, axis=0)
