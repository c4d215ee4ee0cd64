"""Expected values are from R 4.2 with glmnet, MASS and survival.

In R, `d` is the output of `generate_reference_data()`, with the columns x0..x24, y, set and fold.
"""

import csv
from functools import partial

import numpy as np
import pytest
from scipy import sparse
from scipy.special import chdtrc

from models.risk import lasso, stability
from models.risk.chi_square import compute_chi_square_statistics, compute_trend_statistics
from models.risk.false_discovery import eliminate_by_fdr
from models.risk.lasso import assign_folds, cross_validate_lasso
from models.risk.regression import fit_conditional_logistic_regression, fit_logistic_regression, fit_poisson_regression
from models.risk.selection import Candidates, estimate_odds_ratios, select_factors
from models.risk.stability import draw_subsamples, estimate_stability
from models.risk.stepwise_aic import select_by_aic


@pytest.fixture(params=["glmnet", "scikit-learn"])
def lasso_solver(request, monkeypatch):
    """Run the test once with each solver."""
    if request.param == "scikit-learn":
        monkeypatch.setattr(lasso, "is_glmnet_installed", lambda: False)
    elif not lasso.is_glmnet_installed():
        pytest.skip("glmstar has no wheel for this platform")


def generate_matched_sets(rng, set_count, prevalence, log_odds_ratios):
    """Return years-before codes, case status and set ids for sets of five, with true `log_odds_ratios`."""
    y = np.tile([True, False, False, False, False], set_count)
    odds = prevalence / (1 - prevalence) * np.exp(y[:, None] * log_odds_ratios)
    years_before = (rng.random_sample(odds.shape) < odds / (1 + odds)) * rng.randint(1, 11, odds.shape)
    return years_before.astype(float), y, np.arange(set_count).repeat(5)


def generate_reference_data():
    effects = np.r_[0.9, 0.6, -0.5, 0.4, 0.3, 0.3, np.zeros(19)]
    x, y, set_ids = generate_matched_sets(np.random.RandomState(1), 400, np.linspace(0.3, 0.01, 25), effects)
    x[:, 6] = np.where(np.arange(len(y)) % 3, x[:, 0], x[:, 6])  # strongly correlated with a true factor
    return x, y, set_ids, set_ids % 10


def compute_aic(x, y, mask):
    return 2 * mask.sum() - 2 * fit_logistic_regression(np.c_[np.ones(len(y)), x[:, mask]], y).log_likelihood


def test_chi_square_matches_r():
    x, y, _, _ = generate_reference_data()
    # chisq.test(x[, j] > 0, y)$p.value
    expected = [7.6013085e-13, 1.2309123e-08, 3.4811112e-05, 0.91018606]
    actual = compute_chi_square_statistics((x[y, :4] > 0).sum(0), (x[~y, :4] > 0).sum(0), 400, 1600)
    assert chdtrc(1, actual) == pytest.approx(expected, rel=1e-6)


def test_trend_test_matches_r():
    x, y, _, _ = generate_reference_data()
    # prop.trend.test(tapply(y, x[, j], sum), table(x[, j]), sort(unique(x[, j])))$statistic
    expected = [37.726478, 29.174393, 11.602002, 0.69408849]
    assert compute_trend_statistics(sparse.csc_array(x[:, :4]), y) == pytest.approx(expected, rel=1e-6)


def test_lasso_matches_r(lasso_solver):
    x, y, _, folds = generate_reference_data()
    # cv <- cv.glmnet(x, y, family = "binomial", foldid = fold + 1); coef(cv, s = "lambda.min")
    path = cross_validate_lasso(x, y, folds, np.zeros(25, bool))
    index = path.best_index
    assert (path.penalties[index], path.deviance[index]) == pytest.approx((0.011297945, 0.96815734), rel=2e-4)
    expected = [0.0783, 0.0677, -0.0433, 0, 0.0253, *[0] * 15, -0.0017, 0, -0.0184, 0, 0]
    assert path.coefficients[index] == pytest.approx(expected, abs=3e-4)
    assert np.array_equal(path.coefficients[index] != 0, np.array(expected) != 0)


def test_lasso_with_unpenalized_columns_matches_r(lasso_solver):
    x, y, _, folds = generate_reference_data()
    # cv.glmnet(x, y, family = "binomial", foldid = fold + 1, penalty.factor = c(rep(1, 23), 0, 0))
    path = cross_validate_lasso(x, y, folds, np.arange(25) >= 23)
    expected = [0.08, 0.0701, -0.0455, 0, 0.0272, *[0] * 8, 0.0011, *[0] * 6, -0.0063, 0, -0.025, 0.0099, -0.0605]
    assert path.coefficients[path.best_index] == pytest.approx(expected, abs=3e-4)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("column_count", [1, 4, 80])
