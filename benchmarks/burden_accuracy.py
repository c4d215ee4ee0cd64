"""python -m benchmarks.burden_accuracy [SECTION]...   The accuracy of the default forecast on real panels.

The sections are registry, other_sources, gbd, shocks and five_years. Together they take several minutes.
"""

import sys
import tempfile
from pathlib import Path
from typing import Any

import polars as pl

from analytics import Study
from benchmarks.harness import SHARED_DATA_DIRECTORY, WORK_DIRECTORY

PANEL_DIRECTORY = SHARED_DATA_DIRECTORY / "gbd" / "panels"
REGISTRY_DIRECTORY = SHARED_DATA_DIRECTORY / "gbd" / "registries"
EXPORT_DIRECTORY = SHARED_DATA_DIRECTORY / "gbd" / "exports"
NORDCAN_PATH = PANEL_DIRECTORY / "nordcan_incidence_10_sites.csv.gz"
NORDCAN_POPULATION_PATH = PANEL_DIRECTORY / "nordcan_population.csv.gz"
GBD_PATH = PANEL_DIRECTORY / "gbd2017_deaths_40_panels.csv.gz"
LUNG_CANCER = "Tracheal, bronchus, and lung cancer"
# The settings for shocks, damping and intervals were chosen without these.
HELD_OUT_SITES = ["Colon", "Liver", "Melanoma of skin", "Pancreas", "Stomach"]
DESIGN_COUNTRY_COUNT = 5  # the first, in alphabetical order
DIP_FACTORS = {2020: 0.88, 2021: 0.93}
COLUMNS = ["measure", "location", "sex", "age", "cause", "metric", "year", "val"]

NORDCAN: dict[str, Any] = {"location": "Nordic countries"}
LONG_RANGE: dict[str, Any] = {"metric": "Number", "horizon": 15, "device": "cpu"}
BREAST = {"round": 2019, "measure": ["Deaths", "Incidence"]}
OTHER_SOURCES: list[tuple[dict[str, Any], tuple[int, ...]]] = [
    ({"location": "Norway", "measure": "Incidence"}, (1975, 1980)),
    ({"cause": "Prostate"}, (1952,)),
    ({"risk": "Low physical activity", "measure": "Deaths"}, (2004,)),
]


def read_panels(path: Path) -> pl.DataFrame:
    return pl.read_csv(path, infer_schema_length=None).rename(lambda name: name.removesuffix("_name"))


def list_countries() -> list[str]:
    return sorted(read_panels(GBD_PATH)["location"].unique())


def write_shock_files(directory: Path) -> list[Path]:
    """Write real panels moved to end in 2021, with and without a simulated dip, and simulated outbreaks."""
    nordcan = read_panels(NORDCAN_PATH).filter(pl.col("cause").is_in(HELD_OUT_SITES), metric="Number")
    population = read_panels(NORDCAN_POPULATION_PATH).with_columns(cause=pl.lit("All causes"))
    gbd = read_panels(GBD_PATH).filter(location=list_countries()[-1])
    dip_factor = pl.col("year").replace_strict(DIP_FACTORS, default=1.0)
    tables = []
    for name, panels in {
        "NORDCAN": pl.concat([nordcan.select(COLUMNS), population.select(COLUMNS)], how="vertical_relaxed"),
        "GBD": gbd,
    }.items():
        rows = panels.select(COLUMNS).with_columns(pl.col("year") + 2021 - pl.max("year"), pl.col("val").cast(float))
        dipped_value = pl.when(measure="Population").then("val").otherwise(pl.col("val") * dip_factor)
        tables.append(rows.with_columns(location=pl.lit(name)))
        tables.append(
            rows.with_columns(
                location=pl.lit(f"{name} dip"), val=dipped_value.round() if name == "NORDCAN" else dipped_value
            )
        )
    lung = tables[2].filter(cause=LUNG_CANCER).with_columns(location=pl.lit("Outbreaks"))
    outbreaks = {
        "New disease": pl.col("val") * pl.col("year").replace_strict({2020: 2.0, 2021: 3.0}, default=0.0),
        "Epidemic": pl.col("val") * pl.col("year").replace_strict({2009: 30.0, 2020: 400.0}, default=0.01),
        "One year": pl.when(year=2019, sex="Male", age="40 to 44").then(35.0).otherwise(0.0),
    }
    tables += [lung, *(lung.with_columns(cause=pl.lit(cause), val=value) for cause, value in outbreaks.items())]
    pl.concat(tables).write_csv(directory / "shocks.csv")
    return [directory / "shocks.csv"]


