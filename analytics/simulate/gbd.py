"""A simulated GBD extract: lung cancer incidence in a fictional country, with a known trend."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from analytics.simulate import mark_as_simulated


class SimulatedTrend(NamedTuple):
    base_rate: float  # at age 70 in the first year
    join_year: int
    slope_before: float  # yearly log change
    slope_after: float


LOCATION = "Simuland"
CAUSE = "Tracheal, bronchus, and lung cancer"
YEARS = np.arange(1990, 2022)
FUTURE_YEARS = np.arange(2022, 2051)
AGE_STARTS = np.arange(40, 100, 5)
TRENDS_BY_SEX = {
    "Male": SimulatedTrend(330.0, 2005, 0.020, -0.012),
    "Female": SimulatedTrend(110.0, 2012, 0.028, 0.006),
}
SURVIVAL_SCALE_YEARS = {"Male": 80, "Female": 84}  # of a Weibull distribution, in the first year
RATE_DENOMINATOR = 100_000
RANDOM_WALK_STANDARD_DEVIATION = 0.004
YEAR_NOISE_STANDARD_DEVIATION = 0.003
RELATIVE_UNCERTAINTY = 0.12


def simulate_gbd(output_directory: Path, seed: int = 0) -> list[Path]:
    """Write rates, counts and population by sex and age, 1990-2021, in the Results Tool's columns."""
    rng = np.random.default_rng(seed)
    age, year = np.meshgrid(AGE_STARTS, YEARS, indexing="ij")
    birth_year = year - age
    elapsed_years = year - YEARS[0]
    # The coefficients are illustrative, with a peak of smoking among those born around 1942.
    age_effect = 0.055 * (age - 70) - 0.0016 * (age - 70) ** 2
    cohort_effect = 0.06 * _evaluate_bell_curve(birth_year, 1942, 8)
    tables = []
    for sex, trend in TRENDS_BY_SEX.items():
        population = _compute_population(sex, age, year)
        slope_change = trend.slope_after - trend.slope_before
        period_effect = trend.slope_before * elapsed_years + slope_change * np.maximum(year - trend.join_year, 0)
        random_walk = rng.normal(0, RANDOM_WALK_STANDARD_DEVIATION, age.shape).cumsum(1)
        noise = random_walk + rng.normal(0, YEAR_NOISE_STANDARD_DEVIATION, len(YEARS))
        log_rate: np.ndarray = age_effect + period_effect + cohort_effect + noise
        rate = trend.base_rate * np.exp(log_rate)
        for measure, metric, values in [
            ("Incidence", "Rate", rate),
            ("Incidence", "Number", rate * population / RATE_DENOMINATOR),
            ("Population", "Number", population),
        ]:
            columns = {
                "measure": measure,
                "location": LOCATION,
                "sex": sex,
                "age": _format_ages(age),
                "cause": CAUSE,
                "metric": metric,
                "year": year.ravel(),
                "val": values.ravel(),
                "upper": (1 + RELATIVE_UNCERTAINTY) * values.ravel(),
                "lower": (1 - RELATIVE_UNCERTAINTY) * values.ravel(),
            }
            tables.append(pl.DataFrame(columns))
    rows = pl.concat(tables)
    mark_as_simulated(output_directory)
    incidence_path = output_directory / "simulated_lung_cancer.csv"
    population_path = output_directory / "simulated_population.csv"
    rows.filter(measure="Incidence").write_csv(incidence_path)
    rows.filter(measure="Population").drop("cause").write_csv(population_path)
    return [incidence_path, population_path]


def simulate_future_population(output_directory: Path) -> Path:
    """Write the population of the same country from 2022 to 2050."""
    age, year = np.meshgrid(AGE_STARTS, FUTURE_YEARS, indexing="ij")
    labels = {"measure": "Population", "metric": "Number", "location": LOCATION, "age": _format_ages(age)}
    tables = [
        pl.DataFrame({**labels, "sex": sex, "year": year.ravel(), "val": _compute_population(sex, age, year).ravel()})
        for sex in TRENDS_BY_SEX
    ]
    mark_as_simulated(output_directory)
    path = output_directory / "simulated_future_population.csv"
    pl.concat(tables).write_csv(path)
    return path


def _compute_population(sex: str, age: np.ndarray, year: np.ndarray) -> np.ndarray:
    """Return births times survival. The coefficients are illustrative, with a baby boom around 1957."""
    birth_year: np.ndarray = year - age
    growth: np.ndarray = 0.008 * (birth_year - 1950)
    baby_boom: np.ndarray = 0.25 * _evaluate_bell_curve(birth_year, 1957, 7)
    survival_scale: np.ndarray = 0.12 * (year - YEARS[0])
    survival_scale += SURVIVAL_SCALE_YEARS[sex]
    cumulative_hazard: np.ndarray = (age / survival_scale) ** 7
    births: np.ndarray = 1e6 * np.exp(growth + baby_boom)
    return births * np.exp(-cumulative_hazard)


def _evaluate_bell_curve(year: np.ndarray, peak_year: int, width_years: int) -> np.ndarray:
    distance: np.ndarray = (year - peak_year) / width_years
    return np.exp(-np.square(distance))


def _format_ages(age: np.ndarray) -> list[str]:
    return [f"{start}-{start + 4} years" if start < AGE_STARTS[-1] else f"{start}+ years" for start in age.ravel()]
