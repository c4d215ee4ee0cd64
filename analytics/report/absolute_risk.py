"""Blocks that validate absolute risks: calibration, discrimination and the net benefit of screening."""

from collections.abc import Mapping
from functools import partial

import numpy as np
import polars as pl

from analytics.report.absolute_risk_figures import draw_calibration, draw_net_benefit
from analytics.report.blocks import HIDDEN, Block, Cell, Figure, Note, Number, Table
from analytics.report.context import ReportContext
from analytics.report.risk_equation import build_equation_blocks
from analytics.report.suppression import Z_95, SuppressionPolicy
from analytics.run_history import RunRecord

METRIC_TITLES = {
    "observed_over_expected": "Observed over expected outcomes",
    "calibration_slope": "Calibration slope",
    "auroc": "AUROC",
    "auroc_age_sex": "AUROC of age and sex alone",
    "brier": "Brier score",
}
METRIC_DIGITS = {"brier": 4}  # it is about as small as the risk
SUBGROUP_METRICS = ("observed_over_expected", "calibration_slope", "auroc", "brier")
SUBGROUP_LABELS = {"sex": "{}", "age": "Age {}", "period": "From {}"}
SEX_TITLES = {"F": "Women", "M": "Men"}
NOT_ESTIMABLE = "not estimable"
NET_BENEFIT_TITLES = {
    "net_benefit": "By the model",
    "net_benefit_of_age_and_sex": "By age and sex",
    "net_benefit_of_screening_all": "Everyone",
}


def build_absolute_risk_blocks(context: ReportContext, run: RunRecord) -> list[Block]:
    return [*_build_validation_blocks(context, run), *build_equation_blocks(context, run)]


def _build_validation_blocks(context: ReportContext, run: RunRecord) -> list[Block]:
    """An imported model is shown as published and as recalibrated, side by side."""
    policy = context.policy
    all_deciles = context.read_results("risk_calibration", run).sort("model", "tenth")
    metrics = context.read_results("risk_validation", run)
    if all_deciles.is_empty():
        reasons = metrics["reason"].drop_nulls().unique().sort()
        return [Note(" ".join(["Absolute risks were estimated, but not validated.", *reasons]))]
    groups = {
        str(model): merged.with_columns(pl.col("expected", "observed", "lower", "upper") * 100)
        for (model,), deciles in all_deciles.group_by("model", maintain_order=True)
        if (merged := merge_calibration_deciles(deciles, policy)).height
    }
    if len(groups) > 1:
        first_totals, second_totals = (
            table.select("persons", "outcomes").sum().to_numpy() for table in groups.values()
        )
        if policy.has_small_count(np.abs(first_totals - second_totals)):
            groups.popitem()
    if not groups:
        return [Note(f"The check of absolute risks is hidden: it rests on {policy.limit} people or fewer.")]
    years, start_date = all_deciles.select("years", "as_of").row(0)
    splits = dict(metrics.select("model", "split").rows())
    samples = [
        f"{model}, in {table['persons'].sum():,} {'' if splits.get(model) == 'all' else 'test '}people"
        for model, table in groups.items()
    ]
    description = f"The {years:g}-year risk by {' and by '.join(samples)} followed from {start_date.year}."
    blocks: list[Block] = [
        _build_calibration_figure(context, run, groups, description),
        *(_build_net_benefit_block(context, run, model, groups) for model in groups),
        Table(
            "Validation of absolute risks",
            ["Measure", *(groups if len(groups) > 1 else ["Value"])],
            [
                [title, *(_format_metric(metrics.filter(model=model), name) for model in groups)]
                for name, title in METRIC_TITLES.items()
                if name in metrics["metric"]
            ],
            f"{description} A ratio and a slope of 1 are ideal, and a lower Brier score is better.",
        ),
    ]
    for model, table in groups.items():
        rows = [
            [row["deciles"], row["persons"], row["outcomes"], Number(row["expected"]), Number.from_row(row, "observed")]
            for row in table.to_dicts()
        ]
        columns = ["Tenths", "People", "Outcomes", "Expected, %", "Observed, %"]
        caption = "The observed risk allows for censoring and for death."
        blocks.append(Table(_format_title("Calibration by tenth of risk", model, groups), columns, rows, caption))
    # A second model's people are a subset of the first's, so the differences between their subgroups could be small.
    model = next(iter(groups))
    if (subgroups := context.read_results("risk_validation_subgroups", run, model=model)).height:
        title = _format_title("Validation by sex, age and period", model, groups)
        blocks.append(build_subgroup_table(title, subgroups, policy))
    return blocks


def _format_title(title: str, model: str, groups: Mapping[str, pl.DataFrame]) -> str:
    return f"{title}, {model}" if len(groups) > 1 else title


def _format_metric(metrics: pl.DataFrame, name: str) -> Cell:
    row = metrics.filter(metric=name).row(0, named=True)
    return NOT_ESTIMABLE if row["value"] is None else Number.from_row(row, digits=METRIC_DIGITS.get(name, 2))


def _build_calibration_figure(
    context: ReportContext, run: RunRecord, groups: Mapping[str, pl.DataFrame], description: str
) -> Figure:
    points = context.read_results("risk_calibration_curve", run).sort("predicted")
    points = points.select("model", pl.col("predicted", "observed", "lower", "upper") * 100)
    curves = {model: points.filter(model=model) for model in groups if model in points["model"]}
    caption = f"{description} Points are tenths of risk{', and a line is a smooth curve' if curves else ''}."
    if any(table["deciles"].str.contains(" to ").any() for table in groups.values()):
        caption += f" Tenths are joined until each group has over {context.policy.limit} outcomes."
    data = pl.concat(
        [
            *(
                table.select("deciles", "observed", "lower", "upper", model=pl.lit(model), predicted="expected")
                for model, table in groups.items()
            ),
            *curves.values(),
        ],
        how="diagonal_relaxed",
    ).select("model", "deciles", "predicted", "observed", "lower", "upper")
    return Figure("Calibration", partial(draw_calibration, groups=groups, curves=curves), caption, data=data)


