import json
from dataclasses import replace

import numpy as np
import pytest
from scipy.special import logit

from models.errors import DataError
from models.risk import absolute_risk
from models.risk.absolute_risk import FollowUp, Population, fit_hazard_models, rescale_to_incidence
from models.risk.hazard_files import HAZARDS_FILE, load_hazards, serialize_hazards
from models.risk.newton import Z_95
from models.risk.risk_validation import (
    compute_decision_curve,
    compute_weighted_outcomes,
    estimate_metrics,
    estimate_observed_over_expected,
    explain_insufficient_follow_up,
)

PERSON_COUNT = 60_000


@pytest.fixture(scope="module")
def simulated_cohort():
    """A population, its follow-up and its true five-year risks, which have a closed form under constant hazards."""
    rng = np.random.default_rng(0)
    log_relative_risk = rng.choice([0, 0.7, 1.5], PERSON_COUNT, p=[0.6, 0.3, 0.1])
    is_male = rng.random(PERSON_COUNT) < 0.5
    outcome_rate = 0.01 * np.exp(log_relative_risk + 0.4 * is_male)
    death_rate = 0.08
    rates = [outcome_rate, np.full(PERSON_COUNT, death_rate), np.full(PERSON_COUNT, 0.1)]
    times = rng.exponential(size=(3, PERSON_COUNT)) / rates
    first_event = np.where(times.min(axis=0) < 7, times.argmin(axis=0), 2)
    follow_up = FollowUp(times.min(axis=0).clip(max=7), first_event == 0, first_event == 1)
    population = Population(
        rng.uniform(50, 80, PERSON_COUNT), is_male, rng.uniform(1, 10, PERSON_COUNT), log_relative_risk
    )
    total_rate = outcome_rate + death_rate
    return population, follow_up, outcome_rate / total_rate * -np.expm1(-5 * total_rate)


def fit_unweighted_models(population, follow_up, years=None, training_mask=None):
    count = len(population.age)
    training_mask = np.zeros(count, bool) if training_mask is None else training_mask
    return fit_hazard_models(population, follow_up, np.ones(count), np.arange(count), training_mask, years)


@pytest.fixture(scope="module")
def fitted_models(simulated_cohort):
    """Models that were fitted to relative risks that are overstated, over all seven years of follow-up."""
    population, follow_up, _ = simulated_cohort
    population = replace(population, log_relative_risk=2 * population.log_relative_risk)
    return population, fit_unweighted_models(population, follow_up)


@pytest.mark.parametrize("years", [0.25, 2.5, 5, 7])
def test_one_fit_gives_true_incidence_at_every_horizon(simulated_cohort, fitted_models, years):
    population, models = fitted_models
    risk = models.full.predict_risk(population, years)
    outcome_rate = 0.01 * np.exp(simulated_cohort[0].log_relative_risk + 0.4 * population.is_male)
    true_risk = outcome_rate / (outcome_rate + 0.08) * -np.expm1(-years * (outcome_rate + 0.08))
    for expected in np.unique(true_risk):
        assert risk[true_risk == expected].mean() == pytest.approx(expected, rel=0.08)


def test_sampling_event_free_periods_preserves_risks(simulated_cohort, fitted_models, monkeypatch):
    population, models = fitted_models
    monkeypatch.setattr(absolute_risk, "MAX_EVENT_FREE_PERIODS", 30_000)
    actual = fit_unweighted_models(population, simulated_cohort[1]).full.predict_risk(population, 5)
    expected = models.full.predict_risk(population, 5)
    assert actual.mean() == pytest.approx(expected.mean(), rel=0.015) and np.abs(actual / expected - 1).mean() < 0.03


def test_no_rate_is_fitted_to_ten_events(simulated_cohort):
    population, follow_up = (part[:3000] for part in simulated_cohort[:2])
    few_deaths = replace(follow_up, has_died=follow_up.has_died & (follow_up.has_died.cumsum() <= 10))
    assert not fit_unweighted_models(population, few_deaths).full.has_deaths
    few_outcomes = replace(follow_up, has_outcome=follow_up.has_outcome & (follow_up.has_outcome.cumsum() <= 10))
    with pytest.raises(DataError, match="Only 10 people"):
        fit_unweighted_models(population, few_outcomes)


