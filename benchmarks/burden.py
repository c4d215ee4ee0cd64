"""The default forecast against statsforecast, and a whole GBD download from load to report."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from analytics import Study
from benchmarks.burden_tables import COUNTRY_COUNT, simulate_download
from benchmarks.harness import (
    SHARED_DATA_DIRECTORY,
    Comparison,
    Timing,
    ensure_peer_interpreter,
    measure_time,
    run_program,
)

HORIZON_YEARS = 5
GBD_2017_YEAR_COUNT = 28
MAX_DOWNLOAD_SECONDS = 300
PANELS_PER_COUNTRY = 6  # counts and rates of three measures


def benchmark_forecast_beside_auto_ets(temporary_directory: Path) -> Iterator[Comparison]:
    yield _compare_forecast(temporary_directory, "AutoETS")


def benchmark_forecast_beside_auto_arima(temporary_directory: Path) -> Iterator[Comparison]:
    yield _compare_forecast(temporary_directory, "AutoARIMA")


def _compare_forecast(temporary_directory: Path, peer_model: str) -> Comparison:
    """Time the whole command on lung cancer deaths in 196 locations through 2012. The peer runs no backtests."""
    study = Study.init(temporary_directory / "study")
    study.load_gbd(SHARED_DATA_DIRECTORY / "gbd" / "panels" / "gbd2017_lung_deaths_all_locations.csv.gz")
    study.build()
    timing = measure_time(partial(run_program, "analytics", "train", "forecast", "--through", 2012, cwd=study.root))

    order_clause = "order by panel_id, sex, age, year"
    estimates = study.sql(f"select value from marts.gbd_estimates {order_clause}")["value"].to_numpy()
    history, observed = np.split(estimates.reshape(-1, GBD_2017_YEAR_COUNT), [-HORIZON_YEARS], axis=1)
    forecasts = study.sql(f"select value, panel as panel_id from forecasts {order_clause}")["value"].to_numpy()
    np.save(temporary_directory / "history.npy", history)
    peer_command = ensure_peer_interpreter("statsforecast"), Path(__file__).with_name("statsforecast_peer.py")
    peer_timing = measure_time(
        partial(run_program, *peer_command, peer_model, "history.npy", "peer.npy", cwd=temporary_directory)
    )

    mape, peer_mape = (
        100 * np.abs(values.reshape(observed.shape)[observed > 0] / observed[observed > 0] - 1).mean()
        for values in (forecasts, np.load(temporary_directory / "peer.npy"))
    )
    return Comparison(
        "Default forecast, 196 locations",
        f"statsforecast's {peer_model} on every core",
        timing,
        peer_timing,
        2,
        mape < peer_mape,
        f"MAPE on 2013-2017 {mape:.2f}% against {peer_mape:.2f}%",
    )


def benchmark_download_to_report(temporary_directory: Path) -> Iterator[Comparison]:
    """Time each command on a simulated download of 204 countries and 3 measures, with counts and rates."""
    download_directory = simulate_download(temporary_directory / "download")
    study = Study.init(temporary_directory / "study")
    commands: dict[str, tuple[str, ...]] = {
        "load": ("analytics", "load", "gbd", str(download_directory)),
        "build": ("dbt", "build"),
        "forecast": ("analytics", "train", "forecast"),
        "report": ("analytics", "report"),
    }
    timings = {name: measure_time(partial(run_program, *command, cwd=study.root)) for name, command in commands.items()}
    panel_count = study.sql("select count(distinct panel) from forecasts").item()
    step_times = ", ".join(f"{name} {timing.seconds:.0f} s" for name, timing in timings.items())
    yield Comparison(
        "A whole GBD download, from load to report",
        "Five minutes",
        Timing(sum(timing.seconds for timing in timings.values()), max(timing.peak_gib for timing in timings.values())),
        Timing(MAX_DOWNLOAD_SECONDS),
        1,
        panel_count == PANELS_PER_COUNTRY * COUNTRY_COUNT,
        f"{panel_count:,} panels forecast; {step_times}",
    )


BENCHMARKS = [benchmark_forecast_beside_auto_ets, benchmark_forecast_beside_auto_arima, benchmark_download_to_report]
