"""Scores of forecasts against the loaded estimates."""

import numpy as np
import polars as pl

from warehouse.results.burden import SUBJECT_COLUMNS

SCORE_NAMES = ("mse", "r2", "mae", "nrmse", "mape", "coverage")  # the first five are the PSOA-LSTM paper's
PANEL_ID_LENGTH = 16  # `panel` is a `panel_id`, optionally followed by an age


def flag_validations(forecasts: pl.DataFrame, estimates: pl.DataFrame) -> pl.DataFrame:
    """Add the column `is_validation`: whether any forecast series of the panel has an estimate after its origin."""
    last_years = estimates.group_by("panel_id", "sex", "age").agg(last_loaded_year=pl.max("year"))
    return (
        forecasts.with_columns(panel_id=pl.col("panel").str.head(PANEL_ID_LENGTH))
        .join(last_years, ["panel_id", "sex", "age"], maintain_order="left")
        .with_columns(is_validation=(pl.col("last_loaded_year") > pl.col("origin")).any().over("panel"))
    )


def join_observed(forecasts: pl.DataFrame, estimates: pl.DataFrame) -> pl.DataFrame:
    """Add the columns `observed` and `last_value`. Drop the rows whose year or origin has no estimate."""
    keys = ["panel_id", "sex", "age"]
    origin_estimates = estimates.rename({"year": "origin", "observed": "last_value"})
    return (
        forecasts.with_columns(panel_id=pl.col("panel").str.head(PANEL_ID_LENGTH))
        .join(estimates, [*keys, "year"], maintain_order="left")
        .join(origin_estimates, [*keys, "origin"], maintain_order="left")
    )


def add_last_value_baseline(forecasts: pl.DataFrame) -> pl.DataFrame:
    """Append the rows of the model `last-value` to the result of `join_observed`."""
    last_value_forecasts = forecasts.unique(
        ["panel", "sex", "age", "origin", "year"], maintain_order=True
    ).with_columns(model=pl.lit("last-value"), value="last_value", lower=np.nan, upper=np.nan)
    return pl.concat([forecasts, last_value_forecasts])


def score_panels(forecasts: pl.DataFrame, estimates: pl.DataFrame, split: str) -> pl.DataFrame:
    """Return a row of scores for each panel and model in `forecasts`, without the series that are always zero.

    MAPE excludes observed zeros. An undefined score is null.
    """
    observed = pl.col("observed")
    error = pl.col("value") - observed
    mse = (error**2).mean()
    observed_range = observed.max() - observed.min()
    is_covered = pl.when(pl.col("lower").is_not_nan()).then(observed.is_between(pl.col("lower"), pl.col("upper")))
    nonzero_series = estimates.lazy().filter(observed != 0).select("panel_id", "sex", "age").unique()
    return (
        forecasts.lazy()
        .join(nonzero_series, ["panel_id", "sex", "age"], "semi")
        .group_by("panel", "model")
        .agg(
            pl.first(*SUBJECT_COLUMNS),
            from_year=pl.min("year"),
            to_year=pl.max("year"),
            mse=mse,
            r2=pl.when(observed_range > 0).then(1 - mse / observed.var(ddof=0)),
            mae=error.abs().mean(),
            nrmse=pl.when(observed_range > 0).then(mse.sqrt() / observed_range),
            mape=100 * pl.when(observed != 0).then(error / observed).abs().mean(),
            coverage=is_covered.mean(),
        )
        .with_columns(split=pl.lit(split))
        .sort("panel", "model")
        .collect()
    )


def average_scores(scores: pl.DataFrame) -> pl.DataFrame:
    """Return the mean of each score over the panels of one metric, for the models that scored all of those panels."""
    is_complete = pl.len().over("metric", "split", "model") == pl.n_unique("panel").over("metric", "split")
    means = scores.filter(is_complete).group_by("metric", "split", "model").agg(pl.mean(*SCORE_NAMES))
    return means.sort("metric", "split", "mape", "model")


def build_metric_rows(mean_scores: pl.DataFrame) -> pl.DataFrame:
    """Return the rows of `metrics`. Among several metrics, only the last of Number, Percent and Rate has plain names.

    The scores of the others have their metric as a suffix, such as `mape_number`.
    """
    rows = mean_scores.unpivot(index=["metric", "split", "model"], variable_name="score").drop_nulls()
    suffixed_name = pl.format("{}_{}", "score", pl.col("metric").str.to_lowercase())
    name = pl.when(pl.col("metric") == pl.max("metric")).then("score").otherwise(suffixed_name)
    return rows.with_columns(metric=name, lower=None, upper=None)
