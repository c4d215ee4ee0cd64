"""Nordpred (Møller and others, Statistics in Medicine 2003): an age-period-cohort model with a power-5 link.

The fifth root of a rate is the sum of an age effect, a linear drift, and non-linear period and cohort effects, fitted
to five-year periods by Poisson likelihood. The drift is attenuated in each future period.
"""

import warnings

import numpy as np
from scipy.stats import chi2
from statsmodels.genmod import families
from statsmodels.genmod.generalized_linear_model import GLM, GLMResults
from statsmodels.tools.sm_exceptions import DomainWarning

from models.burden.population import RATE_MULTIPLIER

PERIOD_YEARS = 5
LINK_POWER = 5
DRIFT_CUTS = (0, 0.25, 0.5, 0.75)  # by future period; later periods repeat the last
MIN_PERIOD_COUNT = 3
PREFERRED_MIN_PERIOD_COUNT = 4
MAX_PERIOD_COUNT = 6
GOODNESS_OF_FIT_LEVEL = 0.01
CURVATURE_LEVEL = 0.05
MIN_CASES_PER_PERIOD = 10
MIN_FITTED_BANDS = 3


def forecast_yearly_rates(
    counts: np.ndarray, population: np.ndarray, age_starts: tuple[float, ...], horizon: int, is_by_period: bool = False
) -> np.ndarray | None:
    """Return rates as (band, year ahead), from one sex's yearly `counts` and `population`, which are (band, year).

    The periods end in the last year, and rates are interpolated between their midpoints. The model is fitted to the
    oldest consecutive five-year bands with MIN_CASES_PER_PERIOD cases. Return None if there are too few periods or
    such bands, or if a value is missing. If `is_by_period`, every fifth year up to the last is the middle of a period
    and holds its totals.
    """
    if is_by_period:
        counts, population = (
            values[:, ::-PERIOD_YEARS][:, ::-1].repeat(PERIOD_YEARS, -1) / PERIOD_YEARS
            for values in (counts, population)
        )
    period_count = min(counts.shape[-1] // PERIOD_YEARS, MAX_PERIOD_COUNT)
    if period_count < MIN_PERIOD_COUNT:
        return None
    cases, person_years = (
        values[:, -period_count * PERIOD_YEARS :].reshape(len(values), period_count, PERIOD_YEARS).sum(-1)
        for values in (counts, population)
    )
    is_five_year_band = np.append(np.diff(age_starts) == PERIOD_YEARS, True)
    is_usable = is_five_year_band & (cases.mean(-1) >= MIN_CASES_PER_PERIOD)
    first_fitted_band = int(np.flatnonzero(~is_usable).max(initial=-1)) + 1
    if len(cases) - first_fitted_band < MIN_FITTED_BANDS or np.isnan(cases + person_years).any():
        return None

    while period_count > PREFERRED_MIN_PERIOD_COUNT:
        model = _fit_model(cases[first_fitted_band:, -period_count:], person_years[first_fitted_band:, -period_count:])
        if chi2.sf(model.deviance, model.df_resid) >= GOODNESS_OF_FIT_LEVEL:
            break
        period_count -= 1
    cases, person_years = cases[:, -period_count:], person_years[:, -period_count:]
    future_rates = forecast_period_rates(
        cases,
        person_years,
        horizon // PERIOD_YEARS + 2,
        first_fitted_band=first_fitted_band,
        first_projected_band=first_fitted_band + 1 if first_fitted_band else 0,
        use_recent_slope=_has_curvature(cases[first_fitted_band:], person_years[first_fitted_band:]),
    )
    rates = np.column_stack([RATE_MULTIPLIER * cases[:, -1] / person_years[:, -1], future_rates])
    midpoints = PERIOD_YEARS * np.arange(rates.shape[-1]) - (0 if is_by_period else PERIOD_YEARS // 2)
    return np.array([np.interp(np.arange(1, horizon + 1), midpoints, band_rates) for band_rates in rates])


def forecast_period_rates(
    cases: np.ndarray,
    person_years: np.ndarray,
    future_period_count: int,
    *,
    first_fitted_band: int,
    first_projected_band: int,
    use_recent_slope: bool,
) -> np.ndarray:
    """Return rates as (band, future period), from `cases` and `person_years`, which are (band, period).

    Bands below `first_projected_band` keep their mean rate of the last two periods. `use_recent_slope` projects the
    change between the last two periods instead of the mean drift.
    """
    band_count, period_count = cases[first_fitted_band:].shape
    coefficients = _fit_model(cases[first_fitted_band:], person_years[first_fitted_band:]).params
    age_effects, [drift], period_effects, cohort_effects = np.split(
        coefficients, [band_count, band_count + 1, band_count + period_count - 1]
    )
    slope = drift - period_effects[-1] if use_recent_slope else drift
    future_periods = np.arange(future_period_count)
    attenuated_periods = np.cumsum(1 - np.take(DRIFT_CUTS, future_periods, mode="clip"))
    # Cohorts younger than the youngest one observed in a projected band take its effect.
    cohorts = np.arange(band_count)[::-1, None] + period_count + future_periods
    youngest_cohort = len(cases) - first_projected_band + period_count - 2
    cohort_terms = np.pad(cohort_effects, 1)[np.minimum(cohorts, youngest_cohort)]
    roots = age_effects[:, None] + drift * (period_count - 1) + slope * attenuated_periods + cohort_terms

    recent_rates = RATE_MULTIPLIER * (cases / person_years)[:, -2:].mean(-1, keepdims=True)
    rates = recent_rates.repeat(future_period_count, axis=-1)
    rates[first_projected_band:] = np.maximum(roots[first_projected_band - first_fitted_band :], 0) ** LINK_POWER
    return rates


def _has_curvature(cases: np.ndarray, person_years: np.ndarray) -> bool:
    """Test a quadratic period term by the likelihood ratio."""
    squares = np.arange(cases.shape[-1])[:, None] ** 2
    linear, quadratic = (_fit_model(cases, person_years, terms) for terms in (squares[:, :0], squares))
    return bool(chi2.sf(linear.deviance - quadratic.deviance, 1) < CURVATURE_LEVEL)


def _fit_model(cases: np.ndarray, person_years: np.ndarray, period_terms: np.ndarray | None = None) -> GLMResults:
    """Fit age, drift, period and cohort effects, in that order. The first and last periods and cohorts have none.

    `period_terms`, which is (period, term), replaces the indicators of the periods.
    """
    band_count, period_count = cases.shape
    band, period = np.indices(cases.shape).reshape(2, -1)
    cohort = band_count - 1 - band + period
    if period_terms is None:
        period_terms = np.eye(period_count)[:, 1:-1]
    design_matrix = np.column_stack(
        [np.eye(band_count)[band], period, period_terms[period], np.eye(cohort.max() + 1)[cohort, 1:-1]]
    )
    exposure = person_years.ravel() / RATE_MULTIPLIER
    # statsmodels warns of every power link for this family, whatever the data.
    with warnings.catch_warnings(action="ignore", category=DomainWarning):
        family = families.Poisson(families.links.Power(1 / LINK_POWER), check_link=False)
        model = GLM(cases.ravel() / exposure, design_matrix, family, var_weights=exposure)
    return model.fit()
