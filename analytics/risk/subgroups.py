"""Subgroups of matched sets by the sex, age and index date of their cases."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import polars as pl

MIN_SUBGROUP_CASES = 20
AGE_BAND_YEARS = 10
MAX_PERIOD_COUNT = 4
SEX_NAMES = {"F": "Female", "M": "Male"}


@dataclass(frozen=True)
class Subgroup:
    dimension: str
    name: str
    mask: np.ndarray


def list_subgroups(rows: pl.DataFrame) -> Iterator[Subgroup]:
    """Yield all `rows`, and then their subgroups. Decades of age and years are merged to have enough cases."""
    is_case = rows["is_case"].to_numpy()
    yield Subgroup("all", "All", np.ones(rows.height, bool))
    for sex in rows["sex"].unique().sort():
        yield Subgroup("sex", SEX_NAMES.get(sex, sex), (rows["sex"] == sex).to_numpy())

    ages = rows.select(pl.col("age").filter("is_case").first().over("set_id")).to_series().to_numpy()
    age_cuts = _choose_cuts(ages[is_case] // AGE_BAND_YEARS * AGE_BAND_YEARS, MIN_SUBGROUP_CASES)
    bands = np.digitize(ages, age_cuts)
    for band, name in enumerate(format_age_bands(age_cuts)):
        yield Subgroup("age", name, bands == band)

    years = rows["index_date"].dt.year().to_numpy()
    # A fraction of one more than the maximum lets whole years form that many periods of about equal size.
    year_cuts = _choose_cuts(years[is_case], max(MIN_SUBGROUP_CASES, is_case.sum() // (MAX_PERIOD_COUNT + 1) + 1))
    for start, stop in pairwise([years.min(), *year_cuts, years.max() + 1]):
        name = f"{start} to {stop - 1}" if stop - start > 1 else str(start)
        yield Subgroup("period", name, (years >= start) & (years < stop))


def format_age_bands(cuts: list[int]) -> list[str]:
    """Name the bands between the ages `cuts`. The outer bands are open-ended, to hide the minimum and maximum age."""
    if not cuts:
        return ["All ages"]
    inner_names = [f"Age {start} to {stop - 1}" for start, stop in pairwise(cuts)]
    return [f"Age under {cuts[0]}", *inner_names, f"Age {cuts[-1]} or over"]


def _choose_cuts(values: np.ndarray, min_count: int) -> list[int]:
    """Return the lowest value of each interval but the first, so that each has at least `min_count` of `values`."""
    cuts = []
    previous_count = 0
    for value, lower_count in zip(*np.unique(np.sort(values), return_index=True), strict=True):
        if min(lower_count - previous_count, len(values) - lower_count) >= min_count:
            cuts.append(int(value))
            previous_count = int(lower_count)
    return cuts
