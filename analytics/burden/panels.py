"""Conversion of GBD series to arrays of (panel, sex, age band, year), and of such arrays back to rows."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import MAXYEAR
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
import polars as pl

from analytics.burden.filters import SeriesFilters
from analytics.burden.options import ForecastOptions
from analytics.summary import format_count
from models.burden.intervals import MIN_HISTORY_YEARS
from models.burden.small_counts import MIN_POSITIVE_YEARS
from warehouse.results.burden import SUBJECT_COLUMNS
from warehouse.study_directory import StudyDirectory

INDEX_COLUMNS = ("panel_index", "sex_index", "band_index")
MIN_PERIOD_COUNT = 3
MAX_STABLE_YEARLY_RATIO = 2  # a panel whose total changes by more than this factor in a year is volatile


@dataclass(frozen=True)
class PanelBatch:
    """Panels with the same sexes, bands and years, which are forecast together."""

    series: pl.DataFrame  # one row per series: its labels, and its INDEX_COLUMNS into `values`
    values: np.ndarray  # NaN where there is no estimate
    first_year: int

    @classmethod
    def from_series(cls, series: pl.DataFrame) -> Self:
        keys = pl.col("panel"), pl.col("sex"), pl.col("age_start").fill_null(0)
        series = series.with_columns(
            (key.rank("dense") - 1).alias(column) for column, key in zip(INDEX_COLUMNS, keys, strict=True)
        )
        return cls(series, _build_array(series, "observed"), series.select(pl.col("years").list.first().min()).item())

    def build_array(self, column: str) -> np.ndarray:
        """Return the list column `column` of `series` in the shape of `values`."""
        return _build_array(self.series, column)[..., : self.year_count]

    @cached_property
    def age_starts(self) -> tuple[float, ...]:
        return tuple(self.series["age_start"].fill_null(0).unique().sort())

    @property
    def is_count(self) -> bool:
        """Whether the modelled values are counts, which is so only where the population is unknown."""
        return self.series["is_count"][0]

    @property
    def period_years(self) -> int:
        """The years that each value covers. A period's value is at its middle year, and its other years are gaps."""
        return self.series.select(pl.max("period_years")).item()

    @property
    def year_count(self) -> int:
        return self.values.shape[-1]

    @property
    def last_year(self) -> int:
        return self.first_year + self.year_count - 1

    @property
    def panel_labels(self) -> pl.DataFrame:
        return self.series.select("panel", *SUBJECT_COLUMNS, "is_converted").unique("panel").sort("panel")

    def split_panels(self) -> Iterator[Self]:
        """Yield a batch for each panel, with all the years of `series`, even if `values` was truncated."""
        return map(self.from_series, self.series.sort("panel").partition_by("panel"))

    def list_lead_times(self, horizon: int) -> np.ndarray:
        """Return the years ahead that are stored: each year, or the middle of each period."""
        return np.arange(self.period_years, horizon + 1, self.period_years)

    def build_rows(self, origin: int, **arrays: np.ndarray) -> pl.DataFrame:
        """Return a row for each series and year of `arrays`, which start after the first `origin` years."""
        index = tuple(self.series[column].to_numpy() for column in INDEX_COLUMNS)
        lead_times = self.list_lead_times(next(iter(arrays.values())).shape[-1])
        origin_year = self.first_year + origin - 1
        labels = self.series.select("panel", *SUBJECT_COLUMNS, "sex", "age", "age_start", "age_end")
        return labels[np.arange(labels.height).repeat(len(lead_times))].with_columns(
            origin=origin_year,
            year=np.tile(origin_year + lead_times, labels.height),
            **{name: array[*index][:, lead_times - 1].ravel() for name, array in arrays.items()},
        )


def _build_array(series: pl.DataFrame, column: str) -> np.ndarray:
    rows = series.select(*INDEX_COLUMNS, "years", column).explode("years", column)
    years = rows["years"].to_numpy()
    index = (*(rows[name].to_numpy() for name in INDEX_COLUMNS), years - years.min())
    array = np.full([axis_index.max() + 1 for axis_index in index], np.nan)
    array[index] = rows[column].to_numpy()
    return array


def read_series(study: StudyDirectory, options: ForecastOptions) -> pl.DataFrame:
    """Return one row per selected series, up to `options.through`. See forecast_series.sql."""
    condition, parameters = options.filters.build_condition(study, "marts.gbd_estimates")
    query = Path(__file__).with_name("forecast_series.sql").read_text()
    return study.query_dataframe(
        f"with filtered_estimates as (from marts.gbd_estimates where {condition}) from ({query})",
        {
            **parameters,
            "min_age": options.min_age or 0,
            "through": MAXYEAR if options.through is None else options.through,
            "excluded_years": list(options.exclude_year),
            "min_years": MIN_HISTORY_YEARS,
            "min_periods": MIN_PERIOD_COUNT,
            "has_age_filter": "age" in options.filters.names,
        },
    )


