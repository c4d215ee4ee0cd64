"""Blocks for one run's forecast of one panel. `headline` is that run and panel's row of forecast_overview.sql."""

import math
from functools import partial

import polars as pl

from analytics.report import forecast_figures
from analytics.report.blocks import Block, Figure, Number, Table
from analytics.report.context import ReportContext
from analytics.report.projections import build_projection_blocks
from analytics.report.topics import Row, filter_rows, format_measure, format_round, format_series, format_unit
from analytics.report.trends import read_observed_series
from analytics.run_history import RunRecord
from analytics.summary import format_count

PAPER_MODEL = "psoa-lstm"
LSTM_MEMBER = "attention_lstm"


def build_forecast_number(row: Row) -> Number:
    return Number.with_significant_digits(row["value"], row["lower"], row["upper"])


def format_method(headline: Row) -> str:
    kind = "Validation" if headline["is_validation"] else "Forecast"
    return f"{kind} by {headline['model']}, {format_count(headline['horizon'], 'year')} from {headline['origin']}"


def build_forecast_blocks(context: ReportContext, run: RunRecord, headline: Row) -> list[Block]:
    missing_marts_note = context.explain_missing_marts("gbd", "Observed values and totals are", [run])
    panel_series = context.query_dataframe(
        "from forecast_series where run_id = $run_id and panel = $panel order by age_start, age, sex, year",
        run_id=run.run_id,
        panel=headline["panel"],
    )
    observed = panel_series.clear() if missing_marts_note else read_observed_series(context, headline)
    series_key = {"age": headline["age"], "standard": headline["standard"]}
    blocks = [
        *_build_headline_blocks(headline, filter_rows(panel_series, **series_key), filter_rows(observed, **series_key)),
        *([] if missing_marts_note else build_projection_blocks(context, run, headline)),
        *_build_backtest_blocks(context, run, headline),
        *_build_baseline_blocks(context, run, headline),
        *_build_age_blocks(context, run, headline, filter_rows(observed, standard=None)),
        *_build_attention_blocks(context, run, headline),
    ]
    return [missing_marts_note, *blocks] if missing_marts_note else blocks


def _build_headline_blocks(headline: Row, forecasts: pl.DataFrame, observed: pl.DataFrame) -> list[Block]:
    description = f"{format_series(headline)}."
    figure = Figure(
        "Observed and forecast",
        partial(
            forecast_figures.draw_forecasts_by_age, forecasts=forecasts, observed=observed, unit=_label_axis(headline)
        ),
        f"{description} {_describe_lines(observed)}",
        data=_combine_plotted_rows(forecasts, observed),
    )
    return [figure, _tabulate_by_sex("Forecast by year", forecasts, "year", description)]


def _build_age_blocks(context: ReportContext, run: RunRecord, headline: Row, observed: pl.DataFrame) -> list[Block]:
    forecasts = context.read_results("forecasts", run, panel=headline["panel"]).sort("age_start", "age", "sex", "year")
    if (age_count := forecasts["age"].n_unique()) == 1:
        return []
    description = f"{format_measure(headline)}{format_round(headline)}, {format_unit(headline)}."
    figure = Figure(
        "Observed and forecast, by age and sex",
        partial(
            forecast_figures.draw_forecasts_by_age, forecasts=forecasts, observed=observed, unit=_label_axis(headline)
        ),
        f"{description} {_describe_lines(observed)} Each age has its own scale.",
        is_wide=True,
        height_inches=max(3.4, 0.7 + 1.6 * math.ceil(age_count / forecast_figures.MAX_GRID_COLUMNS)),
        data=_combine_plotted_rows(forecasts, observed),
    )
    final_year = forecasts.filter(year=headline["year"])
    return [figure, _tabulate_by_sex(f"Forecast for {headline['year']}", final_year, "age", description)]


def _combine_plotted_rows(forecasts: pl.DataFrame, observed: pl.DataFrame) -> pl.DataFrame:
    columns = ["sex", "age", "year", "value"]
    frames = [
        observed.join(forecasts, ["sex", "age"], "semi").select(*columns, series=pl.lit("observed")),
        forecasts.select(*columns, "lower", "upper", series=pl.lit("forecast")),
    ]
    return pl.concat(frames, how="diagonal_relaxed").sort("sex", "age", "year", "series")


