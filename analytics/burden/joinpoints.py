"""Joinpoint regression of every loaded and standardised GBD series."""

import numpy as np
import polars as pl

from analytics.burden.trend_options import JoinpointOptions
from analytics.progress import track_progress
from analytics.runs import start_run
from analytics.summary import Summary, format_count
from models.burden.joinpoint import MIN_YEARS, Trend, fit_trends, get_max_joins
from warehouse.errors import UserError
from warehouse.results.trends import Joinpoint
from warehouse.study_directory import StudyDirectory

TREND_SERIES_TABLE = "(from intermediate.int_gbd_trend_series where is_selected)"  # the chosen years and ages
REQUIREMENT_MESSAGE = f"Joinpoint regression needs {MIN_YEARS} or more years, all above zero"
STANDARD_ERRORS_PER_INTERVAL = 2 * 1.96
SERIES_BATCH_SIZE = 1000


def fit_joinpoints(study: StudyDirectory, options: JoinpointOptions) -> Summary:
    """Find the joinpoints of each series, with the annual percentage change of each segment and its average."""
    with start_run(study, "joinpoint", ["gbd"], options, scope=str(options.filters)) as run:
        series = _read_series(study, options)
        included_series = series.filter(pl.col("years").list.len() >= MIN_YEARS, pl.col("observed").list.min() > 0)
        if included_series.is_empty():
            raise UserError(f"{REQUIREMENT_MESSAGE}, and no series has them. Download more years, or wider age groups.")
        if excluded_count := series.height - included_series.height:
            run.add_warnings(f"{REQUIREMENT_MESSAGE}: left out {format_count(excluded_count, 'series', 'series')}.")
        run.add_inputs("gbd", included_series["panel_id"].unique())
        weighted_count = int(included_series["is_weighted"].sum())
        run.metadata |= {
            "criterion": "weighted BIC",
            "series": included_series.height,
            "weighted_series": weighted_count,
            "searched_joins": get_max_joins(max(included_series["years"].list.len()), options.max_joins),
        }
        join_count = 0
        with track_progress("Finding joinpoints", included_series.height) as advance_progress:
            for group in included_series.partition_by("years", "is_weighted"):
                year_count = len(group["years"][0])
                if (max_joins := get_max_joins(year_count, options.max_joins)) < (options.max_joins or 0):
                    run.add_warnings(
                        f"A series of {year_count} years allows at most {format_count(max_joins, 'join')}."
                    )
                for batch in group.iter_slices(SERIES_BATCH_SIZE):
                    segments = _fit_batch(batch, max_joins)
                    run.write(Joinpoint, segments)
                    join_count += segments.height - batch.height
                    advance_progress(batch.height)

    notes = [*run.warnings, "See the view joinpoints."]
    if weighted_count:
        notes.insert(0, f"Weighted {format_count(weighted_count, 'series', 'series')} by standard errors.")
    series_count = format_count(included_series.height, "series", "series")
    return Summary(f"Found {format_count(join_count, 'join')} in {series_count}.", notes=notes, run_id=run.run_id)


def _read_series(study: StudyDirectory, options: JoinpointOptions) -> pl.DataFrame:
    """Return a row per series. It `is_weighted` if every year has a 95% interval of positive width."""
    condition, parameters = options.filters.build_condition(study, TREND_SERIES_TABLE)
    return study.query_dataframe(
        f"select {', '.join(Joinpoint.newest_by)}, min(panel_id) as panel_id, list(year order by year) as years, "
        "list(value order by year) as observed, list(upper - lower order by year) as interval_widths, "
        "bool_and(coalesce(upper > lower, false)) as is_weighted "
        f"from {TREND_SERIES_TABLE} where {condition} group by all order by all",
        parameters,
    )


def _fit_batch(series: pl.DataFrame, max_joins: int) -> pl.DataFrame:
    """Return a row per segment of `series`, which have the same `years` and `is_weighted`."""
    standard_errors = None
    if series["is_weighted"][0]:
        standard_errors = np.array(series["interval_widths"].to_list()) / STANDARD_ERRORS_PER_INTERVAL
    trends = fit_trends(
        series["years"][0].to_numpy(), np.array(series["observed"].to_list()), max_joins, standard_errors
    )
    series_indices = np.arange(series.height).repeat([len(trend.apc) for trend in trends])
    segments = pl.DataFrame([row for trend in trends for row in _build_segment_rows(trend)])
    return series.select(*Joinpoint.newest_by, "is_weighted")[series_indices].hstack(segments)


def _build_segment_rows(trend: Trend) -> list[dict[str, float]]:
    years = trend.years.tolist()
    fitted_values = trend.fitted_values.tolist()
    aapc_columns = dict(zip(("aapc", "aapc_lower", "aapc_upper"), trend.aapc.tolist(), strict=True))
    return [
        {
            "segment": index + 1,
            "from_year": years[index],
            "to_year": years[index + 1],
            "from_value": fitted_values[index],
            "to_value": fitted_values[index + 1],
            "apc": apc,
            "apc_lower": lower,
            "apc_upper": upper,
            **aapc_columns,
        }
        for index, (apc, lower, upper) in enumerate(trend.apc.tolist())
    ]
