"""The forecasts of --compare: the ensemble, nordpred, and the paper's baselines and ablation, on held-out years."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import polars as pl

from analytics.burden import recipes
from analytics.burden.options import ForecastOptions
from analytics.burden.panels import PanelBatch
from analytics.burden.populations import Populations, compute_multipliers
from analytics.progress import track_progress
from models.burden.intervals import MIN_HISTORY_YEARS
from models.burden.log_scale import interpolate_gaps
from models.burden.population import RATE_MULTIPLIER
from warehouse.errors import UserError
from warehouse.run_writer import RunWriter

type NamedForecasts = Iterator[tuple[str, np.ndarray]]


def remove_test_years(batches: list[PanelBatch], horizon: int, has_later_years: bool) -> list[PanelBatch]:
    """Remove the last `horizon` years from `values`, unless --through has already held out later years."""
    test_year_count = 0 if has_later_years else horizon
    required_years = MIN_HISTORY_YEARS + test_year_count
    min_year_count = min(batch.year_count for batch in batches)
    if min_year_count < required_years:
        raise UserError(
            f"--compare needs {required_years} years with --horizon {horizon}, and a panel has {min_year_count}. "
            "Pass a shorter --horizon, or filters that exclude that panel."
        )
    year_counts = [batch.year_count - test_year_count + test_year_count % batch.period_years for batch in batches]
    return [replace(batch, values=batch.values[..., :count]) for batch, count in zip(batches, year_counts, strict=True)]


def forecast_with_all_models(
    run: RunWriter, batches: list[PanelBatch], populations: Populations, options: ForecastOptions
) -> pl.DataFrame:
    """Return the forecasts of every model that a panel has the data for, and warn of the other models."""
    frames = []
    with track_progress("Comparing methods", sum(len(batch.values) for batch in batches)) as advance_progress:
        for batch in batches:
            origin = batch.year_count
            result, _ = recipes.forecast_with_ensemble(batch, populations, options, run.seed)
            rows = batch.build_rows(origin, **vars(result.forecasts[origin]))
            frames.append(rows.with_columns(model=pl.lit("ensemble")))
            for full_panel in batch.split_panels():
                panel = replace(full_panel, values=full_panel.values[..., :origin])
                for model, forecast in (
                    *_forecast_with_nordpred(run, panel, populations, options.horizon),
                    *_forecast_with_paper_models(run, panel, options),
                ):
                    rows = panel.build_rows(origin, value=forecast)
                    frames.append(rows.with_columns(lower=np.nan, upper=np.nan, model=pl.lit(model)))
                advance_progress()
    return pl.concat(frames)


def _forecast_with_nordpred(
    run: RunWriter, panel: PanelBatch, populations: Populations, horizon: int
) -> NamedForecasts:
    from models.burden import nordpred  # imports statsmodels

    origin = panel.year_count
    # A band with no cases implies no population, and any population gives it a rate of zero.
    [population], [future_population] = populations.project_batch(panel, [origin], horizon)
    [rates] = interpolate_gaps(panel.build_array("modelled"))
    population = np.where(np.isnan(population) & (rates == 0), 1, population)
    forecasts = [
        nordpred.forecast_yearly_rates(
            sex_rates * sizes / RATE_MULTIPLIER, sizes, panel.age_starts, horizon, panel.period_years > 1
        )
        for sex_rates, sizes in zip(rates, population, strict=True)
    ]
    if panel.period_years in (1, nordpred.PERIOD_YEARS) and all(forecast is not None for forecast in forecasts):
        yield "nordpred", np.array([forecasts]) * compute_multipliers(panel, future_population)
    else:
        required_years = nordpred.MIN_PERIOD_COUNT * nordpred.PERIOD_YEARS
        run.add_warnings(
            f"nordpred is compared only in panels with a population, {required_years} years "
            f"before the held-out ones, and {nordpred.MIN_FITTED_BANDS} five-year bands with "
            f"{nordpred.MIN_CASES_PER_PERIOD} cases a period in each sex."
        )


def _forecast_with_paper_models(run: RunWriter, panel: PanelBatch, options: ForecastOptions) -> NamedForecasts:
    from models.burden import baselines, psoa_lstm  # these import torch and statsmodels
    from models.devices import choose_device

    required_years = psoa_lstm.count_required_years(options.horizon)
    if panel.year_count < required_years or panel.period_years > 1:
        run.add_warnings(
            f"The paper's models are compared only in panels with {required_years} yearly values before the test."
        )
        return
    history = psoa_lstm.extract_history(panel.values)
    device = choose_device(options.device)
    for model, forecast in baselines.forecast_baselines(history, options.horizon, seed=run.seed, device=device):
        yield model, psoa_lstm.scatter_to_panel(forecast, panel.values)
