from itertools import combinations

import numpy as np
import polars as pl
import pytest

from models.burden.joinpoint import fit_trends
from models.burden.joinpoint_search import find_best_joins

YEARS = np.arange(1990, 2022)
PEAKED_SERIES = np.array([[50, 53, 54, 59, 61, 66, 68, 66, 65, 61, 61, 58, 56, 55.0]])


def generate_series(joins, apcs, noise, series_count=1):
    slopes = np.log1p(np.array(apcs) / 100)[np.searchsorted(joins, YEARS)]
    return 40 * np.exp(slopes.cumsum() + np.random.default_rng(0).normal(0, noise, (series_count, len(YEARS))))


@pytest.mark.parametrize(("joins", "apcs"), [([], [2]), ([2005], [3, -2]), ([1997, 2004, 2014], [4, -3, 2, -5])])
@pytest.mark.parametrize("noise", [0, 0.003])
def test_joinpoint_recovers_simulated_joins_and_slopes(joins, apcs, noise):
    trends = fit_trends(YEARS, generate_series(joins, apcs, noise, series_count=100))
    matching_trends = [trend for trend in trends if trend.years.tolist() == [1990, *joins, 2021]]
    assert len(matching_trends) >= (90 if noise else 100)  # noise adds a spurious join in about 3% of series
    for trend in matching_trends:
        assert trend.apc[:, 0] == pytest.approx(apcs, abs=0.2)
        assert trend.aapc[0] == pytest.approx(
            100 * ((trend.fitted_values[-1] / trend.fitted_values[0]) ** (1 / 31) - 1)
        )


def test_joinpoint_matches_r_lm():
    years = np.arange(2000, 2014)
    [trend] = fit_trends(years, PEAKED_SERIES)
    [line] = fit_trends(years, PEAKED_SERIES, max_joins=0)
    # 100 * expm1(cumsum(coef(lm(log(y) ~ year + pmax(year - 2006, 0)))[2:3]))
    assert trend.apc[:, 0] == pytest.approx([5.4301625, -3.1588849])
    # g <- lm(log(y) ~ 0 + factor(year > 2006) / year, subset = year != 2006)
    # coef(summary(g))[3:4, 2] * qt(.975, g$df)
    assert np.diff(np.log1p(trend.apc / 100)[:, [0, 2]]).ravel() == pytest.approx([0.0080553249, 0.0063682935])
    # 100 * expm1(confint(lm(log(y) ~ year)))
    assert line.aapc == pytest.approx([0.5831266, -0.76509442, 1.94966476])


@pytest.mark.parametrize("integration_count", [0, 1, 2], ids=["noise", "random_walk", "smooth"])
def test_grid_search_matches_brute_force(integration_count):
    generator = np.random.default_rng(1)
    years = np.sort(generator.choice(26, 20, replace=False))
    logs, weights = generator.normal(0, 0.05, (40, 20)), generator.lognormal(0, 1, (40, 20))
    for _ in range(integration_count):
        logs = logs.cumsum(1)

    def compute_residual_sums(joins):
        design_matrix = np.column_stack([np.ones(20), *(np.maximum(years - years[index], 0) for index in (0, *joins))])
        basis = np.linalg.qr(np.sqrt(weights)[..., None] * design_matrix).Q
        return (weights * logs**2).sum(1) - (np.vecmat(np.sqrt(weights) * logs, basis) ** 2).sum(1)

    for join_count, actual_joins in enumerate(find_best_joins(years, logs, weights, 5)):
        placements = [joins for joins in combinations(range(2, 18), join_count) if (np.diff(joins) >= 3).all()]
        best_indices = np.argmin([compute_residual_sums(joins) for joins in placements], axis=0)
        assert actual_joins.tolist() == [list(placements[index]) for index in best_indices]


@pytest.mark.parametrize(("max_joins", "last_year"), [(5, 2021), (None, 2021), (None, 2100)])
def test_long_series_is_searched_in_full(max_joins, last_year):
    years, joins = np.arange(1950, last_year + 1), [1960, 1972, 1984, 1996, 2008]
    slopes = np.array([-0.04, 0.02, -0.03, 0.03, -0.02, 0.01])[np.searchsorted(joins, years)]
    values = np.exp(slopes.cumsum() + np.random.default_rng(0).normal(0, 0.002, (1, len(years))))
    assert fit_trends(years, values, max_joins)[0].years[1:-1].tolist() == joins


@pytest.mark.parametrize(("year_count", "expected_joins"), [(3, 0), (5, 0), (6, 1), (9, 2)])
def test_max_joins_is_limited_by_series_length(year_count, expected_joins):
    slopes = np.array([0, 1, 1, -1, -1, -1, 1, 1, 1])[:year_count]
    [trend] = fit_trends(YEARS[:year_count], np.exp([slopes.cumsum()]), max_joins=9)
    assert len(trend.apc) == expected_joins + 1
    assert np.isfinite(trend.apc).all()


@pytest.mark.parametrize("sex", ["Both", "Female", "Male"])
def test_joins_and_intervals_match_nci(shared_data, sex):
    directory = shared_data / "gbd" / "joinpoint"

    def read_rows(name):
        return pl.read_csv(directory / name, separator="\t" if name.endswith("txt") else ",").filter(sex_name=sex)

    def fit_file(name):
        values, standard_errors = read_rows(name).select("val", "SE").to_numpy().T[:, None]
        return fit_trends(YEARS, values, standard_errors=standard_errors)[0]

    trend, expected = fit_file("korea_incidence.csv"), read_rows("korea_incidence_nci_apc.txt")
    assert trend.years[:-1].tolist() == expected["Segment Start"].to_list()
    assert trend.apc == pytest.approx(expected[:, 5:8].to_numpy(), abs=5e-5)
    assert trend.aapc == pytest.approx(read_rows("korea_incidence_nci_aapc.txt").row(0)[5:8], abs=5e-5)
    trend, expected = fit_file("global_incidence.csv"), read_rows("global_incidence_nci_apc.csv")
    assert trend.years[:-1].tolist() == expected["Segment.Start"].to_list()
    assert ["{:.2f} ({:.2f} - {:.2f})".format(*apc) for apc in trend.apc] == expected["APC"].to_list()


def test_aapc_interval_covers_true_value():
    true_aapc = 100 * ((1.03**15 * 0.98**16) ** (1 / 31) - 1)
    trends = fit_trends(YEARS, generate_series([2005], [3, -2], 0.02, series_count=300))
    assert np.mean([trend.aapc[1] <= true_aapc <= trend.aapc[2] for trend in trends]) >= 0.92
