import numpy as np
import polars as pl
import pytest

from models.burden.age_period_cohort import fit_age_period_cohort
from models.burden.lexis_table import build_lexis_table
from models.errors import DataError

FIVE_YEAR_BANDS = [(start, start + 5) for start in range(40, 65, 5)]


def build_table(bands=FIVE_YEAR_BANDS, years=range(1990, 2022), period_years=1, get_count=lambda age, year: 1):
    """Build a table with 1,000 people per year of age. `get_count` is per year of age, and None omits the row."""
    rows = [
        (start, end, year, period_years, count * (end - start), 1000 * (end - start) * period_years)
        for start, end in bands
        for year in years
        if (count := get_count(start, year)) is not None
    ]
    return build_lexis_table(*map(np.array, zip(*rows, strict=True)))


@pytest.mark.parametrize(
    ("name", "first_age", "first_year"), [("holford_prostate", 50, 1935), ("clayton_lung", 25, 1955)]
)
def test_estimates_and_wald_tests_match_nci(shared_data, name, first_age, first_year):
    directory = shared_data / "gbd" / "registries"
    cells = pl.read_csv(directory / f"{name}.csv", infer_schema_length=None).sort("age", "period")
    counts, person_years = cells.select("deaths", "population").to_numpy().T.reshape(2, cells["age"].n_unique(), -1)
    age_count, period_count = counts.shape
    ages, periods = first_age + 2.5 + 5 * np.arange(age_count), first_year + 2.5 + 5 * np.arange(period_count)
    fit = fit_age_period_cohort(counts, person_years, ages, periods)
    for (quantity,), expected in pl.read_csv(directory / "nci_apc_results.csv").filter(data=name).group_by("quantity"):
        np.testing.assert_allclose(fit.estimates[quantity], expected[:, 2:].to_numpy(), rtol=1e-5)
    expected_tests = pl.read_csv(directory / "nci_apc_wald_tests.csv").filter(data=name)
    for test, expected in zip(fit.tests, expected_tests.to_dicts(), strict=True):
        assert (test.test, test.df) == (expected["test"], expected["df"])
        assert test.chi_square == pytest.approx(expected["chi_square"], rel=1e-5)
        assert test.p == pytest.approx(expected["p"], rel=1e-3, abs=0)


def test_deviations_with_zero_count_match_r_lm():
    counts = np.array([[3, 0, 5, 9], [20, 14, 31, 25], [52, 80, 61, 95], [110, 102, 170, 150]])
    fit = fit_age_period_cohort(counts, np.full((4, 4), 1e5), 5 * np.arange(4), 5 * np.arange(4))
    # m <- lm(log(pmax(y, 0.1) / 1e5) ~ factor(a) + factor(p) + factor(k), weights = pmax(y, 0.1)). A deviation is the
    # residual of a term's fitted values on its group number over all cells; a margin is 1.96 unscaled SEs.
    expected = {
        "age_deviation": [[-0.226445, 0.218598, 0.242137, -0.234291], [0.229857, 0.316183, 0.136538, 0.160389]],
        "period_deviation": [[0.028697, -0.039455, -0.007181, 0.017939], [0.098076, 0.140805, 0.122193, 0.089371]],
        "cohort_deviation": [
            [0.07873, -0.089478, 0.20638, -0.17681, 0.068328, -0.171209, 0.325757],
            [0.29292, 0.172505, 0.130749, 0.143506, 0.23366, 0.315365, 0.689978],
        ],
    }
    for quantity, values_and_margins in expected.items():
        _, values, _, upper = fit.estimates[quantity].T
        np.testing.assert_allclose([values, upper - values], values_and_margins, atol=1e-6)


def test_log_linear_rates_give_their_drift_and_no_deviations():
    ages, periods = np.array([42.5, 47.5, 52.5, 57.5]), np.array([1992.5, 1997.5, 2002.5])
    rates = 50 * np.exp(0.08 * (ages[:, None] - 47.5)) * 0.98 ** (periods - 1997.5)
    fit = fit_age_period_cohort(rates * 10, np.full(rates.shape, 1e6), ages, periods)
    values = {quantity: estimates[:, 1] for quantity, estimates in fit.estimates.items()}
    assert [*values["net_drift"], *values["local_drift"]] == pytest.approx([-2] * 5)
    assert values["cross_sectional_age_rate"] == pytest.approx(rates[:, 1])
    assert values["fitted_temporal_trend"] == pytest.approx(rates[1])
    assert values["longitudinal_age_rate"][:3] == pytest.approx(rates.diagonal())
    assert fit.estimates["cohort_rate_ratio"][:, 0].tolist() == list(range(1935, 1965, 5))
    assert values["cohort_deviation"] == pytest.approx(0, abs=1e-10)
    assert fit.dispersion == 1


def test_yearly_data_forms_periods_that_end_with_last_year():
    table = build_table(get_count=lambda age, year: year)
    assert (table.first_year, table.last_year, table.age_label) == (1992, 2021, "40-64")
    assert table.periods.tolist() == [1994.5, 1999.5, 2004.5, 2009.5, 2014.5, 2019.5]
    assert table.ages.tolist() == [42.5, 47.5, 52.5, 57.5, 62.5]
    assert table.counts[0, 0] == 5 * sum(range(1992, 1997))
    assert (table.person_years == 25_000).all()


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ({"bands": [(0, 0.077), (0.077, 1), (1, 5), (5, 10), (10, 15), (15, 20)]}, ("0-19", 5, 1992, 2021, 1994.5)),
        ({"bands": [(0, 1), (1, 5), (5, 15), (15, 25), (25, 35)]}, ("5-34", 10, 1992, 2021, 1997)),
        ({"bands": [(age, age + 1) for age in range(41, 45)]}, ("41-44", 1, 1990, 2021, 1990.5)),
        ({"years": range(1958, 1978, 5), "period_years": 5}, ("40-64", 5, 1958, 1977, 1960.5)),
        ({"years": range(1990, 2021, 5)}, ("40-64", 5, 1990, 2020, 1990.5)),
        (
            {"bands": [(age, age + 1) for age in range(38, 57)], "years": [1958, 1963, 1968], "period_years": 5},
            ("40-54", 5, 1958, 1972, 1960.5),
        ),
        ({"get_count": lambda age, year: int(age not in (40, 50))}, ("45-64", 5, 1992, 2021, 1994.5)),
        ({"get_count": lambda age, year: None if year == 1995 else 1}, ("40-64", 5, 1997, 2021, 1999.5)),
        ({"get_count": lambda age, year: None if (age, year) == (40, 2005) else 1}, ("45-64", 5, 1992, 2021, 1994.5)),
    ],
)
def test_table_is_largest_complete_block_of_equal_groups(arguments, expected):
    table = build_table(**arguments)
    assert (table.age_label, table.width_years, table.first_year, table.last_year, table.periods[0]) == expected
    assert np.ptp(table.person_years) == pytest.approx(0, abs=1e-6)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"years": range(2004, 2018)}, "3 consecutive 5-year periods"),
        ({"years": [2021]}, "3 consecutive 5-year periods"),
        ({"bands": FIVE_YEAR_BANDS[:2]}, "fewer than 3 consecutive 5-year age groups"),
        ({"get_count": lambda age, year: 0}, "every count is zero"),
    ],
)
def test_insufficient_table_is_rejected(arguments, message):
    with pytest.raises(DataError, match=message):
        build_table(**arguments)