def _label_axis(headline: Row) -> str:
    return f"{headline['measure']}, {format_unit(headline)}"


def _describe_lines(observed: pl.DataFrame) -> str:
    forecast_lines = "Dashed lines and bands are the forecast and its 95% interval."
    return f"Solid lines are from the loaded estimates. {forecast_lines}" if observed.height else forecast_lines


def _tabulate_by_sex(title: str, forecasts: pl.DataFrame, row_column: str, caption: str) -> Table:
    sexes = forecasts["sex"].unique().sort().to_list()
    numbers = {(row[row_column], row["sex"]): build_forecast_number(row) for row in forecasts.to_dicts()}
    labels = forecasts[row_column].unique(maintain_order=True)
    rows = [[str(label), *(numbers.get((label, sex)) for sex in sexes)] for label in labels]
    return Table(title, [row_column.capitalize(), *sexes], rows, caption, is_collapsed=True)


def _build_backtest_blocks(context: ReportContext, run: RunRecord, headline: Row) -> list[Block]:
    scores = context.read_results("forecast_scores", run, panel=headline["panel"])
    if scores.is_empty():
        return []
    scores = scores.sort("split", "mape", "model", nulls_last=True)
    caption = "Over all the panel's series. Each backtest forecast from an earlier year."
    if headline["model"] == PAPER_MODEL:
        caption += f" The swarm chose the settings of {PAPER_MODEL} on those same years, so its backtests flatter it."
    if "test" in scores["split"]:
        caption += " No fit or search used the test years."
    blocks: list[Block] = []
    if (plotted_scores := scores.drop_nulls("mape")).height:
        blocks.append(
            Figure(
                "Errors beside the baselines",
                partial(forecast_figures.draw_backtest_errors, scores=plotted_scores),
                f"{caption} last-value repeats the last year that it saw.",
                height_inches=max(2.4, 1 + 0.3 * plotted_scores.height),
                data=plotted_scores.select("model", "split", "from_year", "to_year", "mape"),
            )
        )
    rows = [
        [
            row["model"],
            row["split"],
            f"{row['from_year']} to {row['to_year']}",
            Number(row["mape"]),
            Number.with_significant_digits(row["mae"]),
            Number(row["r2"], digits=3),
            Number(row["coverage"]),
        ]
        for row in scores.to_dicts()
    ]
    columns = ["Method", "Split", "Years", "MAPE, %", "MAE", "R²", "Coverage"]
    caption += " Coverage is the share of observed values inside the 95% intervals."
    return [*blocks, Table("Backtest scores", columns, rows, caption, label_column_count=3, is_collapsed=True)]


def _build_baseline_blocks(context: ReportContext, run: RunRecord, headline: Row) -> list[Block]:
    """Draw the forecasts that --compare stored."""
    forecasts = context.query_dataframe("forecast_baselines.sql", run_id=run.run_id, panel=headline["panel"])
    if forecasts.is_empty():
        return []
    draw_content = partial(forecast_figures.draw_baselines, forecasts=forecasts, unit=_label_axis(headline))
    caption = f"Each method's forecast of the test years, for {forecasts['series'][0]}."
    return [Figure("Forecasts beside the baselines", draw_content, caption, height_inches=3.8, data=forecasts)]


def _build_attention_blocks(context: ReportContext, run: RunRecord, headline: Row) -> list[Block]:
    """Draw the LSTM's attention, unless the ensemble gave the LSTM no weight in this panel."""
    weights = context.read_results("attention_weights", run, panel=headline["panel"])
    lstm_shares = context.read_results("forecast_members", run, panel=headline["panel"], member=LSTM_MEMBER)["weight"]
    if weights.is_empty() or not (headline["model"] == PAPER_MODEL or (lstm_shares > 0).any()):
        return []
    caption = "How the LSTM weighed the years of its last window. The dotted line is equal attention."
    draw_content = partial(forecast_figures.draw_attention_weights, weights=weights.sort("year"))
    return [
        Figure("Attention weights", draw_content, caption, height_inches=2.4, data=weights.select("year", "weight"))
    ]
