"""Suppression of counts of 1 to 10 people, including counts that a difference or a percentage would disclose.

Blanking a small cell is insufficient, because the other cells and their total determine it. Groups are therefore
merged until none is small, and cells that cannot be merged are published as ranges.
"""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

Z_95 = 1.959964  # the standard normal quantile of a two-sided 95% interval
ROUNDING_TOLERANCE = 1e-9
# A whole number before a noun that counts people or their records, with at most one word between them.
PERSON_COUNT_PATTERN = re.compile(
    r"(?<![\w.,–-])(\d+) ((?:[a-z]+ )?)(image|scan|patient|person|people|case|control|outcome|death)s?\b"
)


@dataclass(frozen=True)
class CellRanges:
    """The published inclusive bounds of each cell of a confusion matrix."""

    minimum: np.ndarray
    maximum: np.ndarray
    bin_width: int = 1

    @property
    def is_exact(self) -> bool:
        return bool((self.minimum == self.maximum).all())


@dataclass(frozen=True)
class SuppressionPolicy:
    """A count is small if it is from 1 to `limit`. A `limit` of 0 disables suppression."""

    limit: int = 10

    def has_small_count(self, *counts: ArrayLike) -> bool:
        return any(((array > 0) & (array <= self.limit)).any() for array in map(np.asarray, counts))

    def has_small_part_or_complement(self, part: int, total: int) -> bool:
        return self.has_small_count(part, total - part)

    def has_small_difference(self, counts: ArrayLike, other_counts: Iterable[ArrayLike]) -> bool:
        """Return whether `counts` differs from one of `other_counts` by a small count, in any element."""
        return self.has_small_count(*(np.abs(np.asarray(counts) - np.asarray(other)) for other in other_counts))

    def bin_counts(self, counts: np.ndarray) -> CellRanges:
        """Return the bin of each count: 0-10, 11-20 and so on."""
        return _bin_counts(counts, self.limit)

    def suppress_counts_in_text(self, text: str) -> str:
        """Replace each small count of people in a run's warning, such as "3 patients", with "1–10 patients"."""

        def replace_count(match: re.Match[str]) -> str:
            count, adjective, noun = match.groups()
            plural = "people" if noun in ("person", "people") else f"{noun}s"
            return f"1–{self.limit} {adjective}{plural}" if self.has_small_count(int(count)) else match[0]

        return PERSON_COUNT_PATTERN.sub(replace_count, text)

    def merge_rows(self, counts: ArrayLike) -> list[range]:
        """Group adjacent rows so that no group has a small column sum. Return no groups if a column total is small."""
        rows = np.asarray(counts)
        if self.has_small_count(rows.sum(axis=0)):
            return []
        cumulative_counts = rows.cumsum(axis=0)
        groups = []
        start = 0
        for stop in range(1, len(rows) + 1):
            remaining_counts = cumulative_counts[-1] - cumulative_counts[stop - 1]
            if not self.has_small_count(rows[start:stop].sum(axis=0), remaining_counts):
                groups.append(range(start, stop))
                start = stop
        return groups

    def select_safe_indices(self, cumulative_counts: ArrayLike) -> list[int]:
        """Select rows of `cumulative_counts` so that none is small and no two differ by a small count."""
        rows = np.asarray(cumulative_counts)
        increments = np.diff(rows, axis=0, prepend=np.zeros_like(rows[:1]))
        return [group[-1] for group in self.merge_rows(increments)]

    def select_attrition_steps(self, remaining_counts: np.ndarray) -> list[int]:
        """Select the flow chart's steps, starting from the last, whose count other tables also publish.

        A row of `remaining_counts` has a step's count, and its difference from that of each overlapping cohort.
        """
        steps: list[int] = []
        for step in reversed(range(len(remaining_counts))):
            if not self.has_small_difference(remaining_counts[step], [0, *remaining_counts[steps[:1]]]):
                steps.insert(0, step)
        return steps

    def select_roc_points(self, positives: np.ndarray, operating_point: np.ndarray | None = None) -> np.ndarray:
        """Thin an ROC curve, whose steps are individual people. A row of `positives` is (true, false) positives.

        `operating_point` is published elsewhere, so no selected point may differ from it by a small count either.
        """
        if operating_point is None:
            return positives[self.select_safe_indices(positives)]
        points_before = np.vstack([positives[(positives <= operating_point).all(axis=1)], operating_point])
        offsets_after = positives[(positives >= operating_point).all(axis=1)] - operating_point
        points_after = operating_point + self.select_roc_points(offsets_after)
        return np.vstack([self.select_roc_points(points_before), points_after])

    def is_odds_ratio_disclosive(self, lower: float | None, upper: float | None) -> bool:
        """Return whether the odds ratio may have a small cell, which could be solved for from it and its interval.

        The variance of the log odds ratio is at least 1/n for every cell n, so a narrow interval excludes small cells.
        """
        if not lower or not upper:
            return bool(self.limit)
        variance = (math.log(upper / lower) / (2 * Z_95)) ** 2
        return self.limit * variance >= 1 - ROUNDING_TOLERANCE

    def round_proportions(self, proportions: np.ndarray, person_count: int) -> np.ndarray:
        """Round `proportions` of `person_count` to multiples of two people, so that one person is not resolved."""
        return np.round(proportions * person_count / 2) * 2 / person_count if self.limit else proportions

    def compute_cell_ranges(self, image_counts: np.ndarray, patient_counts: np.ndarray) -> CellRanges:
        """Return a confusion matrix exactly or, if a cell has a small patient count, as bins of 0-10, 11-20 and so on.

        Class sizes may be published elsewhere. The range of each row's largest cell is therefore derived from the
        binned row total and the other cells' ranges, so that subtracting it from the class size discloses nothing.
        """
        small_mask = (patient_counts > 0) & (patient_counts <= self.limit)
        if not small_mask.any():
            return CellRanges(image_counts, image_counts)
        bin_width = self.limit * math.ceil(image_counts[small_mask].max() / self.limit)
        cells = _bin_counts(image_counts, bin_width)
        totals = _bin_counts(image_counts.sum(axis=1, keepdims=True), bin_width)
        derived_minimum = totals.minimum - (cells.maximum.sum(axis=1, keepdims=True) - cells.maximum)
        derived_maximum = totals.maximum - (cells.minimum.sum(axis=1, keepdims=True) - cells.minimum)
        largest_mask = np.arange(len(image_counts)) == image_counts.argmax(axis=1)[:, None]
        return CellRanges(
            np.where(largest_mask, derived_minimum.clip(0), cells.minimum),
            np.where(largest_mask, derived_maximum, cells.maximum),
            bin_width,
        )

    def is_accuracy_disclosive(self, image_counts: np.ndarray, ranges: CellRanges) -> bool:
        """Return whether the error count, which the accuracy discloses, is small or could determine a binned cell."""
        if ranges.is_exact:
            return False
        if not _has_dominant_diagonal(image_counts) or image_counts.diagonal().min() <= ranges.bin_width:
            return True
        error_count, min_error_count, max_error_count = map(
            _count_errors, (image_counts, ranges.minimum, ranges.maximum)
        )
        return not max(min_error_count + 1, ranges.bin_width) < error_count < max_error_count

    def compute_accuracy_bound(
        self, image_counts: np.ndarray, patient_counts: np.ndarray, ranges: CellRanges
    ) -> tuple[int, float]:
        """Return an upper bound of the error count, and the lower bound of the accuracy that follows from it.

        The error count is binned like a cell, but always leaves one bin width above the published minimums. Where
        errors are the largest cell of a row, that bin and the class size could determine a cell, so `ranges` is used.
        The total is binned if a class is small, since the other class sizes may be published.
        """
        max_error_count = _count_errors(ranges.maximum)
        if _has_dominant_diagonal(image_counts):
            binned_count = int(_bin_counts(np.array(_count_errors(image_counts)), ranges.bin_width).maximum)
            max_error_count = min(max_error_count, max(binned_count, _count_errors(ranges.minimum) + ranges.bin_width))
        total = np.array(image_counts.sum())
        if self.has_small_count(patient_counts.sum(axis=1)):
            total = _bin_counts(total, ranges.bin_width).minimum
        return max_error_count, max(0.0, 1 - max_error_count / max(int(total), 1))


def _has_dominant_diagonal(counts: np.ndarray) -> bool:
    return bool((counts.argmax(axis=1) == np.arange(len(counts))).all())


def _count_errors(counts: np.ndarray) -> int:
    return int(counts.sum() - counts.trace())


def _bin_counts(counts: np.ndarray, bin_width: int) -> CellRanges:
    maximum = np.maximum(-(-counts // bin_width), 1) * bin_width
    return CellRanges(np.where(maximum > bin_width, maximum - bin_width + 1, 0), maximum, bin_width)
