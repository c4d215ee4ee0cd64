"""The subsection for one burden topic's age-period-cohort analysis."""

from functools import partial

import polars as pl

from analytics.report import trend_figures
from analytics.report.blocks import Block, Cell, Figure, Number, Subsection, Table
from analytics.report.context import ReportContext
from analytics.report.topics import SEX_LABELS, SEX_NAMES, Row, format_measure, format_round
from analytics.report.trends import TOPIC_CONDITION

MIN_PRINTED_P_VALUE = 0.001
QUANTITY_TITLES = {"net_drift": "Net drift, % a year"} | {
    quantity: panel.full_title for quantity, panel in trend_figures.AGE_PERIOD_COHORT_PANELS.items()
}
MAIN_QUANTITIES = ("local_drift", "longitudinal_age_rate", "period_rate_ratio", "cohort_rate_ratio")
OTHER_QUANTITIES = (
    *("cross_sectional_age_rate", "fitted_temporal_trend", "fitted_cohort_pattern"),
    *("age_deviation", "period_deviation", "cohort_deviation"),
)
DATA_COLUMNS = ("sex", "quantity", "midpoint", "value", "lower", "upper")


def build_age_period_cohort_subsections(context: ReportContext, topic: Row, heading: str) -> list[Subsection]:
    """Show the sexes that the topic's newest run fitted."""
    estimates = context.query_dataframe(f"from age_period_cohort where {TOPIC_CONDITION}", **topic)
    if estimates.is_empty():
        return []
    run = context.runs_by_id[estimates["run_id"].sort()[-1]]
    estimates = estimates.filter(run_id=run.run_id).sort("sex", "quantity", "midpoint")
    tests = context.read_results("age_period_cohort_tests", run, **topic)
    description = f"{format_measure(topic)}{format_round(topic)}. {_describe_groups(estimates)}"
    blocks: list[Block] = [
        _build_figure(
            "Age, period and cohort effects",
            estimates,
            MAIN_QUANTITIES,
            f"{description} Bands are 95% intervals. Dashed lines in A are the net drifts. The age curve is that of "
            "the central cohort, and rate ratios are relative to the central period and cohort.",
            height_inches=6.2,
        ),
        _build_figure(
            "Fitted rates and deviations",
            estimates,
            OTHER_QUANTITIES,
            f"{description} A is for the central period, and B and C are for the central age group. Deviations are "
            "the parts of the log rate that no linear trend explains. Bands are 95% intervals.",
            height_inches=5.4,
        ),
        _build_test_table(estimates, tests, description),
        _build_estimate_table(estimates, description),
    ]
    return [context.create_subsection(f"{heading}. Age, period and cohort", blocks, run)]


def _describe_groups(estimates: pl.DataFrame) -> str:
    groups = estimates.group_by("age", "from_year", "to_year", "width_years", maintain_order=True).agg(
        pl.col("sex").unique(maintain_order=True)
    )
    return " ".join(
        f"Ages {ages}, {from_year} to {to_year}, in {width_years}-year groups"
        + (f", for {' and '.join(SEX_NAMES[sex] for sex in sexes)}." if groups.height > 1 else ".")
        for ages, from_year, to_year, width_years, sexes in groups.rows()
    )


def _build_figure(
    title: str, estimates: pl.DataFrame, quantities: tuple[str, ...], caption: str, height_inches: float
) -> Figure:
    plotted_quantities = [*quantities, "net_drift"] if "local_drift" in quantities else list(quantities)
    data = estimates.filter(pl.col("quantity").is_in(plotted_quantities)).select(DATA_COLUMNS)
    draw_content = partial(trend_figures.draw_age_period_cohort_panels, estimates=data, quantities=quantities)
    return Figure(title, draw_content, caption, is_wide=True, height_inches=height_inches, data=data)


def _build_test_table(estimates: pl.DataFrame, tests: pl.DataFrame, caption: str) -> Table:
    net_drifts = estimates.filter(quantity="net_drift")
    sexes = net_drifts["sex"].to_list()
    cells = {(row["test"], row["sex"]): _format_test(row) for row in tests.to_dicts()}
    rows: list[list[Cell]] = [[QUANTITY_TITLES["net_drift"], *map(Number.from_row, net_drifts.to_dicts())]]
    rows += [[test, *(cells[test, sex] for sex in sexes)] for test in tests["test"].unique(maintain_order=True)]
    caption += " Each test has its χ², degrees of freedom and p-value. RR is a rate ratio."
    columns = ["Estimate or null hypothesis", *(SEX_LABELS[sex] for sex in sexes)]
    return Table("Net drift and Wald tests", columns, rows, caption, is_wide=True)


def _format_test(row: Row) -> str:
    p_value = f"p < {MIN_PRINTED_P_VALUE}" if row["p"] < MIN_PRINTED_P_VALUE else f"p = {row['p']:.3f}"
    return f"χ²({row['df']}) = {row['chi_square']:,.1f}, {p_value}"


def _build_estimate_table(estimates: pl.DataFrame, caption: str) -> Table:
    sexes = estimates["sex"].unique(maintain_order=True).to_list()
    rows: list[list[Cell]] = []
    for quantity in (*MAIN_QUANTITIES, *OTHER_QUANTITIES):
        quantity_rows = estimates.filter(quantity=quantity)
        numbers = {
            (row["midpoint"], row["sex"]): Number.from_row(row, digits=3)
            if quantity.endswith("deviation")
            else Number.with_significant_digits(row["value"], row["lower"], row["upper"])
            for row in quantity_rows.to_dicts()
        }
        rows += [
            [QUANTITY_TITLES[quantity], f"{midpoint:g}", *(numbers.get((midpoint, sex)) for sex in sexes)]
            for midpoint in quantity_rows["midpoint"].unique().sort()
        ]
    columns = ["Function", "Midpoint", *(SEX_LABELS[sex] for sex in sexes)]
    return Table("Age-period-cohort estimates", columns, rows, caption, label_column_count=2, is_collapsed=True)
