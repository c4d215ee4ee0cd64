"""The baselines and the ablation of the PSOA-LSTM paper, with its hyperparameters. A history is (series, year)."""

import warnings
from collections.abc import Iterator

import numpy as np
import torch
from sklearn.ensemble import RandomForestRegressor
from sklearn.multioutput import MultiOutputRegressor
from sklearn.svm import SVR
from statsmodels.tsa.arima.model import ARIMA

from models.burden import psoa_lstm

# Model name: whether it has attention, and whether the swarm tunes it
ABLATION_VARIANTS = {
    "lstm": (False, False),
    "attention-lstm": (True, False),
    "pso-lstm": (False, True),
    "psoa-lstm": (True, True),
}


def forecast_baselines(
    history: np.ndarray, horizon: int, *, seed: int, device: torch.device
) -> Iterator[tuple[str, np.ndarray]]:
    """Yield the name and the forecast of each model, fitted on `history` only."""
    yield "arima-020", forecast_arima(history, horizon)

    dataset = psoa_lstm.build_dataset(history, horizon)
    mean, standard_deviation = psoa_lstm.compute_scaling(history)
    inputs, queries = (windows.reshape(len(windows), -1) for windows in (dataset.inputs, dataset.queries))
    regressors = {
        "svr": MultiOutputRegressor(SVR(kernel="rbf", gamma=0.1, C=10)),
        "random-forest": RandomForestRegressor(100, max_depth=10, min_samples_split=2, random_state=seed),
    }
    for name, regressor in regressors.items():
        with warnings.catch_warnings(action="ignore"):  # one series with horizon=1 gives a one-column target
            predictions = regressor.fit(inputs, dataset.targets).predict(queries)
        yield name, np.maximum(mean + standard_deviation * predictions.reshape(-1, horizon), 0)

    for name, (has_attention, is_tuned) in ABLATION_VARIANTS.items():
        generation_count = psoa_lstm.MAX_GENERATIONS if is_tuned else 0
        tuning = psoa_lstm.tune_hyperparameters(
            history, horizon, seed=seed, device=device, has_attention=has_attention, max_generations=generation_count
        )
        [(forecast, _)] = psoa_lstm.forecast_histories([history], horizon, tuning, seed=seed, device=device)
        yield name, forecast


def forecast_arima(history: np.ndarray, horizon: int) -> np.ndarray:
    """Forecast each series with ARIMA(0,2,0), clipped at zero."""
    # The only parameter is the variance, which does not affect the forecast, so convergence warnings are irrelevant.
    with warnings.catch_warnings(action="ignore"):
        return np.maximum([ARIMA(series, order=(0, 2, 0)).fit().forecast(horizon) for series in history], 0)
