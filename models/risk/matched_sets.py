"""The structure of a matched sample, in which a person can be a member of several sets."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from models.errors import DataError


@dataclass(frozen=True)
class MatchedSets:
    """One row per member. Each set has one case, and its rows are contiguous."""

    is_case: np.ndarray
    set_indices: np.ndarray  # 0, 1, 2 and so on, in order
    person_indices: np.ndarray

    def sum_by_set(self, values: np.ndarray) -> np.ndarray:
        return np.add.reduceat(values, np.flatnonzero(np.diff(self.set_indices, prepend=-1)))

    def subtract_case_values(self, x: np.ndarray) -> np.ndarray:
        return x - x[self.is_case][self.set_indices]

    def build_overlap_matrix(self) -> sparse.csr_array:
        """Return a matrix that is true for each two sets with a person in common, and on the diagonal."""
        membership = sparse.csr_array((np.ones_like(self.is_case), (self.set_indices, self.person_indices)))
        return membership @ membership.T

    def assign_disjoint_folds(self, fold_count: int, seed: int) -> np.ndarray:
        """Return each row's fold, from 0, so that no set and no person is in two folds.

        Sets that are linked by shared people form a group. From the largest group down, each joins the smallest fold.
        """
        group_count, set_groups = connected_components(self.build_overlap_matrix(), directed=False)
        if group_count < fold_count:
            raise DataError(
                f"folds={fold_count} exceeds the {group_count} groups of matched sets that have no person in common. "
                "Use fewer folds."
            )
        group_sizes = np.bincount(set_groups)
        group_folds = np.empty(group_count, int)
        fold_sizes = np.zeros(fold_count, int)
        for group in np.lexsort([np.random.default_rng(seed).random(group_count), -group_sizes]):
            group_folds[group] = fold = fold_sizes.argmin()
            fold_sizes[fold] += group_sizes[group]
        return group_folds[set_groups][self.set_indices]