def _build_net_benefit_block(
    context: ReportContext, run: RunRecord, model: str, groups: Mapping[str, pl.DataFrame]
) -> Figure | Note:
    thresholds = context.read_results("net_benefit", run, model=model).sort("threshold", descending=True)
    if thresholds.is_empty():
        return Note(f"Too few outcomes were observed to estimate the net benefit of screening by {model}.")
    person_count, outcome_count = groups[model].select("persons", "outcomes").sum().row(0)
    net_benefit = select_net_benefit_points(thresholds, person_count, outcome_count, context.policy)
    visible_count = net_benefit.drop_nulls().height
    if visible_count < 2:
        return Note("Too few outcomes lie between the thresholds to draw the net benefit of screening.")
    caption = "Outcomes found per 1,000 people, less needless screens weighted by the threshold's odds."
    if visible_count < net_benefit.height:
        caption += " The gaps are thresholds that are hidden to protect small counts. Any curve may lead there."
    title = _format_title("Net benefit of screening", model, groups)
    return Figure(title, partial(draw_net_benefit, net_benefit=net_benefit), caption, data=net_benefit)


def build_subgroup_table(title: str, subgroups: pl.DataFrame, policy: SuppressionPolicy) -> Table:
    """Hide each level with a small count, and further levels until the total does not disclose one."""
    rows: list[list[Cell]] = []
    for characteristic, label in SUBGROUP_LABELS.items():
        metrics = subgroups.filter(characteristic=characteristic)
        levels = metrics.select("level", "persons", "outcomes").unique()
        levels = levels.sort(pl.col("level").str.extract(r"\d+", 0).cast(pl.Int32), "level")
        counts = levels.select("outcomes", non_outcomes=pl.col("persons") - pl.col("outcomes")).to_numpy()
        hidden_mask = np.array([policy.has_small_count(row) for row in counts])
        if characteristic != "period":  # periods have no total
            for index in counts[:, 0].argsort():
                hidden_mask[index] |= policy.has_small_count(counts[hidden_mask].sum(axis=0))
        for (level, person_count, outcome_count), is_hidden in zip(levels.rows(), hidden_mask, strict=True):
            cells = [_format_metric(metrics.filter(level=level), name) for name in SUBGROUP_METRICS]
            cells = [HIDDEN] * (len(cells) + 2) if is_hidden else [person_count, outcome_count, *cells]
            rows.append([SEX_TITLES.get(level, label.format(level)), *cells])
    columns = ["Group", "People", "Outcomes", *(METRIC_TITLES[name] for name in SUBGROUP_METRICS)]
    caption = (
        "Age is on the first day of follow-up. Within an age band the AUROC is lower, since age varies less. Each "
        "period follows those who are eligible at its start, and no outcome is in two periods."
    )
    return Table(title, columns, rows, caption, is_wide=True)


def merge_calibration_deciles(deciles: pl.DataFrame, policy: SuppressionPolicy) -> pl.DataFrame:
    """Pool adjacent deciles, weighted by size, until no count is small. Intervals come from the pooled variances."""
    log_standard_error = (pl.col("upper") / pl.col("observed_over_expected")).log() / Z_95
    deciles = deciles.with_columns(variance=(pl.col("observed") * log_standard_error).pow(2).fill_null(0))
    counts = deciles.select("outcomes", non_outcomes=pl.col("persons") - pl.col("outcomes")).to_numpy()
    groups = []
    for indices in policy.merge_rows(counts):
        group = deciles[indices.start : indices.stop]
        weights = (group["persons"] / group["persons"].sum()).to_numpy()
        observed = float(weights @ group["observed"].to_numpy())
        standard_error = np.sqrt(weights**2 @ group["variance"].to_numpy())
        error_factor = float(np.exp(Z_95 * standard_error / observed)) if observed else None
        groups.append(
            {
                "deciles": f"{indices.start + 1} to {indices.stop}" if len(indices) > 1 else str(indices.stop),
                "persons": group["persons"].sum(),
                "outcomes": group["outcomes"].sum(),
                "expected": float(weights @ group["expected"].to_numpy()),
                "observed": observed,
                "lower": observed / error_factor if error_factor else None,
                "upper": observed * error_factor if error_factor else None,
            }
        )
    return pl.DataFrame(groups)


def select_net_benefit_points(
    thresholds: pl.DataFrame, person_count: int, outcome_count: int, policy: SuppressionPolicy
) -> pl.DataFrame:
    """Return the curves at `thresholds`, sorted descending, with nulls at the thresholds that are hidden.

    No two of the others differ by a small count of people or outcomes.
    """
    totals = [person_count, outcome_count]
    cumulative_counts = thresholds.select("share_screened", "sensitivity").to_numpy() * totals
    safe_indices = policy.select_safe_indices(np.vstack([np.rint(cumulative_counts), totals]))
    curves = {
        title: policy.round_proportions(thresholds[column].to_numpy(), person_count)
        for column, title in NET_BENEFIT_TITLES.items()
    }
    is_safe = pl.int_range(pl.len()).is_in(safe_indices)
    return pl.DataFrame(curves).select(thresholds["threshold"], pl.when(is_safe).then(pl.all()).name.keep())
