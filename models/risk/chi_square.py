"""Chi-square statistics, with one degree of freedom, of the association between each feature and case status."""

import numpy as np
from scipy import sparse

MIN_VARIANCE = 1e-12  # gives a constant feature a statistic of 0


def compute_chi_square_statistics(
    exposed_cases: np.ndarray, exposed_controls: np.ndarray, case_count: int, control_count: int
) -> np.ndarray:
    """Test each binary feature with Yates's correction, as R's chisq.test does."""
    total_count = case_count + control_count
    exposed_counts = (exposed_cases + exposed_controls).astype(float)
    deviation = np.maximum(np.abs(exposed_cases - exposed_counts * case_count / total_count) - 0.5, 0)
    variance = exposed_counts * (total_count - exposed_counts) * case_count * control_count / total_count**3
    return deviation**2 / np.maximum(variance, MIN_VARIANCE)


def compute_trend_statistics(values: sparse.csc_array, is_case: np.ndarray) -> np.ndarray:
    """Test each column of `values` for a linear trend: the Cochran-Armitage test, or the logistic score test."""
    variance = ((values**2).sum(axis=0) - values.sum(axis=0) ** 2 / len(is_case)) * is_case.var()
    return ((is_case - is_case.mean()) @ values) ** 2 / np.maximum(variance, MIN_VARIANCE)