def test_lasso_selects_a_separating_code_without_warnings(lasso_solver, column_count):
    x, y, set_ids = generate_matched_sets(np.random.RandomState(0), 12, np.full(column_count, 0.2), 0)
    x[:, 0] = y
    path = cross_validate_lasso(x, y, set_ids % 3, np.zeros(column_count, bool))
    assert np.flatnonzero(path.coefficients[path.best_index] > 1).tolist() == [0]
    assert np.isfinite(path.deviance).all()


def test_stepwise_aic_matches_r():
    x, y, _, _ = generate_reference_data()
    # stepAIC(glm(y ~ ., binomial, d[, 1:26]), direction = "both")
    assert np.flatnonzero(select_by_aic(x, y, np.zeros(25, bool))).tolist() == [0, 1, 2, 4, 6, 22]


@pytest.mark.parametrize("seed", range(6))
def test_stepwise_aic_matches_refitting_every_candidate(seed):
    rng = np.random.RandomState(seed)
    x, y, _ = generate_matched_sets(rng, 80, rng.uniform(0.01, 0.3, 12), rng.normal(0, 0.5, 12))
    x[:, :4] += x[:, 4:8] * (rng.rand(400, 4) < 0.7)

    expected_mask = np.ones(12, bool)
    while True:
        best_mask = min(
            (expected_mask ^ toggle for toggle in np.eye(12, dtype=bool)[1:]), key=partial(compute_aic, x, y)
        )
        if compute_aic(x, y, best_mask) >= compute_aic(x, y, expected_mask):
            break
        expected_mask = best_mask
    assert select_by_aic(x, y, np.arange(12) == 0).tolist() == expected_mask.tolist()


def test_inexact_stepwise_aic_of_large_sample_ends_where_no_step_lowers_aic():
    """With this many rows, the information matrix is reused between steps."""
    x, y, _ = generate_matched_sets(np.random.RandomState(0), 2000, np.full(15, 0.05), np.linspace(0, 0.3, 15))
    mask = select_by_aic(x, y, np.zeros(15, bool), is_exact=False)
    assert 0 < mask.sum() < 15
    assert compute_aic(x, y, mask) < min(compute_aic(x, y, mask ^ toggle) for toggle in np.eye(15, dtype=bool))


def test_conditional_logistic_and_poisson_regressions_match_r():
    x, y, set_ids, folds = generate_reference_data()
    # clogit(y ~ x0 + x1 + strata(set), d)
    fit = fit_conditional_logistic_regression(x[:, :2], y, set_ids)
    expected = [0.095599469, 0.089207894, 0.016234608, 0.017116254]
    assert [*fit.coefficients, *fit.standard_errors] == pytest.approx(expected, rel=1e-4)
    # glm(x2 ~ x0 + x1, poisson, d, offset = log(fold + 1))
    fit = fit_poisson_regression(np.c_[np.ones(2000), x[:, :2]], x[:, 2], folds + 1.0, np.zeros(3))
    assert fit.coefficients == pytest.approx([-1.3042328, 0.0011701, -0.0050860], abs=1e-5)


def test_conditional_logistic_regression_matches_r_on_infert(shared_data):
    with (shared_data / "claims" / "reference" / "infert.csv").open() as file:
        rows = sorted(csv.DictReader(file), key=lambda row: int(row["stratum"]))
    data = np.array([[float(row[name]) for name in ("spontaneous", "induced", "case", "stratum")] for row in rows])
    # clogit(case ~ spontaneous + induced + strata(stratum), infert)
    fit = fit_conditional_logistic_regression(data[:, :2], data[:, 2] == 1, data[:, 3])
    expected = [1.985876, 1.409012, 0.3524435, 0.3607124]
    assert [*fit.coefficients, *fit.standard_errors] == pytest.approx(expected, rel=1e-5)
    aic = 6 - 2 * fit_logistic_regression(np.c_[np.ones(248), data[:, :2]], data[:, 2]).log_likelihood
    assert aic == pytest.approx(285.612, abs=1e-3)


def test_unbounded_odds_ratio_is_nan():
    x, y, set_ids, _ = generate_reference_data()
    case_only_exposure = y & (set_ids < 5)
    actual = estimate_odds_ratios(np.c_[case_only_exposure, x[:, 0] > 0], np.zeros((2000, 1)), y, set_ids)
    assert np.isnan(actual[0]).all()
    assert actual[1, 1] < np.exp(0.9) < actual[1, 2]


def test_each_matched_set_is_in_one_fold():
    set_ids = np.random.default_rng(0).integers(200, size=1000)
    folds = assign_folds(set_ids, 10, seed=1)
    assert len(set(zip(set_ids, folds, strict=True))) == len(set(set_ids))
    assert len(set(folds)) == 10


