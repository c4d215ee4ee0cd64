"""Forecasts of GBD series by sex and age."""

from dataclasses import replace

import polars as pl

from analytics.burden import comparison, panels, recipes, scoring, totals
from analytics.burden.options import MAX_HORIZON_YEARS, ForecastOptions
from analytics.burden.populations import Populations, add_modelled_values, read_band_rows
from analytics.runs import start_run
from analytics.summary import Summary, format_count
from warehouse.errors import UserError
from warehouse.results.burden import Backtest, Forecast, ForecastBaseline, ForecastScore
from warehouse.results.tables import Metric
from warehouse.study_directory import StudyDirectory


def train_forecast(study: StudyDirectory, options: ForecastOptions) -> Summary:
    """Forecast every panel that matches `options.filters`, with 95% intervals and backtests."""
    with start_run(study, "forecast", ["gbd"], options, scope=str(options.filters)) as run:
        # Select the series. They end at --through; later years are used only for scoring.
        series = panels.exclude_sporadic_panels(panels.read_series(study, options))
        if options.recipe == "paper":
            series = panels.exclude_short_series(series, options.horizon)
        included_series = series.filter(pl.col("exclusion_reason").is_null())
        run.add_warnings(*panels.describe_exclusions(series))
        if included_series.is_empty():
            causes = run.warnings or [_describe_empty_selection(options)]
            raise UserError("\n".join(["Nothing can be forecast.", *causes]))
        estimates = panels.read_estimates(study, options.filters)
        options = _extend_horizon(options, included_series, estimates)
        estimates = estimates.filter(~pl.col("year").is_in(options.exclude_year))
        has_later_years = options.through is not None and (estimates["year"] > options.through).any()

        # Counts whose population is known are modelled as rates.
        band_rows = read_band_rows(study, included_series)
        included_series = add_modelled_values(included_series, band_rows)
        populations = Populations.from_study(study, included_series, band_rows)
        run.add_inputs("gbd", [*included_series["panel_id"].unique(), *populations.source_panel_ids])
        batches = panels.build_batches(included_series)
        comparison_batches = (
            comparison.remove_test_years(batches, options.horizon, has_later_years) if options.compare else []
        )

        # Forecast from the last year, and from each earlier origin as a backtest.
        if options.recipe == "paper":
            results = list(recipes.fit_psoa_lstm(run, batches, options))
        else:
            run.add_warnings(*populations.describe_sources(batches, options.horizon))
            results = list(recipes.fit_ensemble(run, batches, populations, options))
        rows = pl.concat(
            result.batch.build_rows(origin, **vars(forecast), population=result.population).with_columns(
                last_year=result.batch.last_year
            )
            for result in results
            for origin, forecast in result.forecasts.items()
        ).with_columns(model=pl.lit(recipes.MODEL_NAMES[options.recipe]))
        forecasts = rows.filter(pl.col("origin") == pl.col("last_year"))
        backtests = scoring.join_observed(rows.filter(pl.col("year") <= pl.col("last_year")), estimates)
        run.write(Forecast, scoring.flag_validations(forecasts, estimates))
        run.write(Backtest, backtests)
        totals.write_total_bounds(run, study, results)

        # Score the backtests, and the forecasts of any loaded years that no fit or search used.
        test_forecasts = (
            comparison.forecast_with_all_models(run, comparison_batches, populations, options)
            if options.compare
            else forecasts
        )
        test_forecasts = scoring.add_last_value_baseline(scoring.join_observed(test_forecasts, estimates))
        if options.compare:
            run.write(ForecastBaseline, test_forecasts)
        backtest_scores = scoring.score_panels(scoring.add_last_value_baseline(backtests), estimates, "backtest")
        scores = pl.concat([backtest_scores, scoring.score_panels(test_forecasts, estimates, "test")])
        run.write(ForecastScore, scores)
        mean_scores = scoring.average_scores(scores) if scores.height else None
        if mean_scores is not None:
            run.write(Metric, scoring.build_metric_rows(mean_scores))

    year_range = forecasts.select(pl.format("{} to {}", pl.min("year"), pl.max("year"))).item()
    series_count = format_count(included_series.height, "series", "series")
    panel_count = format_count(included_series["panel"].n_unique(), "panel")
    views = "forecasts, forecast_totals, backtests and forecast_scores"
    if has_later_years:
        views = "forecast_scores and forecast_variants. In forecasts, a validation never replaces a forecast"
    notes = [*run.warnings, f"See the views {views}."]
    return Summary(f"Forecast {series_count} in {panel_count}, {year_range}.", mean_scores, notes, run.run_id)


def _extend_horizon(options: ForecastOptions, series: pl.DataFrame, estimates: pl.DataFrame) -> ForecastOptions:
    """Add the excluded years at the end of the data to the horizon, so that the forecast ends in the same year.

    The horizon is also at least one period.
    """
    loaded_years = set(estimates["year"].unique())
    for year in options.exclude_year:
        if year not in loaded_years:
            raise UserError(f"No selected series has the year {year}. Leave out --exclude-year {year}.")
    origin = series.select(pl.col("years").list.last().max()).item()
    last_year = max([origin, *(year for year in options.exclude_year if year <= (options.through or year))])
    horizon = max(options.horizon + last_year - origin, *series["period_years"].unique())
    return replace(options, horizon=min(horizon, MAX_HORIZON_YEARS))


def _describe_empty_selection(options: ForecastOptions) -> str:
    limits = {"--min-age": options.min_age, "--through": options.through}
    arguments = [f"{name} {value}" for name, value in limits.items() if value is not None]
    if not arguments:
        return "The loaded files hold no yearly estimates. See marts.rejected_rows."
    return f"No loaded estimate is within {' and '.join(arguments)}. See marts.gbd_estimates for the ages and years."
