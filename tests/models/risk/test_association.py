import csv

import numpy as np
import pytest

from benchmarks.association import create_sets, measure_coverage, sample_risk_sets, sample_shared_controls
from models.errors import DataError
from models.risk.association import estimate_associations
from models.risk.matched_sets import MatchedSets
from models.risk.newton import Z_95


def get_log_estimates(result):
    return np.log(result.odds_ratio), np.log(result.upper / result.lower) / (2 * Z_95)


def create_paired_sets():
    """Return 80 sets of three, in which sets 2k and 2k + 1 have the same controls, and two deterministic columns."""
    cases = np.arange(80)
    person_indices = np.column_stack([cases, 80 + cases // 2, 120 + cases // 2])
    people = person_indices.ravel()
    x = np.column_stack([people**2 * 0.6180339887 % 1 < np.where(people < 80, 0.55, 0.35), np.sin(people**2)])
    return x, create_sets(person_indices)


def test_association_without_shared_people_matches_r_clogit_on_infert(shared_data):
    with (shared_data / "claims" / "reference" / "infert.csv").open() as file:
        rows = sorted(csv.DictReader(file), key=lambda row: int(row["stratum"]))
    names = ("spontaneous", "induced", "case", "stratum")
    spontaneous, induced, is_case, strata = np.array([[int(row[name]) for row in rows] for name in names])
    sets = MatchedSets(is_case == 1, strata - 1, np.arange(len(rows)))
    result = estimate_associations(spontaneous[:, None], induced[:, None], sets)
    # clogit(case ~ spontaneous + induced + strata(stratum), infert)
    np.testing.assert_allclose(get_log_estimates(result), [[1.985876], [0.3524435]], atol=1e-4)
    assert result.p_value == pytest.approx(1.754734e-08, rel=1e-2)


def test_association_with_shared_controls_matches_r_clustered_variances():
    # by_set = clogit(y ~ x0 + x1 + strata(set) + cluster(set), d, method = "breslow"), and by_pair with cluster(pair)
    # sqrt(diag(by_pair$naive.var + by_pair$var - by_set$var)); the first is 0.302 without the overlap
    x, sets = create_paired_sets()
    actual = get_log_estimates(estimate_associations(x, x[:, :0], sets))
    np.testing.assert_allclose(actual, [[1.2506665, -0.004525012], [0.3305634, 0.228567676]], atol=1e-4)


@pytest.mark.parametrize("sample_sets", [sample_risk_sets, sample_shared_controls])
@pytest.mark.parametrize("odds_ratio", [1.6, 1])
def test_adjusted_intervals_cover_planted_odds_ratio_under_confounding(sample_sets, odds_ratio):
    results = measure_coverage(sample_sets, odds_ratio, seed_count=150)
    assert results["crude"] > 1.3 * odds_ratio
    assert results["adjusted"] == pytest.approx(odds_ratio, rel=0.04)
    assert 0.91 < results["coverage"] < 0.99


def test_association_is_independent_of_units_and_redundant_covariates():
    x, sets = create_paired_sets()
    expected = np.array(get_log_estimates(estimate_associations(x[:, 1:], x[:, :1], sets)))
    covariates = np.column_stack([x[:, 0], 1 - x[:, 0], sets.set_indices, np.zeros(len(x))])
    result = estimate_associations(x[:, 1:] * 1e4 + 1e6, covariates, sets)
    np.testing.assert_allclose(np.array(get_log_estimates(result)) * 1e4, expected, rtol=1e-4)
    assert result.parameter_count == 2


def test_odds_ratio_is_undefined_if_unbounded_collinear_or_matched():
    x, sets = create_paired_sets()
    for exposure in (sets.person_indices < 20, 2 * x[:, 0], sets.set_indices % 2):
        assert np.isnan(estimate_associations(exposure[:, None], x, sets).odds_ratio).all()


def test_folds_are_balanced_and_share_no_set_or_person():
    _, sets = create_paired_sets()
    folds = sets.assign_disjoint_folds(5, seed=0)
    assert np.bincount(folds).tolist() == [48] * 5
    for indices in (sets.set_indices, sets.person_indices):
        assert len(set(zip(indices, folds, strict=True))) == len(set(indices))
    assert (folds != sets.assign_disjoint_folds(5, seed=1)).any()
    with pytest.raises(DataError, match="exceeds the 40 groups"):
        sets.assign_disjoint_folds(41, seed=0)