@pytest.mark.parametrize("true_count", [0, 6])
def test_default_recipe_selects_true_factors_and_fewer_false_ones_than_paper_recipe(true_count):
    rng = np.random.RandomState(true_count)
    effects = np.r_[np.full(true_count, 0.8), np.zeros(400 - true_count)]
    x, y, set_ids = generate_matched_sets(rng, 1000, np.full(400, 0.08), effects)
    candidates = Candidates(sparse.csc_array(x), np.arange(400) == 399, np.zeros(400, bool), {})
    default_mask, paper_mask = (
        select_factors(candidates, y, set_ids, rng.rand(5000, 1), is_paper_recipe, 0).selected_mask
        for is_paper_recipe in (False, True)
    )
    assert default_mask[:true_count].all() and default_mask[399] and paper_mask[399]
    assert default_mask[true_count:399].sum() <= 1 < 8 < paper_mask[true_count:399].sum()


@pytest.mark.parametrize("seed", range(40))
def test_every_factor_passes_likelihood_ratio_test_at_benjamini_hochberg_threshold(seed):
    """Rare and common codes are mixed, because Wald's test ranks them differently from the likelihood-ratio test."""
    rng = np.random.RandomState(seed)
    x, y, _ = generate_matched_sets(rng, 100, np.tile([0.005, 0.1, 0.4], 3), np.tile([2.5, 0.9, -0.7], 3))
    x = x > 0
    discoveries = eliminate_by_fdr(x, y, np.ones(9, bool), np.zeros(9, bool), test_count=100)
    mask = discoveries.selected_mask

    def compute_deviance(column_mask):
        return -2 * fit_logistic_regression(np.c_[np.ones(500), x[:, column_mask]], y).log_likelihood

    statistics = [compute_deviance(mask & ~toggle) - compute_deviance(mask) for toggle in np.eye(9, dtype=bool)[mask]]
    assert discoveries.statistics[mask] == pytest.approx(statistics, abs=1e-4)
    assert (chdtrc(1, statistics) <= 0.05 * mask.sum() / 100).all()


def test_false_discovery_rate_is_held():
    rng = np.random.RandomState(0)
    proportions = []
    for _ in range(60):
        x, y, _ = generate_matched_sets(rng, 200, np.geomspace(0.2, 0.005, 100), np.r_[np.full(6, 0.9), np.zeros(94)])
        x = x > 0
        screened_mask = chdtrc(1, compute_chi_square_statistics(x[y].sum(0), x[~y].sum(0), 200, 800)) < 0.05
        mask = eliminate_by_fdr(x, y, screened_mask, np.zeros(100, bool), test_count=100).selected_mask
        assert mask[:6].sum() >= 4
        proportions.append(mask[6:].sum() / mask.sum())
    assert np.mean(proportions) < 0.05 + 2 * np.std(proportions) / np.sqrt(len(proportions))


def test_stability_matches_repeating_elimination_in_each_subsample(monkeypatch):
    """Column 7 has cases only, and column 8 is forced."""
    monkeypatch.setattr(stability, "SUBSAMPLE_COUNT", 40)
    effects = np.array([1.2, 0.7, 0.6, -0.7, 0.4, 0, 0, 0, 0])
    x, y, set_ids = generate_matched_sets(np.random.RandomState(0), 300, np.full(9, 0.2), effects)
    x = x > 0
    x[:, 7] = y & (set_ids < 12)
    initial_mask, forced_mask = np.ones(9, bool), np.arange(9) == 8
    discoveries = eliminate_by_fdr(x, y, initial_mask, forced_mask, 500)
    actual = estimate_stability(x, y, set_ids, forced_mask, discoveries, 500, seed=0)
    masks = [
        eliminate_by_fdr(x[rows], y[rows], initial_mask, forced_mask, 500).selected_mask
        for rows in draw_subsamples(set_ids, 0)
    ]
    expected = np.mean(masks, axis=0)[:8]
    assert expected.max() == 1 and expected.min() == 0 and ((expected > 0.2) & (expected < 0.8)).any()
    assert actual[:8] == pytest.approx(expected, abs=0.1)
    assert np.isnan(actual[8])


@pytest.mark.parametrize(
    ("kept_column", "expected_selected", "expected_superseding"),
    [(None, [0, 3], {1: 0, 2: 0}), (1, [1, 2, 3], {0: 1})],
)
def test_overlapping_features_are_never_selected_together(kept_column, expected_selected, expected_superseding):
    """Column 0 is a category, 1 and 2 are its codes with different effects, and 3 is numeric."""
    rng = np.random.RandomState(0)
    codes, y, set_ids = generate_matched_sets(rng, 1500, np.full(2, 0.15), np.array([1.2, 0.9]))
    values = np.column_stack([codes.max(axis=1), codes, rng.normal(-0.3 * y)])
    candidates = Candidates(
        sparse.csc_array(values), np.arange(4) == kept_column, np.arange(4) == 3, {0: {1, 2}, 1: {0}, 2: {0}}
    )
    selection = select_factors(candidates, y, set_ids, np.zeros((len(y), 0)), False, 0)
    assert np.flatnonzero(selection.selected_mask).tolist() == expected_selected
    assert selection.superseding_columns == expected_superseding
