"""Folds that are stratified by class, and never divide a patient's images."""

import warnings

import numpy as np
from sklearn.model_selection import StratifiedGroupKFold


def create_holdout_masks(labels: np.ndarray, patient_ids: np.ndarray, fold_count: int, seed: int) -> list[np.ndarray]:
    """Return the rows that each fold holds out. There are fewer folds if there are too few patients."""
    fold_count = min(fold_count, len(np.unique(patient_ids)), int(np.bincount(labels).max()))
    if fold_count < 2:
        return []
    splitter = StratifiedGroupKFold(fold_count, shuffle=True, random_state=seed)
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # a fold may lack a rare class
        splits = list(splitter.split(labels, labels, patient_ids))
    return [np.isin(np.arange(len(labels)), holdout_indices) for _, holdout_indices in splits]
