"""The tables from which a reader can compute an absolute risk."""

import polars as pl

from analytics.report.blocks import HIDDEN, Block, Cell, Note, Number, Table
from analytics.report.context import ReportContext
from analytics.run_history import RunRecord

COEFFICIENT_DIGITS = 5
RATE_UNIT = 100_000  # person-years
MAX_PARTIAL_TERMS = 20  # of a network, whose terms are not the whole model
EXPORT_TEXT = "`analytics model export` writes all of it, as JSON and safetensors."
RISK_FORMULA = (
    "Divide the horizon into years and any remainder. For each, take t as its midpoint and a as the age then. Each "
    "rate is its baseline at a, times exp of the sum of coefficient × term. With h and d the rates of the outcome and "
    "of death times the period's length, and S the chance of neither event before it, the period adds "
    "S × (1 − exp(−h − d)) × h / (h + d) to the risk."
)


def build_equation_blocks(context: ReportContext, run: RunRecord) -> list[Block]:
    """Return no blocks for a run of format 1, which did not store the model."""
    baselines = context.read_results("baseline_hazards", run)
    if baselines.is_empty():
        return []
    blocks = [_build_coefficient_block(context, run)]
    models = list(run.metadata["hazard_sources"])
    for model in models:
        suffix = f" of {model}" if len(models) > 1 else ""
        terms = context.read_results("hazard_coefficients", run, model=model).sort("position")
        blocks += [_build_baseline_table(baselines.filter(model=model), suffix), _build_term_table(terms, suffix)]
    return blocks


def _build_coefficient_block(context: ReportContext, run: RunRecord) -> Block:
    scorer = run.metadata["scorer"]
    if scorer == "trees":
        return Note(f"The log relative risk r comes from trees, which are too many to print. {EXPORT_TEXT}")
    terms = context.read_results("risk_coefficients", run).sort(-pl.col("coefficient").abs(), "feature")
    if terms.is_empty() and scorer == "regression":
        return Note("The model has no feature, so the log relative risk r is 0 for everyone.")
    caption = (
        "The log relative risk r is the sum of coefficient × term. They are fitted to predict, and are not effects."
    )
    if scorer == "network":
        terms = terms.head(MAX_PARTIAL_TERMS)
        caption = f"These are the largest terms. The log relative risk r also has hidden layers: {EXPORT_TEXT}"
    rows: list[list[Cell]] = [
        [
            row["feature"],
            row["title"],
            row["term"],
            HIDDEN if context.policy.has_small_count(row["persons"] or 0) else _format_coefficient(row["coefficient"]),
        ]
        for row in terms.to_dicts()
    ]
    columns = ["Feature", "Title", "Term", "Coefficient"]
    title = "Coefficients of the relative risk"
    return Table(title, columns, rows, caption, label_column_count=3, is_collapsed=True, is_wide=True)


def _build_baseline_table(baselines: pl.DataFrame, title_suffix: str) -> Table:
    women, men = (baselines.filter(sex=sex).sort("age") for sex in ("F", "M"))
    rates = [table[column] * RATE_UNIT for column in ("outcome_rate", "death_rate") for table in (women, men)]
    rows: list[list[Cell]] = [
        [str(age), *map(Number.with_significant_digits, values)]
        for age, *values in zip(women["age"], *rates, strict=True)
    ]
    return Table(
        f"Baseline hazards{title_suffix}",
        ["Age", "Outcome, women", "Outcome, men", "Death, women", "Death, men"],
        rows,
        f"Rates per {RATE_UNIT:,} person-years at each exact age, where every term of the next table is 0. Between and "
        "beyond these ages, the logarithm of a rate is linear.",
        is_collapsed=True,
    )


def _build_term_table(terms: pl.DataFrame, title_suffix: str) -> Table:
    rows: list[list[Cell]] = [
        [term, _format_coefficient(outcome), _format_coefficient(death)]
        for term, outcome, death in terms.select("term", "outcome_coefficient", "death_coefficient").rows()
    ]
    caption = (
        "r is the log relative risk, and y the years of the look-back in which the person was observed. "
        f"clip(x, low, high) limits x to that range, and a condition is 1 if true. {RISK_FORMULA}"
    )
    return Table(f"Hazard coefficients{title_suffix}", ["Term", "Outcome", "Death"], rows, caption, is_collapsed=True)


def _format_coefficient(value: float) -> Number:
    return Number(value, digits=COEFFICIENT_DIGITS)
