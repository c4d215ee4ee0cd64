"""Baseline incidence by age, sex and year, from the study's GBD estimates and forecasts."""

from dataclasses import dataclass
from datetime import date, timedelta

import numpy as np
import polars as pl

from analytics.risk.follow_up import DAYS_PER_YEAR
from analytics.risk.prediction_options import RiskPredictionOptions
from analytics.run_history import read_runs
from models.risk.absolute_risk import list_periods
from warehouse.designs import Design
from warehouse.errors import UserError
from warehouse.outcomes import resolve_outcome
from warehouse.study_directory import StudyDirectory

PANEL_COLUMNS = ["round", "cause", "location", "location_id", "panel_id"]
RATE_COLUMNS = ["sex", "age_start", "age_end", "year", "rate"]
MIN_OVERLAP = 0.01  # as a fraction of a period
MAX_LISTED_PANELS = 8
# A case-insensitive pattern for the GBD cause of each named outcome that has one with the same definition.
CAUSE_PATTERNS = {
    "lung_cancer": "lung cancer|lung$|肺癌",
    "breast_cancer": "^breast cancer$",
    "colorectal_cancer": "^(colon and rectum|colorectal) cancer$",
    "prostate_cancer": "^prostate cancer$",
    "pancreatic_cancer": "^pancreatic cancer$",
    "liver_cancer": "^liver cancer$",
    "stomach_cancer": "^stomach cancer$",
    "oesophageal_cancer": "^o?esophageal cancer$",
    "bladder_cancer": "^bladder cancer$",
    "kidney_cancer": "^kidney cancer$",
    "ovarian_cancer": "^ovarian cancer$",
    "cervical_cancer": "^cervical cancer$",
    "stroke": "^stroke$",
    "type_2_diabetes": "^diabetes mellitus type 2$",
    "copd": "^(chronic obstructive pulmonary disease|copd)$",
    "dementia": "^(alzheimer.s disease and other )?dementias?$",
}
RATES_QUERY = """
    select round, cause, location, location_id, sex, age_start, coalesce(age_end, 200) as age_end, year,
        value / 100000 as rate, {extra_columns}
    from {table}
    where measure = 'Incidence' and metric = 'Rate' and risk is null and sex <> 'Both'
        and age_start is not null and age <> 'All ages'
"""


@dataclass(frozen=True)
class BaselineIncidence:
    source: str
    rates: pl.DataFrame  # has RATE_COLUMNS
    panel_id: str
    forecast_run_ids: list[str]  # the run that gave the rates of later years, if any

    @property
    def first_year(self) -> int:
        return min(self.rates["year"])

    def has_rates(self, as_of: date, years: float) -> bool:
        last_year = (as_of + timedelta(years * DAYS_PER_YEAR)).year
        return set(range(as_of.year, last_year + 1)) <= set(self.rates["year"])

    def compute_period_rates(self, as_of: date, years: float) -> tuple[np.ndarray, np.ndarray]:
        """Return the edges of the age bands, and the rates by period, sex and band.

        A period's rate is the mean over the calendar years that it spans, weighted by their overlap with it.
        """
        age_band_edges = np.unique(self.rates.select("age_start", "age_end").to_numpy())
        start_year = as_of.year + (as_of.timetuple().tm_yday - 1) / DAYS_PER_YEAR
        periods = start_year + np.array(list_periods(years))
        rates = np.zeros((len(periods), 2, len(age_band_edges) - 1))
        for period, (start, end) in enumerate(periods):
            overlaps = {year: min(end, year + 1) - max(start, year) for year in range(int(start), int(end) + 1)}
            overlaps = {year: overlap for year, overlap in overlaps.items() if overlap > MIN_OVERLAP * (end - start)}
            for year, overlap in overlaps.items():
                rates[period] += self._get_year_rates(year, age_band_edges) * overlap / sum(overlaps.values())
        return age_band_edges, rates

    def _get_year_rates(self, year: int, age_band_edges: np.ndarray) -> np.ndarray:
        # Where bands overlap, the narrowest is assigned last and takes precedence.
        rows = self.rates.filter(year=year).sort(pl.col("age_end") - pl.col("age_start"), descending=True)
        if rows.is_empty():
            raise UserError(
                f"There is no incidence for {year} in the estimates or forecasts of {self.source}. Load that year, "
                "or run `analytics train forecast` with a --horizon that reaches it."
            )
        rates = np.full((2, len(age_band_edges) - 1), np.nan)
        for sex, age_start, age_end, rate in rows.select("sex", "age_start", "age_end", "rate").iter_rows():
            rates[int(sex == "Male"), (age_band_edges[:-1] >= age_start) & (age_band_edges[1:] <= age_end)] = rate
        return rates