def test_saved_hazards_give_same_risks(fitted_models, tmp_path):
    population, models = fitted_models
    assert load_hazards(tmp_path) is None
    (tmp_path / HAZARDS_FILE).write_bytes(serialize_hazards(models)[HAZARDS_FILE])
    loaded = load_hazards(tmp_path)
    for actual, expected in ((loaded.full, models.full), (loaded.age_sex, models.age_sex)):
        assert np.array_equal(actual.predict_risk(population[:50], 3), expected.predict_risk(population[:50], 3))


@pytest.mark.parametrize(
    ("key", "value", "expected_message"),
    [
        ("outcome", {"intercept": 1.0}, "it has no 'sex'"),
        ("death", {"intercept": float("nan")}, "full.death.intercept"),
        ("max_years", -1, "full.max_years"),
        ("basis", None, "full.basis"),
    ],
)
def test_invalid_hazards_raise_with_cause(fitted_models, tmp_path, key, value, expected_message):
    document = json.loads(serialize_hazards(fitted_models[1])[HAZARDS_FILE])
    document["full"][key] = value
    (tmp_path / HAZARDS_FILE).write_text(json.dumps(document))
    with pytest.raises(DataError, match=expected_message):
        load_hazards(tmp_path)


def test_overfitted_score_is_calibrated_on_validation_people(simulated_cohort):
    population, follow_up, true_risk = simulated_cohort
    training_mask = np.arange(PERSON_COUNT) % 8 > 0
    noise = np.random.default_rng(1).normal(0, 0.7, PERSON_COUNT)
    score = population.log_relative_risk + noise + 1.5 * (follow_up.has_outcome & training_mask)
    population = replace(population, log_relative_risk=score)
    model = fit_unweighted_models(population, follow_up, training_mask=training_mask).full
    risk = model.predict_risk(population, 5)[~training_mask]
    top_decile = risk > np.quantile(risk, 0.9)
    assert risk.mean() == pytest.approx(true_risk[~training_mask].mean(), rel=0.12)
    assert risk[top_decile].mean() == pytest.approx(true_risk[~training_mask][top_decile].mean(), rel=0.25)


def test_horizon_beyond_follow_up_raises_with_maximum_horizon(simulated_cohort, fitted_models):
    with pytest.raises(DataError, match=r"maximum horizon of 7 years"):
        fit_unweighted_models(*simulated_cohort[:2], years=8)
    with pytest.raises(DataError, match=r"maximum horizon of 7 years"):
        fitted_models[1].full.predict_risk(fitted_models[0], 8)


def test_rescaling_matches_external_incidence_and_preserves_relative_risks(fitted_models):
    population, model = fitted_models[0], fitted_models[1].full
    incidence = np.array([[[0.001, np.nan], [0.002, np.nan]]])
    rescaled_model = rescale_to_incidence(model, population, 1, np.array([40, 65, 90]), incidence)
    is_young = population.age < 64.5
    hazard, _ = rescaled_model.predict_hazards(population, 0, 1)
    mean_hazards = [hazard[is_young & (population.is_male == is_male)].mean() for is_male in (False, True)]
    assert mean_hazards == pytest.approx([0.001, 0.002])
    assert np.ptp((hazard / model.predict_hazards(population, 0, 1)[0])[is_young & population.is_male]) < 1e-9
    older_people = population[~is_young]
    assert np.array_equal(rescaled_model.predict_risk(older_people, 1), model.predict_risk(older_people, 1))


def test_observed_incidence_matches_r_aalen_johansen():
    years = np.array([0.5, 1, 1, 1.5, 2, 2, 2.5, 3, 3.5, 4, 4, 6])
    ending = np.array([1, 0, 1, 2, 0, 2, 1, 0, 1, 0, 2, 1])
    outcomes = compute_weighted_outcomes(FollowUp(years, ending == 1, ending == 2), 3.5)
    # summary(survfit(Surv(years, factor(ending)) ~ 1), times = 3.5)$pstate
    assert outcomes.incidence == pytest.approx(0.40972222)


