"""Usage: python statsforecast_peer.py MODEL HISTORY.npy FORECASTS.npy, in an environment that has statsforecast."""

import sys

import numpy as np
import pandas as pd
from statsforecast import StatsForecast, models

HORIZON_YEARS = 5

if __name__ == "__main__":
    model_name, history_path, forecast_path = sys.argv[1:]
    history = np.load(history_path)
    series, year = np.indices(history.shape).reshape(2, -1)
    frame = pd.DataFrame({"unique_id": series, "ds": year, "y": history.ravel()})
    forecaster = StatsForecast([getattr(models, model_name)()], freq=1, n_jobs=-1)
    forecasts = forecaster.forecast(df=frame, h=HORIZON_YEARS, level=[95])
    np.save(forecast_path, forecasts.sort_values(["unique_id", "ds"])[model_name].to_numpy().reshape(-1, HORIZON_YEARS))
