"""Grouping of counts by age band and year into a table whose periods are as wide as its age groups."""

import math
from dataclasses import dataclass

import numpy as np

from models.errors import DataError

MIN_GROUP_COUNT = 3  # of ages and of periods; with fewer, the deviations from a linear trend are not estimable
AGE_TOLERANCE_YEARS = 0.01  # bands in days and months sum to a year only approximately


@dataclass(frozen=True)
class LexisTable:
    counts: np.ndarray  # by age group and period
    person_years: np.ndarray
    ages: np.ndarray  # midpoints
    periods: np.ndarray  # midpoints
    width_years: int
    first_year: int
    last_year: int

    @property
    def age_label(self) -> str:
        return f"{self.ages[0] - self.width_years / 2:g}-{self.ages[-1] + self.width_years / 2 - 1:g}"


def build_lexis_table(
    age_starts: np.ndarray,
    age_ends: np.ndarray,
    first_years: np.ndarray,
    period_years: np.ndarray,
    counts: np.ndarray,
    person_years: np.ndarray,
) -> LexisTable:
    """Sum rows of closed, disjoint age bands into the largest table with no incomplete cell, or raise `DataError`.

    The last period ends with the last year, so that any left-over years are the earliest. Ages at either end that
    have no case in any period are left out.
    """
    band_widths = age_ends - age_starts
    band_width = _find_mode(np.maximum(band_widths.round(), 1))
    period_length = _find_mode(period_years)
    is_regular = period_years == period_length
    year_step = int(np.gcd.reduce(np.diff(np.unique(first_years[is_regular])))) or period_length
    width = math.lcm(band_width, year_step)
    # Wider groups start at multiples of their width if the bands allow it, and otherwise with the first band.
    first_start = age_starts[np.argmin(abs(band_widths - band_width))]
    age_origin = first_start % band_width - width
    age_indices = ((age_starts - age_origin) // width).astype(int)
    last_start = first_years[is_regular].max()
    reverse_indices = (last_start - first_years) // width
    is_used = is_regular & (age_ends <= age_origin + width * (age_indices + 1) + AGE_TOLERANCE_YEARS)
    period_count = reverse_indices[is_regular].max() + 1
    cell_indices = (age_indices[is_used], period_count - 1 - reverse_indices[is_used])
    sums = np.zeros((age_indices.max() + 1, period_count, 3))
    np.add.at(sums, cell_indices, np.column_stack([counts, person_years, band_widths])[is_used])
    cell_counts, cell_person_years, covered_ages = np.moveaxis(sums, -1, 0)

    is_complete = abs(covered_ages / (width // year_step) - width) < AGE_TOLERANCE_YEARS
    has_cases = cell_counts.any(1)
    is_within_case_ages = np.maximum.accumulate(has_cases) & np.maximum.accumulate(has_cases[::-1])[::-1]
    if not has_cases.any():
        raise DataError("every count is zero")
    ages, periods = _find_largest_block(is_complete & is_within_case_ages[:, None], width)
    period_starts = (last_start + year_step - width * np.arange(period_count, 0, -1))[periods]
    return LexisTable(
        counts=cell_counts[ages, periods],
        person_years=cell_person_years[ages, periods],
        ages=age_origin + width * (np.arange(ages.start, ages.stop) + 0.5),
        periods=period_starts + (width - year_step + period_length) / 2,
        width_years=width,
        first_year=int(period_starts[0]),
        last_year=int(period_starts[-1]) + width - year_step + period_length - 1,
    )


def _find_mode(values: np.ndarray) -> int:
    return int(np.bincount(values.astype(int)).argmax())


def _find_largest_block(is_complete: np.ndarray, width_years: int) -> tuple[slice, slice]:
    """Return the consecutive ages and periods with the most cells, all of them complete. A tie takes later periods."""
    best_cell_count, best_block = 0, None
    period_count = is_complete.shape[1]
    for period_span in range(period_count, MIN_GROUP_COUNT - 1, -1):
        if period_span * is_complete.any(1).sum() <= best_cell_count:
            break
        for start in range(period_count - period_span, -1, -1):
            periods = slice(start, start + period_span)
            age_runs = np.flatnonzero(np.diff(is_complete[:, periods].all(1), prepend=0, append=0)).reshape(-1, 2)
            for first_age, end_age in age_runs:
                age_count = int(end_age - first_age)
                if age_count >= MIN_GROUP_COUNT and age_count * period_span > best_cell_count:
                    best_cell_count, best_block = age_count * period_span, (slice(first_age, end_age), periods)
    if best_block is None:
        raise DataError(
            f"fewer than {MIN_GROUP_COUNT} consecutive {width_years}-year age groups are complete in "
            f"{MIN_GROUP_COUNT} consecutive {width_years}-year periods"
        )
    return best_block
