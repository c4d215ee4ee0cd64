"""The past and future populations of panels, through which counts are forecast as rates."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import polars as pl

from analytics.burden.options import MAX_HORIZON_YEARS
from analytics.burden.panels import INDEX_COLUMNS, PanelBatch
from analytics.summary import format_count
from models.burden.population import RATE_MULTIPLIER, project_population
from warehouse.study_directory import StudyDirectory

MAX_AGE = 200  # closes the open age band
MAX_SOURCE_DISCREPANCY = 0.05  # between the loaded future population and the panel's own, at the origin


def read_band_rows(study: StudyDirectory, series: pl.DataFrame) -> pl.DataFrame:
    """Return the population, rate and count of each band and year of the panels in `series`, where they are known."""
    return study.query_dataframe(
        """
        select
            panel_id, sex, age, age_start, age_end, year, population,
            max(value) filter (metric = 'Rate') over same_estimate as rate,
            max(value) filter (metric = 'Number') over same_estimate as count
        from intermediate.int_gbd_bands
        window same_estimate as (partition by round, measure, cause, risk, location, location_id, sex, age, year)
        qualify panel_id in (select unnest($panel_ids::varchar[]))
        """,
        {"panel_ids": series["panel"].unique().to_list()},
    )


def add_modelled_values(series: pl.DataFrame, band_rows: pl.DataFrame) -> pl.DataFrame:
    """Add what the ensemble fits.

    `modelled` is `observed`, or the rates of a panel of counts whose population is known (`is_converted`). A loaded
    rate takes precedence, so that the panels of counts and of rates get the same forecast. `case_values` is the
    modelled value of one case, in panels whose counts are whole numbers.
    """
    keys = ["panel", "sex", "age"]
    is_number = pl.col("metric") == "Number"
    has_population = pl.col("population").is_not_null()
    is_converted = is_number & (has_population | (pl.col("observed") == 0)).all() & has_population.any()
    rate = pl.coalesce("rate", RATE_MULTIPLIER * pl.col("observed") / pl.col("population"), 0)
    count = pl.when(is_number).then("observed").otherwise("count")
    is_counted = (count == count.round()).fill_null(False).all().over("panel")
    case_value = pl.when("is_count").then(1.0).otherwise(RATE_MULTIPLIER / pl.col("population"))
    modelled_series = (
        series.select(*keys, "metric", year="years", observed="observed")
        .explode("year", "observed")
        .join(band_rows.rename({"panel_id": "panel"}), [*keys, "year"], "left", maintain_order="left")
        .with_columns(is_converted=is_converted.over("panel"))
        .with_columns(is_count=is_number & ~pl.col("is_converted"))
        .with_columns(
            modelled=pl.when("is_converted").then(rate).otherwise("observed"),
            case_values=pl.when(is_counted).then(case_value),
        )
        .with_columns(pl.col("case_values").forward_fill().over(keys))  # a count of zero implies no population
        .group_by(keys)
        .agg("modelled", "case_values", pl.first("is_converted", "is_count"))
    )
    return series.join(modelled_series, keys, maintain_order="left")


@dataclass(frozen=True)
class _PanelPopulation:
    """The arrays are (sex, band, year), with NaN where unknown. They include the bands below --min-age."""

    sexes: list[str]
    ages: list[str]
    age_starts: np.ndarray
    age_ends: np.ndarray
    first_year: int
    past: np.ndarray  # loaded or implied, up to the origin
    loaded: np.ndarray

    @classmethod
    def from_rows(cls, past_rows: pl.DataFrame, loaded_rows: pl.DataFrame) -> Self:
        past_years = past_rows["year"].to_numpy()
        first_year, last_year = int(past_years.min()), int(past_years.max())
        sexes = sorted(past_rows["sex"].unique())
        bands = past_rows.filter(year=last_year).unique("age").sort("age_start")
        ages = bands["age"].to_list()
        # Known years after the horizon are kept, since they anchor the interpolation of earlier ones.
        year_count = loaded_rows["year"].to_numpy().max(initial=last_year + MAX_HORIZON_YEARS) - first_year + 1

        def build_array(rows: pl.DataFrame) -> np.ndarray:
            *index, population = rows.select(
                pl.col("sex").cast(pl.Enum(sexes), strict=False).to_physical(),
                pl.col("age").cast(pl.Enum(ages), strict=False).to_physical(),
                pl.when(pl.col("year") >= first_year).then(pl.col("year") - first_year),
                "population",
            ).drop_nulls()
            array = np.full((len(sexes), len(ages), year_count), np.nan)
            array[*map(np.asarray, index)] = population
            return array

        age_bounds = bands["age_start"].to_numpy(), bands["age_end"].fill_null(np.inf).to_numpy()
        return cls(sexes, ages, *age_bounds, first_year, build_array(past_rows), build_array(loaded_rows))

    def project_years(self, origin_years: np.ndarray, horizon: int) -> np.ndarray:
        """Return the population as (origin, sex, band, year), through `horizon` years after the last origin.

        Each origin uses the past up to it. Loaded later years are used if they outlast the last origin, so that
        backtests repeat the forecast's method.
        """
        years = self.first_year + np.arange(self.past.shape[-1])
        future = self.loaded
        year_count = origin_years[-1] + horizon - self.first_year + 1
        if np.isnan(future[..., years > origin_years[-1]]).all():
            future = np.full((*future.shape[:2], year_count), np.nan)
        is_past = years[: future.shape[-1]] <= origin_years.reshape(-1, 1, 1, 1)
        known = np.where(is_past, self.past[..., : future.shape[-1]], future)
        return project_population(known, self.age_starts, self.age_ends)[..., :year_count]


@dataclass(frozen=True)
class Populations:
    by_panel: dict[str, _PanelPopulation]
    source_panel_ids: list[str]

    @classmethod
    def from_study(cls, study: StudyDirectory, series: pl.DataFrame, band_rows: pl.DataFrame) -> Self:
        origins = (
            series.filter(~pl.col("is_count")).group_by(panel_id="panel").agg(origin=pl.col("years").list.last().max())
        )
        past_rows = (
            band_rows.join(origins, "panel_id")
            .join(series.select("sex", panel_id="panel"), ["panel_id", "sex"], "semi")
            .filter(pl.col("year") <= pl.col("origin"))
            .filter(pl.col("population").is_not_null().any().over("panel_id"))
        )
        loaded_rows = study.query_dataframe(
            Path(__file__).with_name("loaded_populations.sql").read_text(),
            {"panel_ids": origins["panel_id"].to_list(), "origins": origins["origin"].to_list(), "max_age": MAX_AGE},
        )
        loaded_by_panel = loaded_rows.partition_by("panel_id", as_dict=True)
        by_panel = {
            key[0]: _PanelPopulation.from_rows(rows, loaded_by_panel.get(key, loaded_rows.clear()))
            for key, rows in past_rows.partition_by("panel_id", as_dict=True).items()
        }
        return cls(by_panel, loaded_rows["source_panel_id"].unique().to_list())

    def project_batch(self, batch: PanelBatch, origins: list[int], horizon: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the population of the years of `batch`, and that of the `horizon` years after each of `origins`.

        They are (panel, sex, band, year) and (origin, panel, sex, band, year ahead), with NaN where unknown.
        """
        past = np.full(batch.values.shape, np.nan)
        future = np.full((len(origins), *batch.values.shape[:3], horizon), np.nan)
        origin_years = batch.first_year + np.array(origins) - 1
        labels = batch.series.select("panel", "sex", "age", *INDEX_COLUMNS)
        for panel, rows in labels.rows_by_key("panel").items():
            if (source := self.by_panel.get(panel)) is None:
                continue
            sexes, ages, *index = zip(*rows, strict=True)
            source_index = list(map(source.sexes.index, sexes)), list(map(source.ages.index, ages))
            population = source.project_years(origin_years, horizon)[
                :, *source_index, batch.first_year - source.first_year :
            ]
            past[*index] = population[-1, :, : batch.year_count]
            panel_index, sex_index, band_index = map(np.array, index)
            future[:, panel_index, sex_index, band_index] = [
                years[:, origin : origin + horizon] for years, origin in zip(population, origins, strict=True)
            ]
        return past, future

    def describe_sources(self, batches: list[PanelBatch], horizon: int) -> list[str]:
        """Return a message for each kind of future population that the panels of counts use."""
        panels_by_message: dict[str, set[str]] = {}
        for batch in batches:
            labels = batch.series.filter("is_converted").select("panel", "sex", "age")
            for (panel,), series in labels.partition_by("panel", as_dict=True).items():
                for message in _describe_source(self.by_panel[panel], series, batch.last_year, horizon):
                    panels_by_message.setdefault(message, set()).add(panel)
        return [
            f"In {format_count(len(panels), 'panel')} of counts, {message}."
            for message, panels in sorted(panels_by_message.items())
        ]


