"""The tables of a burden paper against NumPy, SciPy and statsmodels, with and without chosen years and ages."""

from dataclasses import dataclass

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from scipy import stats

from analytics import Study
from tests.dbt.burden.inputs import countries
from tests.dbt.burden.inputs.countries import CAUSE, COUNTRIES, COUNTS, LOCATIONS, POPULATIONS, SDI, YEARS

SEX_INDICES = {"Male": [0], "Female": [1], "Both": [0, 1]}
COUNTRY_INDICES = slice(len(COUNTRIES))


@dataclass(frozen=True)
class Reference:
    """Plain computations for the years and ages that `study` was built for. Arrays are indexed by location and year."""

    study: Study
    ages: str
    age_indices: slice
    year_indices: slice
    standard_weights: np.ndarray

    @property
    def years(self):
        return YEARS[self.year_indices]

    @property
    def sdi(self):
        return SDI[:, self.year_indices]

    def select_bands(self, values, sex):
        return values[:, SEX_INDICES[sex], self.age_indices, self.year_indices].sum(1)

    def compute_counts(self, sex="Both", measure="Incidence", risk=None):
        return self.select_bands(COUNTS[measure, risk], sex).sum(1)

    def compute_rates(self, sex="Both", measure="Incidence", risk=None):
        rates = 1e5 * self.select_bands(COUNTS[measure, risk], sex) / self.select_bands(POPULATIONS, sex)
        return np.average(rates, axis=1, weights=self.standard_weights[self.age_indices])

    def compute_eapc(self, values):
        fit = sm.OLS(np.log(values), sm.add_constant(self.years)).fit()
        return 100 * np.expm1([fit.params[1], *fit.conf_int()[1]])

    def read_mart(self, table, sex="Both", measure="Incidence", risk=None):
        rows = self.study.sql(f"from marts.{table} where cause = '{CAUSE}'")
        return rows.filter(pl.col("risk").eq_missing(risk), sex=sex, measure=measure)


@pytest.fixture(scope="module", params=["all", "chosen"])
def reference(request, gbd_study, chosen_study):
    if request.param == "all":
        return Reference(gbd_study, "All ages", slice(None), slice(None), countries.GBD_2021_WEIGHTS)
    return Reference(chosen_study, "15-49", slice(1, 3), slice(2, 7), countries.SEGI_WEIGHTS)


def sort_locations(rows, *columns):
    return rows.sort(pl.col("location_id").cast(pl.Enum(list(map(str, LOCATIONS)))), *columns)


@pytest.mark.parametrize("sex", SEX_INDICES)
def test_summary_matches_reference(reference, sex):
    summary = sort_locations(reference.read_mart("gbd_summary", sex))
    expected_labels = (reference.ages, "Age-standardized", reference.years[0], reference.years[-1])
    assert set(summary.select("ages", "rate_type", "from_year", "to_year").rows()) == {expected_labels}
    for quantity, values in {"count": reference.compute_counts(sex), "rate": reference.compute_rates(sex)}.items():
        expected = [values[:, 0], values[:, -1], 100 * (values[:, -1] / values[:, 0] - 1)]
        actual = summary.select(f"from_{quantity}", f"to_{quantity}", f"{quantity}_change")
        np.testing.assert_allclose(actual, np.transpose(expected), rtol=1e-6)
    expected_eapc = [reference.compute_eapc(rates) for rates in reference.compute_rates(sex)]
    np.testing.assert_allclose(summary.select("eapc", "eapc_lower", "eapc_upper"), expected_eapc, atol=1e-5)


def test_summary_has_intervals_only_for_loaded_values(reference):
    for sex in ("Male", "Both"):
        summary = reference.read_mart("gbd_summary", sex)
        for column in ("from_count", "to_count", "from_rate", "to_rate"):
            for bound, factor in countries.INTERVAL_FACTORS.items():
                expected = factor if sex == "Male" and reference.ages == "All ages" else np.nan
                np.testing.assert_allclose(summary[f"{column}_{bound}"] / summary[column], expected)


def test_only_countries_are_ranked(reference):
    summary = sort_locations(reference.read_mart("gbd_summary"))
    assert summary["level"].to_list() == [*["Country"] * len(COUNTRIES), "Global", "Region", "Other"]
    expected_ranks = stats.rankdata(-reference.compute_rates()[COUNTRY_INDICES, -1])
    assert summary["rate_rank"].to_list() == [*expected_ranks, None, None, None]


def test_eapc_and_decomposition_follow_chosen_years_and_ages(reference):
    counts = reference.compute_counts()
    decomposition = sort_locations(reference.read_mart("gbd_decomposition").filter(to_year=reference.years[-1]))
    assert set(decomposition.select("ages", "from_year").rows()) == {(reference.ages, reference.years[0])}
    np.testing.assert_allclose(
        decomposition.select(pl.sum_horizontal("growth", "ageing", "rates")).to_series(), counts[:, -1] - counts[:, 0]
    )
    trends = reference.read_mart("gbd_eapc").filter(location="China", metric="Number")
    assert set(trends["age"]) == {reference.ages, *countries.AGES[reference.age_indices]} - {"<15"}
    actual = trends.filter(age=reference.ages).select("eapc", "lower", "upper").row(0)
    assert actual == pytest.approx(reference.compute_eapc(counts[0]), abs=1e-5)


