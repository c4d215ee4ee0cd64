"""Factor selection: chi-square, the LASSO, stepwise AIC and, by default, control of the false discovery rate."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.special import chdtrc

from models.risk.chi_square import compute_chi_square_statistics, compute_trend_statistics
from models.risk.false_discovery import eliminate_by_fdr
from models.risk.lasso import PENALTY_COUNT, LassoPath, assign_folds, cross_validate_lasso
from models.risk.newton import Z_95
from models.risk.regression import fit_conditional_logistic_regression
from models.risk.stability import estimate_stability
from models.risk.stepwise_aic import select_by_aic

SCREENING_LEVEL = 0.05
PAPER_FOLD_COUNT = 10
# The default recipe's LASSO only narrows the candidates of a stricter rule, so it is coarser than cv.glmnet's.
DEFAULT_FOLD_COUNT = 5
DEFAULT_PENALTY_COUNT = 40
MAX_STANDARD_ERROR = 20  # a log odds ratio with a larger standard error is treated as unbounded


@dataclass(frozen=True)
class Candidates:
    """The features to select from. Each mask has one value per column of `values`."""

    # A binary feature has the years since its first event. A numeric feature is centered, and 0 where missing.
    values: sparse.csc_array
    keep_mask: np.ndarray  # the features that every model includes
    numeric_mask: np.ndarray
    overlaps: Mapping[int, Collection[int]]  # for a column, the other columns that describe some of the same events

    def compute_exposure(self) -> sparse.csc_array:
        """Return `values` with each binary feature reduced to an indicator."""
        exposure = self.values.astype(float)
        is_binary_entry = np.repeat(~self.numeric_mask, np.diff(exposure.indptr))
        exposure.data = np.where(is_binary_entry, exposure.data > 0, exposure.data)
        return exposure


@dataclass(frozen=True)
class SelectionResult:
    """The result of each selection step. Each array has one value per candidate."""

    chi_square_p_values: np.ndarray
    superseding_columns: dict[int, int]  # for a column that passed the screen, the overlapping one used instead
    screened_mask: np.ndarray  # passed the screen, and is not superseded
    lasso_coefficients: np.ndarray  # NaN outside `screened_mask`
    aic_mask: np.ndarray
    selected_mask: np.ndarray
    adjusted_p_values: np.ndarray  # NaN unless the false discovery rule selected the feature
    stability: np.ndarray  # NaN unless the LASSO passed the feature on to that rule
    lasso_path: LassoPath | None  # its columns are the screened features, followed by the covariates


def select_factors(
    candidates: Candidates,
    is_case: np.ndarray,
    set_ids: np.ndarray,
    covariates: np.ndarray,
    is_paper_recipe: bool,
    seed: int,
) -> SelectionResult:
    """Select among `candidates`. Every model includes `covariates` and the kept features.

    For a binary feature, the paper's recipe regresses on the years since its first event, and the default on an
    indicator of any event.
    """
    keep_mask = candidates.keep_mask
    exposure = candidates.compute_exposure()
    statistics = _compute_screening_statistics(exposure, candidates.numeric_mask, is_case)
    p_values = chdtrc(1, statistics)
    screened_mask = (p_values < SCREENING_LEVEL) | keep_mask
    superseding_columns = _resolve_overlaps(candidates, statistics, screened_mask)
    screened_mask[list(superseding_columns)] = False
    lasso_coefficients, adjusted_p_values, stability = np.full((3, len(keep_mask)), np.nan)
    aic_mask = keep_mask.copy()
    selected_mask = keep_mask.copy()
    lasso_path = None
    covariates = covariates[:, np.ptp(covariates, axis=0) > 0]

    def build_design_matrix(feature_mask: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the columns of the features and the covariates, and the mask of those that every model includes."""
        columns = (candidates.values if is_paper_recipe else exposure)[:, np.flatnonzero(feature_mask)].toarray()
        forced_mask = np.r_[keep_mask[feature_mask], np.ones(covariates.shape[1], bool)]
        return np.column_stack([columns, covariates]), forced_mask

    if (screened_mask & ~keep_mask).any():
        x, forced_mask = build_design_matrix(screened_mask)
        folds = assign_folds(set_ids, PAPER_FOLD_COUNT if is_paper_recipe else DEFAULT_FOLD_COUNT, seed)
        penalty_count = PENALTY_COUNT if is_paper_recipe else DEFAULT_PENALTY_COUNT
        lasso_path = cross_validate_lasso(x, is_case, folds, forced_mask, penalty_count)
        lasso_coefficients[screened_mask] = lasso_path.coefficients[lasso_path.best_index, : screened_mask.sum()]

        lasso_mask = (np.nan_to_num(lasso_coefficients) != 0) | keep_mask
        lasso_count = lasso_mask.sum()
        x, forced_mask = build_design_matrix(lasso_mask)
        column_mask = select_by_aic(x, is_case, forced_mask, is_exact=is_paper_recipe)
        aic_mask[lasso_mask] = column_mask[:lasso_count]
        if not is_paper_recipe:
            test_count = len(keep_mask)
            discoveries = eliminate_by_fdr(x, is_case, column_mask, forced_mask, test_count)
            column_mask = discoveries.selected_mask
            adjusted_p_values[lasso_mask] = chdtrc(1, discoveries.statistics[:lasso_count])
            frequencies = estimate_stability(x, is_case, set_ids, forced_mask, discoveries, test_count, seed)
            stability[lasso_mask] = frequencies[:lasso_count]
        selected_mask[lasso_mask] = column_mask[:lasso_count]
    return SelectionResult(
        p_values,
        superseding_columns,
        screened_mask,
        lasso_coefficients,
        aic_mask,
        selected_mask,
        adjusted_p_values,
        stability,
        lasso_path,
    )


