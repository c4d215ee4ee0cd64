"""The study that the forecast tests share: that of docs/forecasts.md, with further simulated causes and locations."""

import zipfile

import numpy as np
import polars as pl
import pytest

from analytics import Study
from analytics.simulate.gbd import simulate_future_population, simulate_gbd
from tests.manual import read_code_blocks

OLDEST_BANDS = ("75-79", "80-84", "85-89", "90-94", "95+ y")


def build_edge_cases(rates):
    """Return irregular variants of the simulated rates, like those in real extracts, each as a separate cause."""
    year = pl.col("year")
    is_youngest_band = pl.col("age") == "40-44 years"
    is_male = pl.col("sex") == "Male"
    female_rates = rates.filter(~is_male)
    both_sexes = female_rates.with_columns(
        sex=pl.lit("Both"), val=0.25 * rates.filter(is_male)["val"] + 0.75 * female_rates["val"]
    )
    totals = [rates.filter(is_youngest_band).with_columns(age=pl.lit(age)) for age in ("All ages", "70+ years")]
    cases = {
        "altered": rates.with_columns(val=pl.when(year > 2005).then(pl.col("val") * -3).otherwise("val")),
        "with totals": pl.concat([rates, both_sexes, *totals])
        .filter(year > 2010)
        .with_columns(location=pl.lit("No population")),
        "single": female_rates.filter(is_youngest_band, year > 2010).with_columns(age=pl.lit("Age-standardized")),
        "ragged": rates.filter(year > 2008, year != 2015, ~(is_youngest_band & is_male & (year < 2019))).with_columns(
            val=pl.when(is_youngest_band & ~is_male).then(0).otherwise("val")
        ),
        "small": rates.filter(is_youngest_band),
        "small perturbed": rates.filter(is_youngest_band).with_columns(
            val=pl.when(year > 2016).then(pl.col("val") * 3).otherwise("val")
        ),
    }
    return pl.concat(rows.with_columns(cause=pl.lit(name)) for name, rows in cases.items())


def build_short_cases(estimates, population):
    """Return locations with the oldest bands from 2000 to 2016, too short for the LSTM, and a future population.

    Only Registry has a population of its own round, through 2021.
    """
    year, value = pl.col("year"), pl.col("val")
    estimates, population = (
        rows.filter(pl.col("age").str.head(5).is_in(OLDEST_BANDS), year >= 2000) for rows in (estimates, population)
    )
    estimates = estimates.filter(year <= 2016).with_columns(cause=pl.lit("Short"))
    counts = estimates.filter(metric="Number")
    outbreak_values = {
        "Lung": value,
        "New disease": pl.when(year > 2014).then(value).otherwise(0),
        "Epidemic": pl.when(year.is_in([2009, 2015])).then(500 * value).otherwise(value),
        "Miscoded": pl.when(year.is_in([2008, 2016])).then(1.3 * value).otherwise(value),
    }
    registry_counts = np.random.default_rng(0).poisson(counts["val"] / 10).astype(float)
    tables = [
        *(estimates.with_columns(location=pl.lit(location)) for location in ("Implied", "Official")),
        counts.with_columns(location=pl.lit("Registry"), val=registry_counts),
        population.with_columns(location=pl.lit("Registry")),
        *(
            counts.with_columns(location=pl.lit("Outbreaks"), cause=pl.lit(cause), val=values)
            for cause, values in outbreak_values.items()
        ),
    ]
    # A projection from another source, for every fifth year, with finer bands at the oldest ages.
    future = population.filter(year.is_in([2016, 2021])).with_columns(location=pl.lit("Official"))
    oldest = future.filter(age="95+ years").with_columns(val=value / 2)
    finer_bands = [oldest.with_columns(age=pl.lit(age)) for age in ("95-99", "100+")]
    return pl.concat(tables, how="diagonal"), pl.concat([future.filter(pl.col("age") != "95+ years"), *finer_bands])


def build_period_table(estimates, population):
    """Return men's cases and person-years in six five-year periods. The last two have only person-years."""
    start = pl.col("year") // 5 * 5
    return (
        estimates.filter(metric="Number", sex="Male")
        .join(population.select("sex", "age", "year", population="val"), ["sex", "age", "year"])
        .filter(pl.col("year") < 2020)
        .group_by("sex", "age", period=pl.format("{}-{}", start, start + 4))
        .agg(pl.sum("population"), cases=pl.sum("val").round().cast(int))
    )


def write_unloaded_files(directory, estimates, population):
    """Write files that tests load later. Return the counts of the location Small: three bands from 2010 to 2021."""
    estimates = estimates.filter(pl.col("age").str.head(5).is_in(("40-44", "45-49", "50-54")), pl.col("year") >= 2010)
    estimates, population = (rows.with_columns(location=pl.lit("Small")) for rows in (estimates, population))
    counts = estimates.filter(metric="Number").with_columns(cause=pl.lit("Three bands"))
    files = {
        "rates": estimates.filter(metric="Rate").with_columns(cause=pl.lit("Three bands")),
        "population": population,
        "other location": counts.with_columns(location=pl.lit("Elsewhere")),
        "other population": population.with_columns(location=pl.lit("Elsewhere")),
        "other cause": counts.with_columns(cause=pl.lit("Other")),
        "earlier year": counts.filter(year=2010).with_columns(year=2009),
    }
    for name, rows in files.items():
        rows.write_csv(directory / f"{name}.csv")
    return counts


@pytest.fixture
def gbd_study(copy_gbd_study):
    return copy_gbd_study()


@pytest.fixture(scope="session")
def copy_gbd_study(copy_cached_directory, run_command):
    def create_study(directory):
        inputs = directory.with_name("forecast-inputs")
        paths = simulate_gbd(inputs)
        with zipfile.ZipFile(inputs / "IHME-GBD_2021_DATA-1.zip", "w") as download:
            download.write(paths[0], "IHME-GBD_2021_DATA-1.csv")
        simulate_future_population(inputs).rename(inputs / "population_forecast.csv")
        *load_commands, build_command = read_code_blocks("docs/forecasts.md")[0].splitlines()
        run_command("bash", "-ec", "\n".join(load_commands), cwd=inputs)

        study = Study(inputs / "lung")
        estimates, population = (pl.read_csv(path).drop("lower", "upper") for path in paths)
        short_cases, future = build_short_cases(estimates, population)
        periods = build_period_table(estimates, population)
        small_counts = write_unloaded_files(study.root, estimates, population)
        tables = {
            "cases": pl.concat([build_edge_cases(estimates.filter(metric="Rate")), short_cases, small_counts]),
            "future": future,
            "period_cases": periods.filter(pl.col("period") < "2010").drop("population"),
            "period_population": periods.drop("cases"),
        }
        for name, rows in tables.items():
            rows.write_csv(inputs / f"{name}.csv")
        study.load_gbd(inputs / "cases.csv", round=2021)
        study.load_gbd(inputs / "future.csv")
        study.load_gbd(inputs / "period_cases.csv", inputs / "period_population.csv", location="Periods")
        run_command(*build_command.split(), cwd=study.root)
        study.root.rename(directory)

    return lambda: Study(copy_cached_directory("gbd-forecasts", create_study))