def compute_multipliers(batch: PanelBatch, population: np.ndarray) -> np.ndarray:
    """Return the factors that convert modelled values to the units of each panel. `population` ends in their axes."""
    is_converted = batch.panel_labels["is_converted"].to_numpy().reshape(-1, 1, 1, 1)
    return np.where(is_converted, np.nan_to_num(population) / RATE_MULTIPLIER, 1)


def _describe_source(source: _PanelPopulation, series: pl.DataFrame, origin_year: int, horizon: int) -> list[str]:
    origin_index = origin_year - source.first_year
    is_used = np.outer(np.isin(source.sexes, series["sex"]), np.isin(source.ages, series["age"]))
    is_used &= ~np.isnan(source.past).all(-1)
    future = source.loaded[is_used, origin_index + 1 :]
    if np.isnan(future).all():
        return [
            "rates are multiplied by a population projected along its birth cohorts, whose error is not in the "
            "intervals. To use an official projection, load it with the same location"
        ]
    is_complete = (~np.isnan(future[:, horizon - 1 :])).any(-1).all()
    remainder = "" if is_complete else ", projected along its birth cohorts for the ages and years that it lacks"
    messages = [f"rates are multiplied by the loaded population after {origin_year}{remainder}"]
    loaded, past = source.loaded[is_used, origin_index], source.past[is_used, origin_index]
    if np.nansum(np.abs(loaded - past)) > MAX_SOURCE_DISCREPANCY * np.nansum(past):
        messages.append(
            f"the future population's source differs by over {MAX_SOURCE_DISCREPANCY:.0%} from the past population "
            f"in {origin_year}, so the counts jump after that year"
        )
    return messages
