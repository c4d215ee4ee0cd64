"""Load and `dbt build` of a whole simulated GBD download, which may take at most 12 times as long as a tenth of it."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from analytics import Study
from analytics.simulate import mark_as_simulated
from benchmarks.harness import Comparison, Timing, measure_time, run_program
from benchmarks.scaling import MAX_TIME_RATIO
from warehouse.dbt_package import PACKAGE_DIRECTORY

SEED_DIRECTORY = PACKAGE_DIRECTORY / "seeds" / "gbd"
COUNTRY_COUNT = 204
YEARS = np.arange(1990, 2022)
AGE_STARTS = np.arange(0, 100, 5)
AGE_LABELS = ["<5 years", *(f"{start}-{start + 4} years" for start in AGE_STARTS[1:-1]), "95+ years"]
SEXES = ["Male", "Female", "Both"]
RATE_FACTORS = {"Incidence": 1.0, "Deaths": 0.8, "DALYs (Disability-Adjusted Life Years)": 18.0}
YOUNGEST_AGE_WITH_CASES = 15
ROWS_PER_FILE = 500_000  # as the Results Tool divides a download


def simulate_download(output_directory: Path, country_count: int = COUNTRY_COUNT) -> Path:
    """Write SDI, and counts and rates of three measures by country, sex, age and year, with their totals."""
    rng = np.random.default_rng(0)
    countries = pl.read_csv(SEED_DIRECTORY / "location_hierarchy.csv").filter(level="Country").head(country_count)
    locations = countries.select("location_id", location_name="location")
    rows = pl.concat(
        location.join(_simulate_country(rng), how="cross") for location in locations.iter_slices(1)
    ).with_columns(cause_name=pl.lit("Simulated cancer"), upper=1.12 * pl.col("val"), lower=0.88 * pl.col("val"))
    mark_as_simulated(output_directory)
    for index, file_rows in enumerate(rows.iter_slices(ROWS_PER_FILE), 1):
        file_rows.write_csv(output_directory / f"simulated-GBD_2021_DATA-{index}.csv")
    sdi = rng.uniform(0.1, 0.75, (country_count, 1)) + 0.006 * (YEARS - YEARS[0])
    sdi_rows = locations.join(pl.DataFrame({"year": YEARS}), how="cross", maintain_order="left_right")
    sdi_rows.with_columns(sdi=sdi.ravel()).write_csv(output_directory / "simulated-GBD_2021_SDI.csv")
    return output_directory


def _simulate_country(rng: np.random.Generator) -> pl.DataFrame:
    """The arrays are indexed by sex, age and year."""
    shape = (2, len(AGE_STARTS), len(YEARS))
    age = AGE_STARTS[:, None]
    elapsed_years = YEARS - YEARS[0]
    births = np.exp(rng.uniform(9, 16, (2, 1, 1)).mean() + rng.normal(0.01, 0.005) * (elapsed_years - age))
    population = np.broadcast_to(births * np.exp(-((age / (75 + 0.15 * elapsed_years)) ** 6)), shape)
    age_effect = 0.055 * (age - 70) - 0.0012 * (age - 70) ** 2
    trend = rng.normal(0, 0.012, (2, 1, 1)) * elapsed_years + rng.normal(0, 0.008, shape).cumsum(2)
    incidence = np.exp(rng.normal(4.5, 0.5, (2, 1, 1)) + age_effect + trend) * (age >= YOUNGEST_AGE_WITH_CASES)
    population = np.concatenate([population, population.sum(0, keepdims=True)])
    standard = pl.read_csv(SEED_DIRECTORY / "standard_populations.csv").filter(standard="GBD 2021")["weight"].to_numpy()
    labels = pl.DataFrame({"sex_name": SEXES})
    for column, values in {"age_name": [*AGE_LABELS, "All ages", "Age-standardized"], "year": YEARS}.items():
        labels = labels.join(pl.DataFrame({column: values}), how="cross", maintain_order="left_right")
    tables = []
    for measure, factor in RATE_FACTORS.items():
        counts = factor * incidence * np.exp(rng.normal(0, 0.003, shape).cumsum(2)) * population[:2] / 1e5
        counts = np.concatenate([counts, counts.sum(0, keepdims=True)])
        rates = 1e5 * counts / population
        total = counts.sum(1, keepdims=True)
        standardised = np.average(rates, axis=1, weights=standard, keepdims=True)
        for metric, parts in {
            "Number": [counts, total, np.full_like(total, np.nan)],
            "Rate": [rates, 1e5 * total / population.sum(1, keepdims=True), standardised],
        }.items():
            values = np.concatenate(parts, axis=1).ravel()
            tables.append(labels.with_columns(measure_name=pl.lit(measure), metric_name=pl.lit(metric), val=values))
    return pl.concat(tables).drop_nans("val")


def _load_and_build(study: Study, download_directory: Path) -> None:
    run_program("analytics", "load", "gbd", download_directory, cwd=study.root)
    run_program("dbt", "build", cwd=study.root)


def benchmark_whole_download(temporary_directory: Path) -> Iterator[Comparison]:
    timings = []
    for country_count in (COUNTRY_COUNT // 10, COUNTRY_COUNT):
        download_directory = simulate_download(temporary_directory / f"download-{country_count}", country_count)
        study = Study.init(temporary_directory / f"study-{country_count}")
        timings.append(measure_time(partial(_load_and_build, study, download_directory)))
    row_count, difference = study.sql(
        "select (select count(*) from raw.gbd), max(abs(derived.value / loaded.rate - 1)) "
        "from marts.gbd_standardised_rates as derived "
        "inner join marts.gbd_burden as loaded using (measure, location_id, sex, ages, year) where is_default_standard"
    ).row(0)
    yield Comparison(
        f"Load and build a GBD download of {row_count:,} rows",
        f"{MAX_TIME_RATIO} times its {timings[0].seconds:.1f} s on a tenth",
        timings[1],
        Timing(MAX_TIME_RATIO * timings[0].seconds),
        1,
        difference < 1e-9,
        f"standardised rates within {difference:.1e} of the download's own",
    )


BENCHMARKS = [benchmark_whole_download]
