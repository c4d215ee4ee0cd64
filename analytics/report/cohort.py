"""Blocks that describe a cohort: the flow chart, the size of each split, Table 1 and the cases by quarter."""

from collections.abc import Sequence
from functools import partial
from itertools import pairwise

import numpy as np
import polars as pl

from analytics.report import risk_figures
from analytics.report.blocks import HIDDEN, Block, Cell, Figure, Number, Table
from analytics.report.characteristics import build_characteristics_table
from analytics.report.cohort_counts import DescribedCohort
from analytics.report.context import ReportContext
from analytics.report.coverage import build_coverage_table, build_quarter_blocks
from analytics.report.suppression import SuppressionPolicy

SPLIT_TITLES = ("Training", "Validation", "Test", "All")


def build_cohort_blocks(context: ReportContext, cohort: DescribedCohort, listed_features: list[str]) -> list[Block]:
    """Describe `cohort` as the marts hold it. Table 1 has `listed_features` before other features."""
    policy = context.policy
    return [
        build_flow_chart(cohort, policy),
        build_split_table(cohort, policy),
        build_characteristics_table(cohort, listed_features, policy),
        build_coverage_table(context.read_mart("source_coverage", cohort.counts.name)),
        *build_quarter_blocks(cohort.counts.quarters, policy, [counts.quarters for counts in cohort.group]),
    ]


def build_flow_chart(cohort: DescribedCohort, policy: SuppressionPolicy) -> Figure:
    size = cohort.counts.size
    descriptions = cohort.counts.attrition["description"].to_list()
    person_counts = cohort.counts.attrition["persons"].to_numpy()
    differences = [_align_steps(other.attrition, descriptions) - person_counts for other in cohort.earlier_cohorts]
    visible_steps = policy.select_attrition_steps(np.column_stack([person_counts, *differences]))
    boxes = []
    for previous_step, step in pairwise([-1, *visible_steps]):
        first_description, *merged_descriptions = descriptions[previous_step + 1 : step + 1]
        boxes.append(("; ".join([first_description, *map(str.lower, merged_descriptions)]), int(person_counts[step])))
    earlier_sizes = [other.size for other in cohort.earlier_cohorts]
    is_control_count_safe = not (
        policy.has_small_count(size.distinct_control_count)
        or policy.has_small_difference(
            size.distinct_control_count,
            [size.case_count * size.controls_per_case, size.control_count]
            + [other.distinct_control_count for other in earlier_sizes],
        )
    )
    caption = "A person can be a control in several sets."
    incomplete_count = size.incomplete_set_count
    if incomplete_count and not policy.has_small_difference(
        incomplete_count, [0, size.case_count, *(other.incomplete_set_count for other in earlier_sizes)]
    ):
        caption += f" {incomplete_count:,} cases have fewer than {size.controls_per_case} controls."
    if len(visible_steps) < len(person_counts):
        caption += f" Steps are joined where one would leave out {policy.limit} people or fewer"
        caption += ", or differ by so few from another cohort's." if earlier_sizes else "."
    control_count = size.distinct_control_count if is_control_count_safe else None
    all_boxes = [*boxes, (risk_figures.CONTROLS_LABEL, control_count)] if control_count else boxes
    return Figure(
        "From the data to the cohort",
        partial(risk_figures.draw_flow_chart, boxes=boxes, control_count=control_count),
        caption,
        height_inches=0.5 + 0.85 * len(all_boxes),
        data=pl.DataFrame(all_boxes, ["step", "people"], orient="row"),
    )


def build_split_table(cohort: DescribedCohort, policy: SuppressionPolicy) -> Table:
    """Tabulate the population at risk. If one split's count is hidden, so are the others, which would determine it."""

    def read_counts(splits: pl.DataFrame, column: str) -> np.ndarray:
        counts = splits[column].to_numpy()
        return np.append(counts, counts.sum())

    def build_cells(column: str, totals: Sequence[int] = ()) -> list[Cell]:
        counts = read_counts(cohort.counts.splits, column)
        earlier_counts = [read_counts(other.splits, column) for other in cohort.earlier_cohorts]
        if policy.has_small_difference(counts[-1], [0, *totals, *(each[-1] for each in earlier_counts)]):
            return [HIDDEN] * len(counts)
        if policy.has_small_difference(counts, [0, *earlier_counts]):
            return [*[HIDDEN] * (len(counts) - 1), int(counts[-1])]
        return counts.tolist()

    splits = cohort.counts.splits
    case_cells, outcome_cells = build_cells("cases"), build_cells("outcomes")
    caption = (
        "People are at risk on the days of the study period on which they are eligible, up to their outcome. "
        "Deaths are those without the outcome. A case is an outcome that has a matched control."
    )
    unmatched_counts = read_counts(splits, "outcomes") - read_counts(splits, "cases")
    earlier_unmatched_counts = [
        read_counts(other.splits, "outcomes") - read_counts(other.splits, "cases") for other in cohort.earlier_cohorts
    ]
    if policy.has_small_difference(unmatched_counts, [0, *earlier_unmatched_counts]):
        ranges = policy.bin_counts(unmatched_counts)
        outcome_cells = [
            f"{cases + minimum:,}–{cases + maximum:,}" if isinstance(cases, int) else HIDDEN
            for cases, minimum, maximum in zip(case_cells, ranges.minimum, ranges.maximum, strict=True)
        ]
        caption += " Outcomes are ranges, since their numbers would tell how few have no control."
    person_cells = build_cells("persons", totals=[cohort.counts.attrition["persons"][0]])
    year_cells = [Number(years, digits=0) for years in read_counts(splits, "person_years").tolist()]
    rows = zip(SPLIT_TITLES, person_cells, year_cells, build_cells("deaths"), outcome_cells, case_cells, strict=True)
    return Table(
        "People and follow-up in each split",
        ["Split", "People at risk", "Years of follow-up", "Deaths", "Outcomes", "Cases"],
        [row for row, person_count in zip(rows, read_counts(splits, "persons"), strict=True) if person_count],
        caption,
    )


def _align_steps(attrition: pl.DataFrame, descriptions: Sequence[str]) -> np.ndarray:
    """Return the counts of `attrition` at the steps `descriptions`. A step that it lacks leaves out nobody."""
    counts = dict(attrition.select("description", "persons").rows())
    return pl.Series(map(counts.get, descriptions)).forward_fill().to_numpy()
