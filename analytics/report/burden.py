"""The burden section: a table of all forecasts, comparisons of locations for each indicator, and a few topics."""

from functools import partial

import polars as pl

from analytics.burden.filters import SeriesFilters
from analytics.report import burden_figures
from analytics.report.age_period_cohort import build_age_period_cohort_subsections
from analytics.report.blocks import (
    Block,
    Cell,
    Figure,
    KeyResult,
    Note,
    Number,
    Section,
    Subsection,
    Table,
    choose_key_result,
    group_subsections,
)
from analytics.report.context import ReportContext, format_marks
from analytics.report.countries import build_indicator_subsections
from analytics.report.distribution import build_distribution_subsections, build_rate_key_results
from analytics.report.forecasts import build_forecast_blocks, build_forecast_number, format_method
from analytics.report.joinpoints import build_joinpoint_subsections
from analytics.report.topics import (
    INDICATOR_COLUMNS,
    MAX_MINOR_SEX_RATIO,
    SEX_NAMES,
    Row,
    filter_rows,
    format_ages,
    format_location,
    format_measure,
    format_round,
    format_series,
    format_unit,
    read_topics,
    select_indicators,
    select_topics,
)
from analytics.report.trends import build_decomposition_subsections
from analytics.summary import format_count

MAX_EXPANDED_OVERVIEW_ROWS = 12
MIN_SCATTER_PLOT_PANELS = 6

# Each temporary table's query, and the one that replaces it when the marts are missing or stale. Totals are weighted by
# the present marts, so only a current run has them.
TEMPORARY_TABLES = {
    "forecast_series": (
        "select * exclude (is_validation) from results.forecasts union all by name "
        "select * exclude (horizon, is_validation, is_current) from forecast_variant_totals where is_current",
        "select * exclude (is_validation), null::varchar as standard from results.forecasts",
    ),
    "decomposition": ("from marts.gbd_decomposition", "select *, 0 as to_count from results.forecasts limit 0"),
}


def build_burden_section(context: ReportContext, filters: SeriesFilters) -> Section | None:
    missing_marts_note = context.explain_missing_marts("gbd", "The tables, maps and decomposition are")
    for table, (mart_query, fallback_query) in TEMPORARY_TABLES.items():
        context.connection.execute(
            f"create temp table {table} as {fallback_query if missing_marts_note else mart_query}"
        )
    topics = read_topics(context)
    selected_topics = select_topics(topics, filters)
    if not selected_topics:
        return None
    overview = context.query_dataframe("forecast_overview.sql", max_minor_sex_ratio=MAX_MINOR_SEX_RATIO)
    notes = [missing_marts_note] if missing_marts_note else []
    indicators = [] if missing_marts_note else select_indicators(context, filters)
    if len(selected_topics) < topics.height:
        notes.append(_explain_selection(topics, len(selected_topics), len(indicators)))
    subsections = [_build_overview(context, overview, topics, notes)]
    for indicator in indicators:
        heading = format_measure(indicator) + format_round(indicator)
        subsections += group_subsections(build_indicator_subsections(context, indicator, heading), heading)
    key_results: list[KeyResult] = []
    rate_key_results: list[KeyResult] = []
    for topic in selected_topics:
        location = format_location(topic, topics)
        heading = f"{location}: {format_measure(topic)}{format_round(topic)}"
        topic_subsections = [] if missing_marts_note else build_distribution_subsections(context, topic, heading)
        if topic_subsections and not rate_key_results:
            rate_key_results = build_rate_key_results(context, topic, topic_subsections[0])
        for index, headline in enumerate(_select_headlines(filter_rows(overview, **topic))):
            run = context.runs_by_id[headline["run_id"]]
            blocks = build_forecast_blocks(context, run, headline)
            topic_subsections.append(context.create_subsection(f"{heading}. {format_method(headline)}", blocks, run))
            if index == 0:
                key_results.append(_build_key_result(headline, location, topic_subsections[-1]))
        topic_subsections += build_joinpoint_subsections(context, topic, heading)
        topic_subsections += build_age_period_cohort_subsections(context, topic, heading)
        topic_subsections += build_decomposition_subsections(context, topic, heading)
        subsections += group_subsections(topic_subsections, heading)
    return Section("burden", "Burden of disease", subsections, choose_key_result(key_results or rate_key_results))


