"""The sparse encoding of the default models, in which each column is a term: a transform of one feature.

The basic terms come first, and are all that a regression uses. The detail terms follow. Saved models depend on this
order and on each transform.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from models.risk.features import NumericScale, Predictors, encode_covariates

# The formula of each transform, in words.
TRANSFORMS = {
    "intercept": "1",
    "observed_years": "years observed / 5 - 1",
    "log_observed_years": "ln(years observed + 0.25) - 1.5",
    "age": "(index year - birth year - 65) / 10",
    "sex": "0.5 for a man, and -0.5 for a woman",
    "present": "1 if recorded",
    "z_score": "(value - mean) / standard deviation, with the value clipped to its range, and 0 if missing",
    "missing": "1 if the value is missing",
    "log_years": "ln(years since the first record, rounded up) - 1, if recorded",
    "new": "1 if the first record is within 2 years",
    "log_count": "ln(number of records), if recorded",
    "frequent": "1 if there are 5 records or more",
    "log_recency": "ln(1 + days since the last record / 365), if recorded",
    "below_low": "max(0, -1 - z-score)",
    "above_mean": "max(0, z-score)",
    "above_high": "max(0, z-score - 1)",
    "years": "years since the first record, rounded up, if recorded",
    "whole_observed_years": "years observed, rounded",
}
COVARIATE_TRANSFORMS = ("observed_years", "log_observed_years", "age", "sex")
BASIC_TRANSFORMS = ("present", *COVARIATE_TRANSFORMS, "z_score", "missing")
EVENT_TRANSFORMS = ("log_years", "new", "log_count", "frequent", "log_recency")
HINGE_TRANSFORMS = ("below_low", "above_mean", "above_high")
MAX_NEW_YEARS = 2
MIN_FREQUENT_COUNT = 5
NO_FEATURE = -1


@dataclass(frozen=True)
class TermLayout:
    """The meaning of each column of an encoding."""

    transforms: np.ndarray
    feature_indices: np.ndarray  # binary features first, then numeric ones; `NO_FEATURE` for a covariate

    @classmethod
    def from_blocks(cls, blocks: Sequence[tuple[str, Sequence[int]]]) -> TermLayout:
        """Join `blocks`, each of which is a transform and the features that it is applied to."""
        columns = [(transform, index) for transform, indices in blocks for index in indices]
        return cls(*map(np.array, zip(*columns, strict=True)))

    def find_columns(self, *transforms: str) -> np.ndarray:
        return np.flatnonzero(np.isin(self.transforms, transforms))


def count_basic_terms(binary_count: int, numeric_count: int) -> int:
    return binary_count + len(COVARIATE_TRANSFORMS) + 2 * numeric_count


def describe_terms(binary_count: int, numeric_count: int) -> TermLayout:
    """Return the layout of `encode_terms`, with the detail terms."""
    binary_indices = range(binary_count)
    numeric_indices = range(binary_count, binary_count + numeric_count)
    return TermLayout.from_blocks(
        [
            ("present", binary_indices),
            *((transform, [NO_FEATURE]) for transform in COVARIATE_TRANSFORMS),
            *((transform, numeric_indices) for transform in ("z_score", "missing")),
            *((transform, binary_indices) for transform in EVENT_TRANSFORMS),
            *((transform, numeric_indices) for transform in HINGE_TRANSFORMS),
        ]
    )


def encode_terms(predictors: Predictors, scales: Sequence[NumericScale], has_details: bool = True) -> sparse.csr_array:
    """Return the basic terms of each person, followed by the detail terms if `has_details` is true."""
    years_before = predictors.events.years_before

    def build_block(values: np.ndarray) -> sparse.csr_array:
        """Return a matrix that has `values` where `years_before` has an entry."""
        return sparse.csr_array((values.astype(float), years_before.indices, years_before.indptr), years_before.shape)

    z_scores = np.empty(predictors.numeric_values.shape)
    for index, scale in enumerate(scales):
        z_scores[:, index] = scale.standardize_values(predictors.numeric_values[:, index])
    dense_terms = [encode_covariates(predictors, is_paper_recipe=False), z_scores, np.isnan(predictors.numeric_values)]
    blocks = [build_block(np.ones(years_before.nnz)), sparse.csr_array(np.hstack(dense_terms))]
    if has_details:
        event_counts = predictors.events.event_counts.data
        blocks += [
            build_block(np.log(years_before.data, dtype=float) - 1),
            build_block(years_before.data <= MAX_NEW_YEARS),
            build_block(np.log(event_counts, dtype=float)),
            build_block(event_counts >= MIN_FREQUENT_COUNT),
            build_block(np.log1p(predictors.events.days_since_last.data / 365)),
            sparse.csr_array(np.hstack([-1 - z_scores, z_scores, z_scores - 1]).clip(0)),
        ]
    terms = sparse.hstack(blocks, format="csr")
    terms.eliminate_zeros()
    return terms


def multiply_terms(terms: sparse.sparray, pairs: np.ndarray) -> sparse.csc_array:
    """Return one column for each row of `pairs`: the product of the two columns of `terms` that it names."""
    columns, positions = np.unique(pairs, return_inverse=True)
    factors = terms[:, columns].tocsc()
    return factors[:, positions[:, 0]] * factors[:, positions[:, 1]]
