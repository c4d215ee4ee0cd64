"""The two forecasting recipes. Each writes its weights or hyperparameters to the run, and yields its forecasts."""

import hashlib
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, replace
from functools import partial

import numpy as np
import polars as pl

from analytics.burden.options import ForecastOptions
from analytics.burden.panels import PanelBatch
from analytics.burden.populations import Populations, compute_multipliers
from analytics.progress import track_progress
from analytics.summary import format_count
from models.burden import ensemble
from models.burden.intervals import Forecast
from models.burden.shocks import PANDEMIC_YEARS
from warehouse.results.burden import AttentionWeight, ForecastMember, ForecastTuning
from warehouse.run_writer import RunWriter

MODEL_NAMES = {"default": "ensemble", "paper": "psoa-lstm"}


@dataclass(frozen=True)
class BatchForecast:
    """The arrays are (panel, sex, band, year ahead), from the last origin."""

    batch: PanelBatch
    forecasts: dict[int, Forecast]  # by origin
    noise_shares: np.ndarray
    population: np.ndarray  # NaN where it is unknown or unused


def forecast_with_ensemble(
    batch: PanelBatch,
    populations: Populations,
    options: ForecastOptions,
    seed: int,
    on_progress: Callable[[int], object] | None = None,
) -> tuple[ensemble.EnsembleResult, np.ndarray]:
    """Forecast the modelled values of `batch`, and convert the rates of count panels back to counts.

    Also return the future population. The counts and the rates of one subject have the same modelled values, which are
    forecast once.
    """
    values, case_values = batch.build_array("modelled"), batch.build_array("case_values")
    digests = [hashlib.sha1(np.stack(arrays)).hexdigest() for arrays in zip(values, case_values, strict=True)]
    _, distinct_indices, panel_indices = np.unique(digests, return_index=True, return_inverse=True)
    result = ensemble.forecast_panels(
        values[distinct_indices],
        batch.age_starts,
        options.horizon,
        is_count=batch.is_count,
        case_values=case_values[distinct_indices],
        period_years=batch.period_years,
        pandemic_indices=[year - batch.first_year for year in PANDEMIC_YEARS],
        seed=seed,
        device=options.device,
        on_progress=on_progress,
    ).select_panels(panel_indices)
    if on_progress:
        on_progress(len(values) - len(distinct_indices))
    _, future_populations = populations.project_batch(batch, list(result.forecasts), options.horizon)
    forecasts = {
        origin: forecast.map_arrays(partial(np.multiply, multipliers))
        for (origin, forecast), multipliers in zip(
            result.forecasts.items(), compute_multipliers(batch, future_populations), strict=True
        )
    }
    return replace(result, forecasts=forecasts), future_populations[-1]


def fit_ensemble(
    run: RunWriter, batches: list[PanelBatch], populations: Populations, options: ForecastOptions
) -> Iterator[BatchForecast]:
    model = MODEL_NAMES["default"]
    shock_count = 0
    with track_progress("Forecasting", sum(len(batch.values) for batch in batches)) as advance_progress:
        for batch in batches:
            result, population = forecast_with_ensemble(batch, populations, options, run.seed, advance_progress)
            shock_count += int(result.ends_in_shock.sum())
            labels = batch.series.unique(["panel", "sex"], maintain_order=True).with_columns(model=pl.lit(model))
            index = labels["panel_index"].to_numpy(), labels["sex_index"].to_numpy()
            for member, weights in result.weights.items():
                run.write(ForecastMember, labels.with_columns(member=pl.lit(member), weight=weights[index]))
            if result.attention is not None:
                _write_attention(run, batch, model, result.attention.mean((1, 2)))
            yield BatchForecast(batch, result.forecasts, result.noise_shares, population)
    if shock_count:
        run.add_warnings(
            f"In {format_count(shock_count, 'panel')}, the last year departs sharply from the trend. The forecast "
            "returns to the earlier trend, and its interval also covers a lasting shift."
        )


def fit_psoa_lstm(run: RunWriter, batches: list[PanelBatch], options: ForecastOptions) -> Iterator[BatchForecast]:
    from models.burden import psoa_lstm  # imports torch
    from models.devices import choose_device

    model = MODEL_NAMES["paper"]
    device = choose_device(options.device)
    panels = [panel for batch in batches for panel in batch.split_panels()]
    with track_progress("Searching with the swarm", len(panels)) as advance_progress:
        for panel in panels:
            history = psoa_lstm.extract_history(panel.values)
            tuning = psoa_lstm.tune_hyperparameters(history, options.horizon, seed=run.seed, device=device)
            forecasts, attention = psoa_lstm.forecast_with_backtests(
                panel.values, options.horizon, tuning, seed=run.seed, device=device
            )
            tuning_row = {
                **panel.panel_labels.row(0, named=True),
                **asdict(tuning.hyperparameters),
                "model": model,
                "epochs": tuning.epoch_count,
                "costs": list(tuning.best_costs),
            }
            run.write(ForecastTuning, [tuning_row])
            _write_attention(run, panel, model, attention[None])
            advance_progress()
            shape = (*panel.values.shape[:3], options.horizon)
            yield BatchForecast(panel, forecasts, noise_shares=np.zeros(shape), population=np.full(shape, np.nan))


def _write_attention(run: RunWriter, batch: PanelBatch, model: str, attention: np.ndarray) -> None:
    """Write `attention`, which is (panel, year) over the last years of `batch`."""
    years = pl.DataFrame({"year": batch.first_year + np.arange(batch.year_count)[-attention.shape[1] :]})
    rows = batch.panel_labels.join(years, how="cross", maintain_order="left_right")
    run.write(AttentionWeight, rows.with_columns(model=pl.lit(model), weight=attention.ravel()))
