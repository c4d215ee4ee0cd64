import numpy as np
import pytest
from scipy.special import expit

from models.risk.smooth_calibration import estimate_calibration_slope, fit_calibration_curve

INDICES = np.arange(600)
LOG_ODDS = 2 * np.sin(INDICES * 1.7) - 1
LABELS = expit(0.6 * LOG_ODDS + 0.15 * LOG_ODDS**2) > INDICES * 0.6180339887 % 1
ARGUMENTS = (LABELS, expit(LOG_ODDS), INDICES // 4, 1 + INDICES % 3)


def test_calibration_curve_matches_r_natural_spline():
    # k = quantile(lo, c(.05, .35, .65, .95), type = 1)
    # f = glm(y ~ ns(lo, knots = k[2:3], Boundary.knots = k[c(1, 4)]), binomial, weights = w)
    # V = vcov(f) %*% crossprod(rowsum(model.matrix(f) * w * (y - fitted(f)), g)) %*% vcov(f)
    curve = fit_calibration_curve(*ARGUMENTS)
    actual = np.column_stack([curve.observed, curve.lower, curve.upper])[[0, -1]]
    expected = [[0.38105794, 0.27946864, 0.49424485], [0.66775141, 0.56470181, 0.75690740]]
    np.testing.assert_allclose(actual, expected, atol=1e-5)


def test_calibration_slope_matches_r():
    # glm(y ~ lo, binomial, weights = w), with V as above
    slope = estimate_calibration_slope(*ARGUMENTS)
    assert (slope.value, slope.lower, slope.upper) == pytest.approx((0.32778605, 0.19997776, 0.45559433), abs=1e-5)


@pytest.mark.parametrize(
    ("labels", "probabilities"),
    [(LABELS, np.full(600, 0.2)), (INDICES < 9, expit(LOG_ODDS)), (LOG_ODDS > 0, expit(LOG_ODDS))],
    ids=["constant", "nine events", "separated"],
)
def test_calibration_is_undefined_without_support(labels, probabilities):
    assert fit_calibration_curve(labels, probabilities, INDICES) is None
    assert np.isnan(estimate_calibration_slope(labels, probabilities, INDICES).value)


def test_curve_of_two_distinct_predictions_ends_at_their_observed_rates():
    probabilities = np.where(LOG_ODDS > 0, 0.6, 0.1)
    curve = fit_calibration_curve(LABELS, probabilities, INDICES)
    assert curve.observed[[0, -1]] == pytest.approx([LABELS[LOG_ODDS <= 0].mean(), LABELS[LOG_ODDS > 0].mean()], 1e-4)