def _explain_selection(topics: pl.DataFrame, topic_count: int, indicator_count: int) -> Note:
    text = f"{topic_count} of {topics.height:,} combinations of cause, measure and location are charted in detail. "
    if 0 < indicator_count < (all_indicator_count := topics.select(INDICATOR_COLUMNS).n_unique()):
        text += f"{indicator_count} of {all_indicator_count:,} combinations of cause and measure have tables and maps. "
    return Note(f"{text}Choose others with analytics report --location NAME --cause NAME.")


def _select_headlines(topic_rows: pl.DataFrame) -> list[Row]:
    """Select one panel per run that forecast the topic, preferring a standardised rate. The main run is first."""
    preferences = [
        ~pl.col("is_validation"),
        pl.col("is_current"),
        pl.col("is_primary"),
        pl.col("metric") == "Rate",
        pl.col("age").str.starts_with("Age-standardized"),
        pl.col("age").str.starts_with("All ages"),
        pl.col("run_id"),
        pl.col("value"),
    ]
    return topic_rows.sort(preferences, descending=True).unique("run_id", keep="first", maintain_order=True).to_dicts()


def _build_key_result(headline: Row, location: str, subsection: Subsection) -> KeyResult:
    kind = f"validation from {headline['origin']}" if headline["is_validation"] else "forecast"
    description = (
        f"{format_series(headline)}: the {kind} for {SEX_NAMES[headline['sex']]} in {location} in {headline['year']}"
    )
    return KeyResult(build_forecast_number(headline), description, subsection)


def _build_overview(
    context: ReportContext, overview: pl.DataFrame, topics: pl.DataFrame, notes: list[Note]
) -> Subsection:
    if overview.height < 2:
        return context.create_subsection("Overview", notes)
    runs = {run_id: context.runs_by_id[run_id] for run_id in overview["run_id"].unique().sort()}
    rows: list[list[Cell]] = [
        [
            format_location(row, topics),
            format_measure(row) + format_round(row),
            format_unit(row),
            row["sex"],
            format_ages(row),
            f"{format_method(row)}, {context.format_run(runs[row['run_id']])}",
            format_marks(runs[row["run_id"]]),
            str(row["year"]),
            build_forecast_number(row),
            Number(row["mape"]),
            Number(row["last_value_mape"]),
        ]
        for row in overview.to_dicts()
    ]
    label_columns = ["Location", "Measure", "Unit", "Sex", "Ages", "Method", "Marks", "Year"]
    blocks: list[Block] = [*notes]
    errors = overview.filter("is_primary", pl.col("mape") > 0, pl.col("last_value_mape") > 0)
    if errors.height >= MIN_SCATTER_PLOT_PANELS:
        improved_count = errors.filter(pl.col("mape") < pl.col("last_value_mape")).height
        caption = f"The forecast beat repeating the last value in {improved_count:,} of {errors.height:,}."
        draw_content = partial(burden_figures.draw_error_scatter_plot, errors=errors)
        data = errors.select("panel", "mape", "last_value_mape")
        blocks.append(Figure("Backtests of every panel", draw_content, f"A dot is a panel. {caption}", data=data))
    table = Table(
        f"Forecasts of {format_count(overview['panel'].n_unique(), 'panel')}",
        [*label_columns, "Forecast", "Error, %", "Last value's, %"],
        rows,
        "The widest series of each panel; a total adds up the bounds of its parts. Errors are the mean absolute "
        "percentage errors of that run's backtests of all the panel's series, so a longer horizon has larger ones.",
        label_column_count=len(label_columns),
        is_collapsed=len(rows) > MAX_EXPANDED_OVERVIEW_ROWS,
        is_wide=True,
    )
    return context.create_subsection("Overview", [*blocks, table], *runs.values())
