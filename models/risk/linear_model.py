"""The default regression: every feature's basic terms under learned shrinkage, with effects shared by related codes."""

from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np
from scipy import sparse

from models.risk.features import MIN_PERSON_COUNT
from models.risk.lasso import assign_folds
from models.risk.risk_model import TermScorer
from models.risk.shrinkage import PriorGroups, fit_shrunken_regressions
from models.risk.terms import BASIC_TRANSFORMS, COVARIATE_TRANSFORMS, TermLayout

FOLD_COUNT = 5
# The initial weight of no effect. Most codes have none, whereas a study names its other features for a reason.
CODE_NULL_FRACTION = 0.9
NAMED_NULL_FRACTION = 0.4
NAMED_FAMILY = "named"


@dataclass(frozen=True)
class FeatureStructure:
    """How the features relate to each other. Each array has one value, or one row, per feature."""

    families: np.ndarray  # labels of the features that share a prior, such as the ICD-9 categories, or `NAMED_FAMILY`
    keep_mask: np.ndarray  # the features that are barely shrunk
    blocks: sparse.csr_array  # one column per block of related codes, with 1 for its members


@dataclass(frozen=True)
class TrainingData:
    """The training rows of a default model."""

    terms: sparse.csr_array
    layout: TermLayout
    structure: FeatureStructure
    is_case: np.ndarray
    set_ids: np.ndarray
    person_ids: np.ndarray  # small integers
    seed: int

    @cached_property
    def folds(self) -> np.ndarray:
        return assign_folds(self.set_ids, FOLD_COUNT, self.seed)

    @cached_property
    def row_masks(self) -> np.ndarray:
        """One column for each fold, which has the rows outside it, and then one that has every row."""
        return self.folds[:, None] != np.arange(self.folds.max() + 2)

    def select_out_of_fold(self, values: np.ndarray) -> np.ndarray:
        """Return for each row its value in the column of `values` that was fitted without it."""
        return values[np.arange(len(values)), self.folds]

    def find_supported_columns(self, x: sparse.sparray) -> np.ndarray:
        """Return the mask of the columns of `x` that at least `MIN_PERSON_COUNT` distinct people have."""
        row_indices = np.arange(len(self.person_ids))
        rows_by_person = sparse.csr_array((np.ones(len(row_indices), bool), (self.person_ids, row_indices)))
        return (rows_by_person @ (x != 0)).sum(axis=0) >= MIN_PERSON_COUNT


@dataclass(frozen=True)
class LinearDesign:
    """The columns of a regression, each of which is a weighted sum of terms."""

    term_weights: sparse.csc_array  # one row per term
    groups: PriorGroups


@dataclass(frozen=True)
class CrossFit:
    """A model that was fitted to all training rows, and once without each fold."""

    scorer: TermScorer
    fold_coefficients: np.ndarray  # one row per term, and one column per column of `TrainingData.row_masks`
    out_of_fold_log_odds: np.ndarray


def fit_linear_model(data: TrainingData) -> CrossFit:
    """Fit the basic terms. The scorer has no coefficient for a detail term."""
    design = build_basic_design(data)
    fit = fit_shrunken_regressions(data.terms @ design.term_weights, data.is_case, data.row_masks, design.groups)
    coefficients = design.term_weights @ fit.coefficients
    basic_count = len(data.layout.find_columns(*BASIC_TRANSFORMS))
    scorer = TermScorer(np.r_[coefficients[:basic_count, -1], fit.intercepts[-1]])
    return CrossFit(scorer, coefficients, data.select_out_of_fold(fit.log_odds))


def rank_terms(data: TrainingData, regression: CrossFit) -> np.ndarray:
    """Return the columns of the features' presence and z-scores, by the variance that each adds to the log odds."""
    columns = data.layout.find_columns("present", "z_score")
    variances = compute_variances(data.terms[:, columns]) * regression.scorer.coefficients[columns] ** 2
    return columns[np.argsort(-variances, kind="stable")]


def compute_variances(x: sparse.sparray) -> np.ndarray:
    return (x**2).sum(axis=0) / x.shape[0] - (x.sum(axis=0) / x.shape[0]) ** 2


def build_basic_design(data: TrainingData) -> LinearDesign:
    """Return a column for each basic term, and one for each block of codes, which counts a person's codes in it."""
    layout = data.layout
    structure = data.structure
    missing_columns = layout.find_columns("missing")
    columns = np.r_[
        layout.find_columns("present", *COVARIATE_TRANSFORMS, "z_score"),
        missing_columns[data.find_supported_columns(data.terms[:, missing_columns])],
    ]
    feature_indices = layout.feature_indices[columns]
    # The values that are appended are those of `NO_FEATURE`, the last index.
    families = np.append(structure.families, NAMED_FAMILY)[feature_indices]
    is_forced = np.append(structure.keep_mask, True)[feature_indices]
    null_fractions = np.where(families == NAMED_FAMILY, NAMED_NULL_FRACTION, CODE_NULL_FRACTION)
    identity = sparse.eye_array(data.terms.shape[1], format="csc")
    present_columns = layout.find_columns("present")
    block_weights = identity[:, present_columns] @ structure.blocks[: len(present_columns)]
    groups = [
        PriorGroups(families, null_fractions, is_forced),
        build_prior_groups(np.full(block_weights.shape[1], "block"), CODE_NULL_FRACTION),
    ]
    return LinearDesign(sparse.hstack([identity[:, columns], block_weights], format="csc"), join_prior_groups(groups))


def build_prior_groups(families: np.ndarray, null_fraction: float) -> PriorGroups:
    """Describe columns of which none is forced."""
    return PriorGroups(families, np.full(len(families), null_fraction), np.zeros(len(families), bool))


def join_prior_groups(groups: list[PriorGroups]) -> PriorGroups:
    return PriorGroups(
        *(np.concatenate([getattr(each, field.name) for each in groups]) for field in fields(PriorGroups))
    )