def create_study(directory: Path) -> Study:
    study = Study.init(directory / "study")
    study.load_gbd(NORDCAN_PATH, NORDCAN_POPULATION_PATH, *write_shock_files(directory))
    study.load_gbd(GBD_PATH, PANEL_DIRECTORY / "gbd2017_lung_deaths_all_locations.csv.gz", round=2017)
    study.load_gbd(EXPORT_DIRECTORY / "breast_china_global_2019.csv", round=2019)
    study.load_gbd(EXPORT_DIRECTORY / "risk_factor_china_2021.csv", round=2021)
    study.load_gbd(REGISTRY_DIRECTORY / "holford_prostate.csv", cause="Prostate", location="United States", sex="Male")
    norway: dict[str, Any] = {"location": "Norway", "sex": "Male", "century": 1900}
    study.load_gbd(REGISTRY_DIRECTORY / "colon-men-Norway.txt", measure="Incidence", cause="Colon", **norway)
    study.load_gbd(REGISTRY_DIRECTORY / "men-Norway.txt", measure="Population", **norway)
    study.build()
    return study


def print_errors(study: Study, title: str, run_ids: list[str], condition: str = "true") -> None:
    """Print the MAPE and coverage of bands from age 40, and of each sex's total count, by lead time."""
    table = study.sql(f"""
        with observed as (
            select panel_id as panel, sex, age, year, value as observed from marts.gbd_estimates
        ),
        bands as (
            from results.forecasts join observed using (panel, sex, age, year)
            where run_id in {run_ids} and {condition}
        ),
        totals as (
            from (select run_id, panel, sex, year, sum(observed) as observed from bands group by all)
            join forecast_variant_totals using (run_id, panel, sex, year)
            where metric = 'Number'
        )
        select
            series,
            5 * ceil((year - origin) / 5)::integer as up_to_years,
            round(100 * avg(abs(value / nullif(observed, 0) - 1)), 2) as mape,
            round(100 * avg((observed between lower and upper)::integer), 1) as coverage,
            round(median(upper / lower) filter ((year - origin) % 5 = 0), 2) as upper_over_lower
        from (
            select *, 'bands' as series from bands where age_start >= 40
            union all by name select *, 'totals' as series from totals
        )
        group by series, up_to_years
        order by all
    """)
    print(title, table, sep="\n", flush=True)


def print_nordpred_comparison(study: Study, title: str, run_ids: list[str], group: str) -> None:
    """Print the MAPE of each sex's total count, 11 to 15 years on, by the SQL expression `group`."""
    comparison = study.sql(f"""
        with totals as (
            select model, {group} as series, abs(sum(value) / sum(observed) - 1) as error
            from results.forecast_baselines
            where run_id in {run_ids} and year - origin > 10
            group by model, series, origin, panel, sex, year
        )
        select
            coalesce(series, 'All') as series,
            round(100 * avg(error) filter (model = 'ensemble'), 2) as ensemble,
            round(100 * avg(error) filter (model = 'nordpred'), 2) as nordpred,
            round(ensemble / nordpred, 3) as ratio
        from totals
        group by rollup (series)
        order by all
    """)
    print(f"{title}: MAPE of total counts, 11 to 15 years on", comparison, sep="\n", flush=True)


def measure_registry_projections(study: Study) -> None:
    """Forecast NORDCAN's cases for 15 years on its known population, beside nordpred."""
    is_held_out = f"cause in {HELD_OUT_SITES}"
    run_ids = [
        study.train_forecast(**NORDCAN, **LONG_RANGE, measure="Incidence", through=origin, compare=True).run_id
        for origin in (1998, 2000, 2003)
    ]
    print_nordpred_comparison(study, "NORDCAN", run_ids, f"if({is_held_out}, 'Held-out sites', 'Other sites')")
    print_errors(study, "NORDCAN, all sites", run_ids)
    print_errors(study, "NORDCAN, held-out sites", run_ids, is_held_out)