def read_incidence(
    study: StudyDirectory, design: Design, options: RiskPredictionOptions, fit_through: date | None
) -> BaselineIncidence:
    """Read one panel's estimates, and its forecasts for later years. Years that end after `fit_through` are unused."""
    estimates = study.query_dataframe(RATES_QUERY.format(table="marts.gbd_estimates", extra_columns="panel_id"))
    panel = choose_panel(design, estimates.select(PANEL_COLUMNS).unique(), options)
    last_year = (fit_through + timedelta(1)).year - 1 if fit_through else date.max.year
    estimates = estimates.filter(pl.col("year") <= last_year, panel_id=panel["panel_id"])
    current_run_ids = [run.run_id for run in read_runs(study, "forecasts") if run.is_current]
    forecasts = (
        study.query_dataframe(RATES_QUERY.format(table="results.forecasts", extra_columns="panel, origin, run_id"))
        .filter(pl.col("run_id").is_in(current_run_ids), pl.col("origin") <= last_year, panel=panel["panel_id"])
        .filter(pl.col("origin") == pl.col("origin").max())
        .filter(pl.col("run_id") == pl.col("run_id").max())
        .join(estimates, on="year", how="anti")
    )
    rates = pl.concat([estimates.select(RATE_COLUMNS), forecasts.select(RATE_COLUMNS)], how="vertical_relaxed")
    return BaselineIncidence(_format_panel(panel), rates, panel["panel_id"], forecasts["run_id"].unique().to_list())


def choose_panel(design: Design, panels: pl.DataFrame, options: RiskPredictionOptions) -> dict[str, str]:
    if panels.is_empty():
        raise UserError("--baseline forecast needs GBD incidence rates by sex and age. Load them, and build.")
    available_panels = "; ".join(sorted(map(_format_panel, panels.to_dicts()))[:MAX_LISTED_PANELS])
    if options.cause is None:
        cause_pattern = _get_cause_pattern(design)
        panels = panels.filter(pl.col("cause").str.contains(f"(?i){cause_pattern}") if cause_pattern else False)
        if panels.is_empty():
            raise UserError(
                f"Name the GBD cause of the outcome {design.outcome_title} with --cause. The study has "
                f"{available_panels}."
            )
    filters = [(["cause"], options.cause), (["location", "location_id"], options.location), (["round"], options.round)]
    for columns, value in filters:
        if value is not None:
            panels = panels.filter(pl.any_horizontal(pl.col(columns).str.to_lowercase() == str(value).lower()))
    if panels.height != 1:
        raise UserError(
            f"{panels.height} GBD panels of incidence rates match the outcome. Choose one with --cause, --location "
            f"and --round. The study has {available_panels}."
        )
    return panels.row(0, named=True)


def _get_cause_pattern(design: Design) -> str | None:
    """Return None unless the outcome is a named one whose codes and sites the settings have not changed."""
    if design.outcome not in CAUSE_PATTERNS:
        return None
    outcome = resolve_outcome(design.outcome)
    is_unchanged = (design.outcome_icd9, design.outcome_sites) == (outcome.codes["icd9"], outcome.sites)
    return CAUSE_PATTERNS[design.outcome] if is_unchanged else None


def _format_panel(panel: dict[str, str]) -> str:
    return f"{panel['cause']} in {panel['location']} (GBD round {panel['round']})"