def test_sdi_correlations_match_scipy(reference):
    rates, sdi = reference.compute_rates()[COUNTRY_INDICES], reference.sdi[COUNTRY_INDICES]
    samples = {("rate", year): (sdi[:, index], rates[:, index]) for index, year in enumerate(reference.years)}
    samples["EAPC", reference.years[-1]] = sdi[:, -1], [reference.compute_eapc(values)[0] for values in rates]
    correlations = reference.read_mart("gbd_sdi_correlations")
    assert correlations.height == len(samples)
    for row in correlations.to_dicts():
        indices, values = samples[row["quantity"], row["year"]]
        rho, p_value = stats.spearmanr(indices, values, nan_policy="omit")
        count = np.isfinite(indices).sum()
        bounds = np.tanh(stats.norm.interval(0.95, np.arctanh(rho), np.sqrt((1 + rho**2 / 2) / (count - 3))))
        actual = [row[column] for column in ("country_count", "rho", "p_value", "lower", "upper")]
        assert actual == pytest.approx([count, rho, p_value, *bounds], rel=1e-5)


def test_expected_rates_match_statsmodels_lowess(reference):
    curve = reference.read_mart("gbd_expected_rates").sort("sdi")
    rates, sdi = reference.compute_rates()[COUNTRY_INDICES].ravel(), reference.sdi[COUNTRY_INDICES].ravel()
    expected = sm.nonparametric.lowess(rates, sdi, frac=0.5, it=0, xvals=curve["sdi"].to_numpy())
    np.testing.assert_allclose(curve["expected_rate"], expected, rtol=1e-6)
    assert curve["sdi"].to_numpy()[[0, -1]] == pytest.approx([np.nanmin(sdi), np.nanmax(sdi)], abs=0.01)


def test_inequality_matches_statsmodels_wls(reference):
    rows = reference.read_mart("gbd_inequality").sort("year")
    assert rows["year"].to_list() == list(reference.years)
    populations = reference.select_bands(POPULATIONS, "Both").sum(1)
    for index, row in enumerate(rows.to_dicts()):
        mask = np.isfinite(reference.sdi[COUNTRY_INDICES, index])
        sdi, rates, people = (
            values[COUNTRY_INDICES, index][mask] for values in (reference.sdi, reference.compute_rates(), populations)
        )
        shares = people / people.sum()
        ranks = np.array([shares[sdi < value].sum() + shares[sdi == value].sum() / 2 for value in sdi])
        fit = sm.WLS(rates, sm.add_constant(ranks - 0.5), shares).fit(cov_type="HC3", use_t=True)
        actual = [row[f"slope_index{suffix}"] for suffix in ("", "_lower", "_upper")]
        assert actual == pytest.approx([fit.params[1], *fit.conf_int()[1]], rel=1e-4)

        # The concentration index is also the mean difference of rates between pairs, signed by their order in SDI.
        mean_rate, slope = fit.params
        concentration = shares @ (np.sign(sdi[:, None] - sdi) * (rates[:, None] - rates)) @ shares / (2 * mean_rate)
        gradient = concentration * np.array([-1 / mean_rate, 1 / slope])
        bounds = stats.t.interval(0.95, fit.df_resid, concentration, np.sqrt(gradient @ fit.cov_params() @ gradient))
        actual = [row[f"concentration_index{suffix}"] for suffix in ("", "_lower", "_upper")]
        assert actual == pytest.approx([concentration, *bounds], rel=1e-4)


@pytest.mark.parametrize(
    ("ratio", "numerator", "denominator"),
    [
        ("Male to female", {"sex": "Male"}, {"sex": "Female"}),
        ("Deaths to incidence", {"measure": "Deaths"}, {"measure": "Incidence"}),
        ("Risk share", {"measure": "Deaths", "risk": "Smoking"}, {"measure": "Deaths"}),
    ],
)
def test_ratios_match_reference(reference, ratio, numerator, denominator):
    rows = sort_locations(reference.read_mart("gbd_ratios", **numerator).filter(ratio=ratio), "year")
    for basis, compute in {"Number": reference.compute_counts, "Age-standardized": reference.compute_rates}.items():
        expected = compute(**numerator) / compute(**denominator)
        np.testing.assert_allclose(rows.filter(basis=basis)["value"], expected.ravel(), rtol=1e-6)


def test_sdi_joins_by_id_or_name_and_prefers_same_round(gbd_study):
    burden = gbd_study.sql(f"from marts.gbd_burden where cause = '{CAUSE}' and measure = 'Incidence' and sex = 'Both'")
    np.testing.assert_allclose(sort_locations(burden, "year")["sdi"], SDI.ravel())
    quintiles = burden.drop_nulls("sdi_quintile").select("location", "sdi_quintile")
    assert dict(quintiles.rows()) == {"Japan": "High SDI", "Ethiopia": "Low SDI"}
    by_name = gbd_study.sql("select location, sdi from marts.gbd_burden where cause = 'implied' order by year")
    assert by_name.rows() == [("Peru", 0.51), ("Peru", 0.52)]
    assert gbd_study.sql("select location_id, sdi from marts.gbd_sdi where round = '2017'").rows() == [("98", 0.7)]


def test_location_left_out_of_inequality_is_listed(omissions):
    rows = omissions.filter(cause=CAUSE, measure="Incidence", sex="Both", statistic="Inequality")
    assert sorted(rows.select("location", "detail", "reason").rows()) == [
        ("Georgia", "2000 to 2007", "The location is not one of GBD's countries, by its id or its name"),
        ("Nigeria", "2000", "No SDI is loaded for the location and year"),
    ]


def test_series_outside_or_narrower_than_chosen_range_are_listed(chosen_study):
    rows = chosen_study.sql("from marts.gbd_omissions where statistic in ('All', 'Chosen ages')")
    assert rows.filter(cause="old round")["reason"].item() == "No estimate lies within the chosen years and ages"
    assert rows.filter(cause="zero years")["reason"].item() == "The loaded age groups within them cover only 40-49"
    assert rows.filter(cause=CAUSE).is_empty()
