"""The counts that describe each cohort, and the cohorts whose counts a reader can subtract from them.

Two cohorts that share most of their cases differ by a group of people, whose counts are the differences of theirs.
Such cohorts therefore merge their age bands and quarters alike, and a later one hides any other count that differs
from an earlier one's by a small count.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import polars as pl

from analytics.report.blocks import Note
from analytics.report.context import ReportContext
from analytics.report.suppression import SuppressionPolicy


@dataclass(frozen=True, kw_only=True)
class CohortSize:
    """The row that matched_sets.sql returns."""

    case_count: int
    control_count: int  # counts a person once per matched set
    distinct_control_count: int
    controls_per_case: int  # in the largest set
    incomplete_set_count: int  # sets with fewer than `controls_per_case` controls


@dataclass(frozen=True, kw_only=True, eq=False)
class CohortCounts:
    """One cohort's rows of the descriptive marts."""

    name: str
    size: CohortSize
    attrition: pl.DataFrame  # the steps that define the cases, in order
    characteristics: pl.DataFrame
    means: pl.DataFrame
    quarters: pl.DataFrame
    splits: pl.DataFrame  # from split_sizes.sql


@dataclass(frozen=True)
class DescribedCohort:
    """A cohort whose counts are published, and the published cohorts that overlap it."""

    counts: CohortCounts
    group: Sequence[CohortCounts]  # in the report's order, with `counts` among them

    @property
    def earlier_cohorts(self) -> Sequence[CohortCounts]:
        return self.group[: self.group.index(self.counts)]


def read_described_cohorts(context: ReportContext, names: Sequence[str]) -> dict[str, DescribedCohort | Note]:
    """Return each of the cohorts `names`, or the reason why it cannot be described. The marts must be current."""
    policy = context.policy
    overlaps = set(context.query_dataframe("overlapping_cohorts.sql").rows()) if len(names) > 1 else set()
    groups: list[list[CohortCounts]] = []
    cohorts: dict[str, DescribedCohort | Note] = {}
    for name in names:
        counts = _read_counts(context, name)
        case_count = counts.size.case_count
        linked_groups = [group for group in groups if any((name, other.name) in overlaps for other in group)]
        close_names = [
            other.name
            for group in linked_groups
            for other in group
            if policy.has_small_difference(case_count, [other.size.case_count])
        ]
        if not case_count:
            cohorts[name] = Note("The cohort has no cases.")
        elif policy.has_small_count(case_count):
            cohorts[name] = Note(f"The cohort has {policy.limit} cases or fewer, too few to describe.")
        elif close_names:
            cohorts[name] = Note(
                f"The cohort is not described, because it differs from {close_names[0]} by {policy.limit} cases or "
                "fewer, and a subtraction would tell their number."
            )
        else:
            if not linked_groups:
                groups.append([])
            group = (linked_groups or groups[-1:])[0]
            group.append(counts)
            cohorts[name] = DescribedCohort(counts, group)
    return cohorts


def merge_aligned_rows(tables: Sequence[pl.DataFrame], key: str, policy: SuppressionPolicy) -> list[pl.Series]:
    """Group the values of `key` in `tables`, one table per cohort, so that no count is small in any of them.

    Nor is any difference between two tables' `cases`. All columns but `key` are counts.
    """
    keys = pl.concat(table.select(key) for table in tables).unique().sort(key)
    aligned_tables = [keys.join(table, on=key, how="left", maintain_order="left").fill_null(0) for table in tables]
    differences = [abs(first["cases"] - second["cases"]) for first, second in combinations(aligned_tables, 2)]
    columns = np.column_stack([*(table.drop(key).to_numpy() for table in aligned_tables), *differences])
    return [keys[key][group.start : group.stop] for group in policy.merge_rows(columns)]


def _read_counts(context: ReportContext, name: str) -> CohortCounts:
    return CohortCounts(
        name=name,
        size=CohortSize(**context.query_dataframe("matched_sets.sql", cohort=name).row(0, named=True)),
        attrition=context.read_mart("cohort_attrition", name).filter(kind="remaining").sort("step"),
        characteristics=context.read_mart("cohort_characteristics", name),
        means=context.read_mart("cohort_means", name),
        quarters=context.read_mart("cases_by_quarter", name),
        splits=context.query_dataframe("split_sizes.sql", cohort=name),
    )
