"""Blocks for counts that a run projected through a population. `headline` is a row of forecast_overview.sql."""

from functools import partial

import polars as pl

from analytics.report import forecast_figures
from analytics.report.blocks import Block, Cell, Figure, Number, Table
from analytics.report.burden_figures import COMPONENT_TITLES
from analytics.report.context import ReportContext
from analytics.report.topics import SEX_LABELS, SEX_NAMES, TOPIC_COLUMNS, Row, filter_rows, format_measure, format_round
from analytics.report.trends import TOPIC_CONDITION
from analytics.run_history import RunRecord

DECOMPOSITION_TITLES = {"from_count": "First count", "to_count": "Last count", "change": "Change", **COMPONENT_TITLES}


def build_projection_blocks(context: ReportContext, run: RunRecord, headline: Row) -> list[Block]:
    """Show the total counts with their scenarios, the standardised rates, and the parts of the change."""
    parameters = {"run_id": run.run_id, **{column: headline[column] for column in TOPIC_COLUMNS}}
    series = context.query_dataframe("forecast_projection.sql", **parameters)
    is_headline_sex = pl.col("sex") == headline["sex"]
    series = series.filter(is_headline_sex | (pl.col("metric") == "Rate"))
    forecasts = series.filter(is_headline_sex, series="forecast")
    if "Number" not in forecasts["metric"]:
        return []
    sex_name = SEX_NAMES[headline["sex"]]
    titles = {
        row["metric"]: f"Number, {sex_name}, {row['ages']}"
        if row["metric"] == "Number"
        else f"Rate per 100,000, {row['ages']}, {row['standard']} standard"
        for row in forecasts.to_dicts()
    }
    description = f"{format_measure(headline)}{format_round(headline)}"
    scenario_note = f"The scenarios apply the rates of {headline['origin']} to the same future population."
    # Only the headline's interval is drawn, since three overlapping bands cannot be told apart.
    plotted_series = series.with_columns(pl.when(is_headline_sex).then(pl.col("lower", "upper")))
    figure = Figure(
        "Projected counts and standardised rates" if "Rate" in titles else "Projected counts",
        partial(forecast_figures.draw_projection, series=plotted_series, titles=titles),
        f"{description}. Dashed lines are the forecast, and bands its 95% interval for {sex_name}. {scenario_note}",
        is_wide=True,
        data=series,
    )
    table = _tabulate_by_year(series.filter(is_headline_sex), titles, f"{description}, {sex_name}. {scenario_note}")
    decomposition = context.query_dataframe(
        f"from forecast_decomposition where run_id = $run_id and {TOPIC_CONDITION} order by sex", **parameters
    )
    return [figure, table, _tabulate_decomposition(decomposition, description)]


def _tabulate_by_year(series: pl.DataFrame, titles: dict[str, str], caption: str) -> Table:
    columns = {(metric, "forecast"): title for metric, title in titles.items()}
    columns |= {("Number", name): f"Number, {name}" for name in forecast_figures.SCENARIO_LINE_STYLES}
    numbers = {
        (row["metric"], row["series"], row["year"]): Number.with_significant_digits(
            row["value"], row["lower"], row["upper"]
        )
        for row in series.to_dicts()
    }
    years = filter_rows(series, metric="Number", series="forecast")["year"]
    rows: list[list[Cell]] = [[str(year), *(numbers.get((*key, year)) for key in columns)] for year in years]
    return Table("Projection by year", ["Year", *columns.values()], rows, caption, is_collapsed=True, is_wide=True)


def _tabulate_decomposition(decomposition: pl.DataFrame, description: str) -> Table:
    final_rows = decomposition.filter(pl.col("to_year") == pl.max("to_year")).to_dicts()
    digits = Number.with_significant_digits(max(row["to_count"] for row in final_rows)).digits
    rows: list[list[Cell]] = [
        [SEX_LABELS[row["sex"]], *(Number(row[column], digits=digits) for column in DECOMPOSITION_TITLES)]
        for row in final_rows
    ]
    return Table(
        "Projected change, {from_year} to {to_year}".format_map(final_rows[0]),
        ["Sex", *DECOMPOSITION_TITLES.values()],
        rows,
        f"{description}, {final_rows[0]['ages']}. Das Gupta's decomposition: the last three columns sum to the change.",
        is_wide=True,
    )
