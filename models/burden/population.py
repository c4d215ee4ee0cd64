"""Projection of a population along its birth cohorts, by the cohort change ratios of Hamilton and Perry."""

import numpy as np

from models.burden.log_scale import interpolate_gaps

RATE_MULTIPLIER = 100_000  # rates are per this many people
STEP_YEARS = 5
# A band with no younger cohort to follow continues its growth of the last STEP_YEARS, times this factor each year.
GROWTH_DAMPING = 0.85


def project_population(population: np.ndarray, age_starts: np.ndarray, age_ends: np.ndarray) -> np.ndarray:
    """Fill the NaNs of `population`, which is (..., band, year). An open band has an infinite age end.

    Gaps are interpolated. After its last known year, a band is its cohort's size five years earlier, times the ratio
    of the two in that last year. A band with no known year stays NaN.
    """
    is_known = population > 0
    has_known = is_known.any(-1, keepdims=True)
    last_years = population.shape[-1] - 1 - is_known[..., ::-1].argmax(-1, keepdims=True)
    projected = np.exp(interpolate_gaps(np.log(np.where(is_known, population, np.nan))))
    # sources[..., band, other] is true if the people in `other` are in `band` after STEP_YEARS.
    cohort_starts, cohort_ends = age_starts[:, None] - STEP_YEARS, age_ends[:, None] - STEP_YEARS
    sources = (age_starts >= cohort_starts) & (age_ends <= cohort_ends) & has_known.mT
    source_widths = np.where(sources, age_ends - age_starts, 0).sum(-1)
    has_cohort = (source_widths == age_ends - age_starts) & (sources & (age_starts == cohort_starts)).any(-1)
    has_cohort = has_cohort[..., None] & (last_years >= STEP_YEARS)

    earlier_years = np.maximum(last_years - STEP_YEARS, 0)
    last_sizes, earlier_sizes = (np.take_along_axis(projected, years, -1) for years in (last_years, earlier_years))
    cohort_sizes = np.where(has_cohort, np.take_along_axis(sources @ projected, earlier_years, -1), 1)
    transitions = sources * last_sizes / cohort_sizes
    growth = np.log(last_sizes / earlier_sizes) / np.maximum(last_years - earlier_years, 1)
    for year in range(last_years.min() + 1, population.shape[-1]):
        by_cohort = transitions @ projected[..., [max(year - STEP_YEARS, 0)]]
        damping: np.ndarray = GROWTH_DAMPING ** np.maximum(year - last_years, 0)
        by_trend = projected[..., [year - 1]] * np.exp(growth * damping)
        np.copyto(projected[..., year : year + 1], np.where(has_cohort, by_cohort, by_trend), where=year > last_years)
    return np.where(has_known, projected, np.nan)
