"""Blocks for one selection run: the LASSO path, and the odds ratios of the selected factors."""

from functools import partial
from typing import Any

import polars as pl

from analytics.report import risk_figures
from analytics.report.blocks import HIDDEN, Block, Cell, Figure, Note, Number, Table
from analytics.report.context import ReportContext
from analytics.report.suppression import SuppressionPolicy
from analytics.run_history import RunRecord

MAX_FOREST_PLOT_ROWS = 25
MAX_LASSO_PATH_CURVES = 60
NAMED_KINDS = ("covariate", "measurement", "list")  # their codes are names that the user chose


def format_feature(feature: str, title: str | None) -> str:
    """Return the name and title of a feature. An ICD-9 code has no prefix, and a title never repeats the code."""
    kind, _, code = feature.partition(":")
    if title and (kind in ("care", "score") or (kind in NAMED_KINDS and title.startswith(code))):
        return title
    name = feature.removeprefix("icd9:")
    return name if not title or title == code else f"{name} {title}"


def build_factor_blocks(context: ReportContext, run: RunRecord) -> list[Block]:
    factors = context.read_results("factors", run).sort("chi2_p", "feature")
    if factors.is_empty():
        return []
    selected_factors = factors.filter("selected")
    blocks: list[Block] = []
    lasso_path = context.query_dataframe("lasso_path.sql", run_id=run.run_id, max_curves=MAX_LASSO_PATH_CURVES)
    if lasso_path.height:
        screened_count = factors["lasso_coefficient"].count()
        caption = (
            f"Of {factors.height:,} features, {screened_count:,} entered the LASSO "
            f"and {selected_factors.height:,} were selected. "
            "Selected features are in colour, and the dotted line is the penalty that cross-validation chose."
        )
        if screened_count > MAX_LASSO_PATH_CURVES:
            caption += f" The {MAX_LASSO_PATH_CURVES} strongest are drawn."
        selected_codes = selected_factors["feature"].to_list()
        draw_content = partial(risk_figures.draw_lasso_path, lasso_path=lasso_path, selected_codes=selected_codes)
        blocks.append(Figure("The LASSO path", draw_content, caption, height_inches=3.8))
    if selected_factors.is_empty():
        return [*blocks, Note(f"None of the {factors.height:,} candidate features was selected as a factor.")]
    return blocks + _build_odds_ratio_blocks(selected_factors, context.policy)


def _build_odds_ratio_blocks(factors: pl.DataFrame, policy: SuppressionPolicy) -> list[Block]:
    def build_cell(factor: dict[str, Any], prefix: str = "") -> Cell:
        value, lower, upper = (factor[prefix + column] for column in ("odds_ratio", "lower", "upper"))
        if policy.is_odds_ratio_disclosive(lower, upper):
            return HIDDEN
        return "unbounded" if value is None else Number(value, lower, upper)

    def build_stability_cell(factor: dict[str, Any]) -> Cell:
        return "kept" if factor["kept"] else f"{factor['stability']:.0%}"

    has_stability = factors["stability"].count() > 0  # the paper's recipe and format 1 have none
    rows = [
        (
            format_feature(factor["feature"], factor["title"]),
            build_cell(factor),
            build_cell(factor, "adjusted_"),
            *([build_stability_cell(factor)] if has_stability else []),
        )
        for factor in factors.to_dicts()
    ]
    plotted_ratios = [(str(row[0]), row[1]) for row in rows if isinstance(row[1], Number)][:MAX_FOREST_PLOT_ROWS]
    plotted_ratios.sort(key=lambda item: -(item[1].value or 0))
    caption = "Ever against never recorded, in the validation and test sets, which selection did not see."
    if factors["increment"].count() or factors["feature"].str.starts_with("covariate:").any():
        caption += " The title of a measured value or a covariate gives its increment or its reference level."
    blocks: list[Block] = []
    if plotted_ratios:
        figure_caption = caption
        if len(plotted_ratios) < len(rows):
            figure_caption += f" It shows {len(plotted_ratios)} of the {len(rows)} factors."
        draw_content = partial(risk_figures.draw_forest_plot, odds_ratios=plotted_ratios)
        height = max(2.4, 0.9 + 0.36 * len(plotted_ratios))
        blocks.append(Figure("Odds ratios of the factors", draw_content, figure_caption, height_inches=height))
    if any(HIDDEN in row for row in rows):
        caption += f" A ratio is hidden when it may rest on {policy.limit} people or fewer."
    if has_stability:
        caption += " Stability is the share of subsamples of the training sets in which the factor is selected."
    table = Table(
        "Selected factors",
        ["Factor", "Odds ratio", "Adjusted for the other factors", *(["Stability"] if has_stability else [])],
        rows,
        caption,
        is_collapsed=len(rows) > MAX_FOREST_PLOT_ROWS,
        is_wide=bool(plotted_ratios),
    )
    return [*blocks, table]
