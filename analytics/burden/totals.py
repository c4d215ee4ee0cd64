"""The intervals of the derived series in `forecast_totals`. dbt computes their values."""

import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from operator import itemgetter

import numpy as np
import polars as pl
from threadpoolctl import threadpool_limits

from analytics.burden.recipes import BatchForecast
from models.burden.joint_draws import forecast_totals
from warehouse.results.burden import ForecastTotalBound
from warehouse.run_writer import RunWriter
from warehouse.study_directory import StudyDirectory

type TotalLabel = tuple[str, str | None, str | None]  # sex, age, standard
LABEL_SCHEMA = dict.fromkeys(("panel", "sex", "age", "standard"), pl.String)


def write_total_bounds(run: RunWriter, study: StudyDirectory, results: list[BatchForecast]) -> None:
    """Write the bounds of each total, from joint draws of the series of its panel."""
    standard_weights: dict[str, dict[str, float]] = {}
    for standard, age, weight in study.query_dataframe(
        "select standard, age, weight from intermediate.int_gbd_band_weights order by standard"
    ).rows():
        standard_weights.setdefault(standard, {})[age] = weight

    with ThreadPoolExecutor(os.process_cpu_count()) as executor, threadpool_limits(1, "blas"):
        for result in results:
            run.write(ForecastTotalBound, _build_bound_rows(result, standard_weights, executor))


def _build_bound_rows(
    result: BatchForecast, standard_weights: dict[str, dict[str, float]], executor: ThreadPoolExecutor
) -> pl.DataFrame:
    batch = result.batch
    age_starts = batch.age_starts
    sexes = sorted(batch.series["sex"].unique())
    ages = batch.series.unique("band_index", keep="first").sort("band_index")["age"].to_list()
    age_weights = {
        standard: np.array([[weights.get(age, 0)] for age in ages]) for standard, weights in standard_weights.items()
    }
    lead_times = batch.list_lead_times(result.population.shape[-1])

    def compute_ratios(index: int, metric: str) -> tuple[list[TotalLabel], np.ndarray]:
        """Return the totals of one panel, and their ratios as (bound, total, year)."""
        totals = dict(_list_totals(sexes, ages, age_weights, result.population[index], metric == "Number"))
        if not totals:
            return [], np.empty((2, 0, len(lead_times)))
        forecast = result.forecasts[batch.year_count].map_arrays(itemgetter(index))
        weights = np.array([np.broadcast_to(weights, forecast.value.shape) for weights in totals.values()])
        total = forecast_totals(forecast, result.noise_shares[index], age_starts, weights)
        ratios = np.array([total.lower, total.upper]) / np.where(total.value > 0, total.value, np.nan)
        return list(totals), ratios[..., lead_times - 1]

    panels, metrics = batch.panel_labels.select("panel", "metric")
    panel_totals, ratios = zip(*executor.map(compute_ratios, range(len(panels)), metrics), strict=True)
    labels = [(panel, *label) for panel, totals in zip(panels, panel_totals, strict=True) for label in totals]
    lower_ratios, upper_ratios = np.concatenate(ratios, axis=1)
    years = pl.DataFrame({"year": batch.last_year + lead_times})
    rows = pl.DataFrame(labels, LABEL_SCHEMA, orient="row").join(years, how="cross", maintain_order="left_right")
    return rows.with_columns(lower_ratio=lower_ratios.ravel(), upper_ratio=upper_ratios.ravel())


def _list_totals(
    sexes: list[str], ages: list[str], age_weights: dict[str, np.ndarray], population: np.ndarray, is_number: bool
) -> Iterator[tuple[TotalLabel, np.ndarray]]:
    """Yield the label of each total, and its weights up to a factor, as (sex, band, year ahead).

    Where `population` is unknown, the rates of males and females have equal weights.
    """
    sex_masks = dict(zip(sexes, np.eye(len(sexes))[..., None, None], strict=True))
    has_both_sexes = sexes == ["Female", "Male"]
    if has_both_sexes:
        sex_masks["Both"] = np.ones((2, 1, 1))
    has_population = not np.isnan(population).all()
    population = np.nan_to_num(population, nan=1)
    for sex, mask in sex_masks.items():
        rate_weights = mask * (1 if is_number else population) / (mask * population).sum(0)
        if sex == "Both" and has_both_sexes:
            for age, age_mask in zip(ages, np.eye(len(ages))[..., None], strict=True):
                yield (sex, age, None), rate_weights * age_mask
        if is_number:
            yield (sex, None, None), mask
        if len(ages) > 1 and (has_population or not is_number):
            for standard, weights in age_weights.items():
                yield (sex, None, standard), rate_weights * weights
