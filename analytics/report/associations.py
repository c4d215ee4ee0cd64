"""Blocks for the runs of `analytics estimate`: each exposure's crude and adjusted odds ratio."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import polars as pl

from analytics.report import risk_figures
from analytics.report.blocks import HIDDEN, Block, Cell, Figure, Number, Table
from analytics.report.context import ReportContext
from analytics.report.factors import format_feature
from analytics.report.suppression import SuppressionPolicy
from analytics.run_history import RunRecord
from warehouse.results.evaluation import EVER_AGAINST_NEVER

TITLE = "Crude and adjusted odds ratios"


@dataclass(frozen=True)
class ExposureResult:
    """The publishable results of one exposure."""

    run: RunRecord
    name: str
    comparison: str
    percentages: list[Cell]  # of the cases and of the controls who are exposed
    crude: Cell
    adjusted: Cell

    @property
    def label(self) -> str:
        return self.name if self.comparison == EVER_AGAINST_NEVER else f"{self.name}, {self.comparison}"


def read_exposure_results(context: ReportContext, runs: Sequence[RunRecord]) -> list[ExposureResult]:
    results = []
    for run in runs:
        for rows in context.read_results("associations", run).sort("exposure", "adjusted").partition_by("exposure"):
            crude, adjusted = rows.to_dicts()
            results.append(
                ExposureResult(
                    run,
                    format_feature(crude["exposure"], crude["title"]),
                    crude["comparison"],
                    [_build_percentage_cell(crude, group, context.policy) for group in ("cases", "controls")],
                    build_odds_ratio_cell(crude, context.policy),
                    build_odds_ratio_cell(adjusted, context.policy),
                )
            )
    return results


def build_association_blocks(
    results: Sequence[ExposureResult], policy: SuppressionPolicy, show_percentages: bool
) -> list[Block]:
    """Draw and tabulate `results`. Percentages can give counts, which a caller may need to hide."""
    caption = "By conditional logistic regression in all matched sets, allowing for people who are in several."
    points = pl.DataFrame(
        [
            (result.label, model, ratio.value, ratio.lower, ratio.upper)
            for result in results
            for model, ratio in (("Crude", result.crude), ("Adjusted", result.adjusted))
            if isinstance(ratio, Number)
        ],
        ["label", "series", "value", "lower", "upper"],
        orient="row",
    )
    blocks: list[Block] = []
    if points.height:
        draw_content = partial(risk_figures.draw_odds_ratio_pairs, points=points)
        height = 1.4 + 0.5 * points["label"].n_unique()
        blocks.append(Figure("Associations with the outcome", draw_content, caption, height_inches=height, data=points))
    percentage_columns = ["Exposed, % of cases", "Exposed, % of controls"] if show_percentages else []
    rows = [
        [
            result.name,
            result.comparison,
            ", ".join([*result.run.metadata["adjust"], "years observed"]),
            *(result.percentages if show_percentages else []),
            result.crude,
            result.adjusted,
        ]
        for result in results
    ]
    if any(HIDDEN in row for row in rows):
        caption += f" A ratio is hidden when it may rest on {policy.limit} people or fewer."
    columns = ["Exposure", "Comparison", "Adjusted for", *percentage_columns, "Crude", "Adjusted"]
    return [*blocks, Table(TITLE, columns, rows, caption, label_column_count=3, is_wide=True)]


def build_odds_ratio_cell(row: dict[str, Any], policy: SuppressionPolicy) -> Cell:
    if row["exposed_cases"] is None:
        is_disclosive = policy.has_small_count(row["cases"]) or policy.is_odds_ratio_disclosive(
            row["lower"], row["upper"]
        )
    else:
        is_disclosive = any(
            policy.has_small_part_or_complement(row[f"exposed_{group}"], row[group]) for group in ("cases", "controls")
        )
    if is_disclosive:
        return HIDDEN
    if row["odds_ratio"] is None:
        return "unbounded"
    return Number.from_row(row, "odds_ratio", digits=3 if row["exposed_cases"] is None else 2)


def _build_percentage_cell(row: dict[str, Any], group: str, policy: SuppressionPolicy) -> Cell:
    if (count := row[f"exposed_{group}"]) is None:
        return None
    return (
        HIDDEN if policy.has_small_part_or_complement(count, row[group]) else Number(100 * count / row[group], digits=0)
    )
