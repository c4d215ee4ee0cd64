"""Small series in the columns of a GBD download, with made-up numbers. Each case has its own cause."""

from itertools import product

import numpy as np
import polars as pl

EXPECTED_AGE_GROUPS = {
    "Under 5": ("<5", 0, 5),
    "0-4 years": ("<5", 0, 5),
    "<1 year": ("<1", 0, 1),
    "12 to 23 months": ("12-23 months", 1, 2),
    "Late Neonatal": ("7-27 days", 7 / 365, 28 / 365),
    "<28 days": ("0-27 days", 0, 28 / 365),
    "80-84": ("80-84", 80, 85),
    "85岁以上": ("85+", 85, None),
    "All Ages": ("All ages", 0, None),
    "全部": ("All ages", 0, None),
    "年龄标准化": ("Age-standardized", None, None),
}
SEGI_WEIGHTS = dict(zip(range(0, 90, 5), [12, 10, 9, 9, 8, 8, 6, 6, 6, 6, 5, 4, 4, 3, 2, 1, 0.5, 0.5], strict=True))
FIVE_YEAR_LABELS = {start: f"{start}-{start + 4}" if start < 85 else "85+" for start in SEGI_WEIGHTS}
TREND_VALUES = {years: np.random.default_rng(years).uniform(5, 9, years) for years in (3, 10, 11, 30)}
# Both arrays are indexed by year and age band.
POPULATIONS = np.array([[9e3, 1e3], [8e3, 4e3]])
RATES = np.array([[10.0, 90], [7, 95]])


def build_row(cause, age="40-44", year=2000, val=1.0, **overrides):
    defaults = {"measure": "Deaths", "metric": "Rate", "location": "Peru", "location_id": None, "sex": "Male"}
    return defaults | {"cause": cause, "age": age, "year": year, "val": val} | overrides


def generate_first_file_rows():
    yield from (build_row(label, label) for label in EXPECTED_AGE_GROUPS)
    overlapping = ["<5", "<1", "1-4", "5-9", "10-14", "5-14", "15-49", "70+", "All ages", "Age-standardized"]
    yield from (build_row("overlap", age) for age in overlapping)
    yield from (build_row("all bands", age, val=start) for start, age in FIVE_YEAR_LABELS.items())
    yield from (build_row("truncated", age, val=start) for start, age in FIVE_YEAR_LABELS.items() if start >= 40)
    yield from (build_row("with gap", age, val=3.0) for age in ("15-19", "20-24", "60-74", "75+"))
    for cause, youngest in [("not in children", 0.0), ("in children", 0.001)]:
        yield build_row(cause, "1-4", val=youngest)
        yield from (build_row(cause, age, val=100.0) for age in ("5-24", "25-44", "45-64", "65-84", "85+"))
    for years, values in TREND_VALUES.items():
        yield from (build_row(f"trend {years}", year=1990 + index, val=value) for index, value in enumerate(values))
    for (year, band), population in np.ndenumerate(POPULATIONS):
        cell = {"age": ["60-79", "80+"][band], "year": 2000 + year}
        count = population * RATES[year, band] / 1e5
        yield build_row("implied", **cell, val=RATES[year, band])
        yield from (build_row(cause, **cell, val=count, metric="Number") for cause in ("implied", "counted"))
        yield build_row(None, **cell, val=population, metric="Number", measure="Population")
    yield from (
        build_row("named twice", location="Georgia", location_id=location_id, val=location_id)
        for location_id in (35, 533)
    )
    yield from (build_row("no ids", location="Georgia", val=value) for value in (1.0, 2.0))
    yield from (build_row(cause, location="China", location_id=6, val=1 / 3) for cause in ("repeat", "conflict"))


def generate_count_and_rate_rows(cause, populations_by_age, rates_by_year, location="Implied"):
    """Yield a count and a rate for each age group and year. A population may be a dict by year."""
    for year, rates in rates_by_year.items():
        for (age, population), rate in zip(populations_by_age.items(), rates, strict=True):
            size = population[year] if isinstance(population, dict) else population
            yield build_row(cause, age, year, float(rate), location=location)
            yield build_row(cause, age, year, rate * size / 1e5, location=location, metric="Number")


def generate_table_rows():
    """Yield the cases for decompositions, bands and standards."""
    ageing = {"<15": {2000: 6e5, 2020: 3e5}, "15-49": 3e5, "50+": {2000: 1e5, 2020: 4e5}}
    rates = [0, 20, 200]
    yield from generate_count_and_rate_rows("no whole population", ageing, {2000: rates, 2020: rates})
    yield from generate_count_and_rate_rows(
        "no cases in children", ageing | {"All ages": 1e6}, {2000: [*rates, 26], 2020: [*rates, 86]}
    )
    for year, count in {1980: 5.0, 1990: 10.0, 2000: 30.0}.items():
        for age in ("<50", "50+"):
            cell = {"age": age, "year": year, "metric": "Number", "location": "Late"}
            yield build_row("late population", **cell, val=count)
            if year > 1980:
                yield build_row(None, **cell, val=1e3 * count, measure="Population")
    for year, age in product((1990, 2000), ("<50", "50+")):
        yield build_row("exposure", age, year, location="Late", measure="Summary exposure value")
    growing = {"40-44": {2000 + index: 1e4 * 1.1**index for index in range(4)}, "45-49": 1e4}
    yield from generate_count_and_rate_rows(
        "zero years", growing, {2000: [0, 50], 2001: [10, 50], 2002: [0, 50], 2003: [10, 50]}
    )
    counts = {"<5": 10, "5-14": 20, "15-49": 70, "50-69": 100, "70+": 300, "10-24": 25, "75+": 250}
    yield from (build_row("complete set", age, val=float(count), metric="Number") for age, count in counts.items())
    for year in range(2000, 2004):
        yield from (build_row("broad bands", age, year, val) for age, val in [("50-69", 10.0), ("70+", year - 1900.0)])
    yield build_row("percent only", metric="Percent", val=0.1)
    for sex in ("Male", "Female"):
        yield from (build_row("rates only", age, sex=sex, location="No population") for age in ("40-44", "45-49"))


def generate_second_file_rows():
    china = {"location": "People's Republic of China", "location_id": 6}
    yield from (build_row("repeat", **china, year=year, val=0.333333333) for year in (2000, 2001))
    yield from (build_row("conflict", **china, year=year, val=0.34) for year in (2000, 2001))


def load_inputs(study):
    for name, rows in {
        "first_file.csv": [*generate_first_file_rows(), *generate_table_rows()],
        "second_file.csv": list(generate_second_file_rows()),
        "GBD_2019.csv": [build_row("old round", age, val=rate) for age, rate in [("85-89", 100), ("90-94", 900)]],
    }.items():
        pl.DataFrame(rows, infer_schema_length=None).write_csv(path := study.root / name)
        study.load_gbd(path)