def test_metrics_match_r_with_censoring_weights():
    index = np.arange(1, 61)
    risk = (index * 37 % 41 + 1) / 60
    years = (index * 23 % 59 + 1) / 10 * (1.3 - risk)
    ending = np.array([1, 0, 1, 2, 1])[index % 5]
    outcomes = compute_weighted_outcomes(FollowUp(years, ending == 1, ending == 2), 3)
    ratio, slope, auroc, _, brier = estimate_metrics(risk, risk, outcomes)
    # km <- survfit(Surv(years, ending == 0) ~ 1); G <- stepfun(km$time, c(1, km$surv), right = TRUE)
    # w <- ifelse(ending == 0 & years < 3, 0, 1 / G(pmin(years, 3))); y <- ending == 1 & years <= 3
    # mean(w * y) / mean(risk); glm(y ~ qlogis(risk), binomial, weights = w); mean(w * (y - risk)^2)
    # concordance(Surv(y + 1) ~ risk, weights = w, subset = w > 0), and the square root of its variance
    expected = [1.181897990, 0.595019515, 0.664442881, 0.235587123]
    assert [ratio.value, slope.value, auroc.value, brier.value] == pytest.approx(expected, rel=1e-4)
    standard_error = np.ptp(logit([auroc.lower, auroc.upper])) / (2 * Z_95) * auroc.value * (1 - auroc.value)
    assert standard_error == pytest.approx(0.07589736, rel=1e-4)


def test_intervals_cover_true_metrics_under_censoring(simulated_cohort):
    _, follow_up, true_risk = simulated_cohort
    risk_levels, counts = np.unique(true_risk, return_counts=True)
    cases, controls = risk_levels * counts, (1 - risk_levels) * counts
    true_auroc = cases @ (controls.cumsum() - controls / 2) / cases.sum() / controls.sum()
    true_values = [1, 1, true_auroc, true_auroc, np.mean(true_risk * (1 - true_risk))]
    is_covered = [
        [
            estimate.lower < true_value < estimate.upper
            for estimate, true_value in zip(
                estimate_metrics(true_risk[rows], true_risk[rows], compute_weighted_outcomes(follow_up[rows], 5)),
                true_values,
                strict=True,
            )
        ]
        for rows in np.arange(PERSON_COUNT).reshape(60, -1)
    ]
    assert np.min(np.mean(is_covered, axis=0)) >= 0.88 and np.mean(is_covered) < 0.99


@pytest.mark.parametrize(
    ("outcome_count", "followed_count", "expected"),
    [(1, 500, "had the outcome"), (10, 500, "had the outcome"), (50, 10, "were followed"), (11, 11, None)],
)
def test_insufficient_follow_up_has_reason(outcome_count, followed_count, expected):
    years = np.repeat([1.0, 2, 5], [outcome_count, 100, followed_count])
    reason = explain_insufficient_follow_up(FollowUp(years, years == 1, years < 0), 5)
    assert expected in reason if expected else reason is None


def test_validation_accepts_true_risks_and_rejects_doubled_risks(simulated_cohort):
    _, follow_up, true_risk = simulated_cohort
    outcomes = compute_weighted_outcomes(follow_up, 5)
    ratio, slope, auroc, *_ = estimate_metrics(true_risk, true_risk, outcomes)
    assert ratio.lower < 1 < ratio.upper and slope.lower < 1 < slope.upper
    assert estimate_observed_over_expected(2 * true_risk, outcomes).upper < 0.55
    risk_levels, counts = np.unique(true_risk, return_counts=True)
    cases, controls = risk_levels * counts, (1 - risk_levels) * counts
    assert auroc.lower < cases @ (controls.cumsum() - controls / 2) / cases.sum() / controls.sum() < auroc.upper
    (screen_all,) = compute_decision_curve(true_risk, outcomes, np.array([0.001]))
    assert screen_all["net_benefit"] == pytest.approx(screen_all["net_benefit_of_screening_all"])
    assert screen_all["number_to_screen"] == pytest.approx(1 / outcomes.incidence)