def measure_other_sources(study: Study) -> None:
    """Compare with nordpred on sources that no setting was chosen on. A period's origin is its middle year."""
    run_ids = [
        study.train_forecast(**filters, **LONG_RANGE, through=origin, compare=True).run_id
        for filters, origins in OTHER_SOURCES
        for origin in origins
    ]
    print_nordpred_comparison(study, "Other sources", run_ids, "concat_ws(', ', location, coalesce(risk, cause))")
    print_errors(study, "Other sources", run_ids)


def measure_gbd_projections(study: Study) -> None:
    """Forecast GBD's deaths for 15 years, without a population."""
    countries = list_countries()
    run_ids = [
        study.train_forecast(**LONG_RANGE, location=countries, round=2017, through=origin).run_id
        for origin in (2002, 2005)
    ]
    print_errors(study, "GBD 2017 deaths, all countries", run_ids)
    print_errors(
        study, "GBD 2017 deaths, held-out countries", run_ids, f"location in {countries[DESIGN_COUNTRY_COUNT:]}"
    )


def measure_shocks(study: Study) -> None:
    for name, measure in {"NORDCAN": "Incidence", "GBD": "Deaths"}.items():
        for location in (name, f"{name} dip"):
            study.train_forecast(location=location, measure=measure, min_age=40, horizon=19, device="cpu")
        changes = study.sql(f"""
            select cause, round(
                100 * sum(value) filter (location <> '{name}') / sum(value) filter (location = '{name}') - 100, 1
            ) as change
            from forecasts where year = 2040 and location in ('{name}', '{name} dip')
            group by cause order by cause
        """)
        print(
            f"{name}: percent change in 2040 after a dip of 12% in 2020 and 7% in 2021", changes, sep="\n", flush=True
        )
    for title, cause in {"alone": LUNG_CANCER, "with outbreaks": None}.items():
        summary = study.train_forecast(location="Outbreaks", cause=cause, device="cpu")
        totals = study.sql(
            "select cause, round(columns('value|lower|upper')) from forecast_totals "
            f"where run_id = '{summary.run_id}' and sex = 'Both' and age = '40+' and year = 2026 order by cause"
        )
        print(f"Lung cancer {title}, 2026", totals, *summary.notes[:-1], sep="\n", flush=True)


def measure_five_years(study: Study) -> None:
    for name, filters, origins in [
        ("GBD 2017 deaths", {"round": 2017, "location": list_countries()}, (2012, 2007)),
        ("Breast cancer rates", {**BREAST, "metric": "Rate"}, (2014, 2009)),
        ("Breast cancer counts", {**BREAST, "metric": "Number"}, (2014, 2009)),
        ("NORDCAN rates", {**NORDCAN, "metric": "Rate"}, (2010, 2005)),
        ("Lung cancer deaths, 196 locations", {"round": 2017, "cause": LUNG_CANCER}, (2012,)),
    ]:
        for origin in origins:
            scores = study.train_forecast(**filters, min_age=40, through=origin, device="cpu").table
            for model, mape, coverage in scores.filter(split="test").select("model", "mape", "coverage").rows():
                print(
                    f"{name} from {origin}: {model} {mape:.2f}" + (f", coverage {coverage:.1%}" if coverage else ""),
                    flush=True,
                )


SECTIONS = {
    "registry": measure_registry_projections,
    "other_sources": measure_other_sources,
    "gbd": measure_gbd_projections,
    "shocks": measure_shocks,
    "five_years": measure_five_years,
}

if __name__ == "__main__":
    pl.Config(
        tbl_rows=-1, tbl_formatting="ASCII_MARKDOWN", tbl_hide_column_data_types=True, tbl_hide_dataframe_shape=True
    )
    WORK_DIRECTORY.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=WORK_DIRECTORY) as temporary_directory:
        benchmark_study = create_study(Path(temporary_directory))
        for section in sys.argv[1:] or SECTIONS:
            SECTIONS[section](benchmark_study)