def exclude_short_series(series: pl.DataFrame, horizon: int) -> pl.DataFrame:
    """Set `exclusion_reason` for each series that has too few years for the paper's recipe."""
    from models.burden.psoa_lstm import count_required_years  # imports torch

    required_years = count_required_years(horizon)
    is_short = pl.col("years").list.last() - pl.col("years").list.first() + 1 < required_years
    reason = (
        f"fewer than the {required_years} years that the paper's recipe needs; "
        "use the default recipe or a shorter --horizon"
    )
    period_reason = "periods of several years, which the paper's recipe cannot use; use the default recipe"
    new_reason = pl.when(pl.col("period_years") > 1).then(pl.lit(period_reason)).when(is_short).then(pl.lit(reason))
    return series.with_columns(exclusion_reason=pl.coalesce("exclusion_reason", new_reason))


def exclude_sporadic_panels(series: pl.DataFrame) -> pl.DataFrame:
    """Set `exclusion_reason` for each panel that is above zero in too few years for a trend, such as a new disease."""
    positive_year_count = pl.col("years").filter(pl.col("observed") > 0).n_unique()
    sporadic_panels = (
        series.select("panel", "years", "observed")
        .explode("years", "observed")
        .group_by("panel")
        .agg(positive_year_count=positive_year_count, year_count=pl.col("years").n_unique())
        .filter(
            pl.col("positive_year_count").is_between(1, MIN_POSITIVE_YEARS - 1),
            2 * pl.col("positive_year_count") <= pl.col("year_count"),
        )
    )
    is_sporadic = pl.col("panel").is_in(sporadic_panels["panel"].implode())
    reason = pl.lit(f"above zero in fewer than {MIN_POSITIVE_YEARS} years, which is too few to estimate a trend")
    return series.with_columns(exclusion_reason=pl.coalesce("exclusion_reason", pl.when(is_sporadic).then(reason)))


def describe_exclusions(series: pl.DataFrame) -> list[str]:
    """Return a message for each `exclusion_reason`, with the number of series and an example."""
    label = pl.concat_str("measure", "metric", "cause", "location", "sex", "age", separator=", ", ignore_nulls=True)
    groups = series.drop_nulls("exclusion_reason").group_by("exclusion_reason").agg(pl.len(), label.min())
    messages = []
    for reason, series_count, first_label in groups.sort("exclusion_reason").rows():
        examples = f"{first_label}, ..." if series_count > 1 else first_label
        messages.append(f"Left out {format_count(series_count, 'series', 'series')} ({examples}): {reason}.")
    return messages


def build_batches(series: pl.DataFrame) -> list[PanelBatch]:
    """Group panels by their sexes, bands and years.

    The panels of a batch train the pooled models together. So counts never share a batch with rates, nor volatile
    panels, such as outbreaks, with stable ones.
    """
    volatility = (
        series.select("panel", "years", "modelled")
        .explode("years", "modelled")
        .group_by("panel", "years")
        .agg(total=pl.mean("modelled"))
        .sort("years")
        .group_by("panel")
        .agg(is_volatile=(pl.col("total").log().diff().abs() > np.log(MAX_STABLE_YEARLY_RATIO)).any())
    )
    batch_keys = (
        series.group_by("panel")
        .agg(
            has_counts=pl.first("is_count"),
            step_years=pl.max("period_years"),
            sexes=pl.col("sex").unique().sort().str.join(),
            bands=pl.col("age").unique().sort().str.join(" "),
            first_year=pl.col("years").list.first().min(),
            last_year=pl.col("years").list.last().max(),
        )
        .join(volatility, "panel")
    )
    key_columns = batch_keys.drop("panel").columns
    groups = series.join(batch_keys, "panel").sort(*key_columns, "panel", "sex", "age").partition_by(key_columns)
    return [PanelBatch.from_series(group) for group in groups]


def read_estimates(study: StudyDirectory, filters: SeriesFilters) -> pl.DataFrame:
    """Return every loaded year of the series that match `filters`, for scoring."""
    condition, parameters = filters.build_condition(study, "marts.gbd_estimates")
    return study.query_dataframe(
        f"select panel_id, sex, age, year, value as observed from marts.gbd_estimates where {condition}", parameters
    )