def _compute_screening_statistics(
    exposure: sparse.csc_array, numeric_mask: np.ndarray, is_case: np.ndarray
) -> np.ndarray:
    statistics = np.empty(len(numeric_mask))
    indicators = exposure[:, np.flatnonzero(~numeric_mask)]
    statistics[~numeric_mask] = compute_chi_square_statistics(
        is_case @ indicators, ~is_case @ indicators, int(is_case.sum()), int((~is_case).sum())
    )
    statistics[numeric_mask] = compute_trend_statistics(exposure[:, np.flatnonzero(numeric_mask)], is_case)
    return statistics


def _resolve_overlaps(candidates: Candidates, statistics: np.ndarray, screened_mask: np.ndarray) -> dict[int, int]:
    """Map each screened column that overlaps a preferred column to that column.

    Kept columns are preferred, and are never superseded. The rest are ranked by `statistics`, then by their index.
    """
    accepted_columns: list[int] = []
    superseding_columns = {}
    ranked_columns = np.lexsort([-statistics, ~candidates.keep_mask])
    for column in ranked_columns[screened_mask[ranked_columns]].tolist():
        overlapping_columns = candidates.overlaps.get(column, ())
        preferred_column = next((each for each in accepted_columns if each in overlapping_columns), None)
        if preferred_column is None or candidates.keep_mask[column]:
            accepted_columns.append(column)
        else:
            superseding_columns[column] = preferred_column
    return superseding_columns


def estimate_odds_ratios(
    exposure: np.ndarray, covariates: np.ndarray, is_case: np.ndarray, set_ids: np.ndarray
) -> np.ndarray:
    """Fit one model, and return the odds ratio and 95% limits of each column of `exposure`, or NaN if unbounded."""
    column_count = exposure.shape[1]
    fit = fit_conditional_logistic_regression(np.column_stack([exposure, covariates]), is_case, set_ids)
    standard_errors = fit.standard_errors[:column_count]
    standard_errors = np.where(standard_errors < MAX_STANDARD_ERROR, standard_errors, np.nan)
    return np.exp(fit.coefficients[:column_count, None] + standard_errors[:, None] * [0, -Z_95, Z_95])
