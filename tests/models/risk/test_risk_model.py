import json
from dataclasses import replace

import numpy as np
import pytest
from safetensors.numpy import save_file
from scipy.special import expit

from models.errors import DataError
from models.risk.features import FeatureEvents, Predictors, fit_numeric_scale
from models.risk.linear_model import fit_linear_model
from models.risk.model_files import load_model, save_model
from models.risk.pruning import prune_model
from models.risk.risk_model import RiskModel, TermScorer
from models.risk.trees import fit_default_trees
from tests.models.risk.risk_data import build_training_data, generate_predictors, predict_log_odds

FORMAT_1_DOCUMENT = {
    "name": "risk-logistic",
    "codes": ["011", "496"],
    "paper": True,
    "history_settings": {"history_settings": ["outpatient"], "lookback_years": 10, "lag_days": 0},
    "simulated": False,
    "slope": 2.0,
    "shift": 0.5,
    "threshold": 0.2,
    "format": 1,
}
FORMAT_1_WEIGHTS = np.array([0.1, 0.2, 0.3, -1.0])  # of the two codes, the years observed and the intercept


def fit_model(kind="logistic", person_count=40_000):
    """The log odds rise by 1 with a code, by 0.1 per unit of a measurement, and by 0.5 if that is missing."""
    rng = np.random.default_rng(0)
    has_code, is_missing = rng.random((2, person_count)) < 0.3
    values = np.where(is_missing, np.nan, rng.normal(25, 5, person_count))
    y = rng.random(person_count) < expit(-2 + has_code + np.where(is_missing, 0.5, 0.1 * (values - 25)))
    predictors = Predictors(FeatureEvents.from_years(has_code[:, None]), values[:, None], *np.ones((3, person_count)))
    metadata, data = build_training_data(predictors, y)
    regression = fit_linear_model(data)
    scorers = {
        "logistic": lambda: regression.scorer,
        "network": lambda: generate_network_scorer(data, np.ones(data.terms.shape[1], bool)),
        "trees": lambda: fit_default_trees(data, regression, data.terms[:100], y[:100]),
    }
    return RiskModel(metadata, scorers[kind]()), predictors


def generate_network_scorer(data, term_mask):
    """Return a scorer with random coefficients where `term_mask` is true, two products and a hidden layer."""
    rng = np.random.default_rng(0)
    first, second = data.layout.find_columns("present", "z_score")[-2:]
    layers = [(rng.normal(size=(2, 3)), rng.normal(size=3)), (rng.normal(size=(3, 1)), rng.normal(size=1))]
    return TermScorer(
        np.r_[term_mask * rng.normal(size=len(term_mask)), -1],
        np.array([[first, second], [0, second]]),
        np.array([0.5, 0]),
        np.array([first, *data.layout.find_columns("age")]),
        layers,
    )


def write_format_1_model(directory, weights=FORMAT_1_WEIGHTS, **changes):
    (directory / "model.json").write_text(json.dumps(FORMAT_1_DOCUMENT | changes))
    save_file({"linear": weights}, directory / "weights.safetensors")
    return directory


def test_relative_risks_recover_binary_numeric_and_missing_value_effects():
    model, _ = fit_model()
    years_before = np.array([[0], [1], [0], [0], [0]], np.uint8)
    people = Predictors(
        FeatureEvents.from_years(years_before), np.array([[25], [25], [35], [np.nan], [9999]]), *np.ones((3, 5))
    )
    # The last value is clipped to the 99.5th percentile, 2.58 standard deviations above the mean.
    assert model.predict_log_relative_risk(people) == pytest.approx([0, 1, 1, 0.5, 1.29], abs=0.1)


@pytest.mark.parametrize("values", [[0.1] * 3, [0] * 9989 + [1] * 11, [7, np.nan]], ids=["constant", "rare", "single"])
def test_numeric_scale_is_finite_and_preserves_distinct_values(values):
    values = np.array(values, float)
    z_scores = fit_numeric_scale(values).standardize_values(values)
    assert np.abs(z_scores).max() < len(values)
    assert len(set(z_scores)) == len(set(values[~np.isnan(values)]))


@pytest.mark.parametrize("kind", ["logistic", "network", "trees"])
def test_saved_model_gives_same_scores(tmp_path, kind):
    model, predictors = fit_model(kind, 1000)
    model = replace(model, metadata=replace(model.metadata, calibration_slope=0.9, calibration_intercept=0.2))
    save_model(model, tmp_path)
    loaded_model = load_model(tmp_path)
    assert loaded_model.metadata == model.metadata
    assert np.array_equal(loaded_model.predict_log_odds(predictors), model.predict_log_odds(predictors))


def test_pruning_removes_features_without_effect_and_preserves_scores():
    predictors = generate_predictors(np.random.default_rng(0), 500, 6, 0.3)
    metadata, data = build_training_data(predictors, np.arange(500) % 5 == 0)
    data.structure.keep_mask[3] = True
    scorer = generate_network_scorer(data, ~np.isin(data.layout.feature_indices, [0, 2, 3, 5]))
    model = prune_model(metadata, scorer, data)
    # 003 is kept, and 005 is in a product.
    assert model.metadata.features == ["icd9:001", "icd9:003", "icd9:004", "icd9:005", "measurement:bmi"]
    assert len(model.scorer.product_columns) == 1
    assert predict_log_odds(model, predictors) == pytest.approx(scorer(data.terms), abs=1e-8)


def test_format_1_model_loads_with_icd9_features(tmp_path):
    model = load_model(write_format_1_model(tmp_path))
    person = Predictors(FeatureEvents.from_years(np.array([[3, 1]])), np.empty((1, 0)), *np.full((3, 1), 4))
    assert model.metadata.features == ["icd9:011", "icd9:496"]
    assert model.predict_log_odds(person) == pytest.approx([2 * (0.3 + 0.2 + 1.2 - 1) + 0.5])


@pytest.mark.parametrize(
    ("changes", "expected_message"),
    [
        ({"weights": FORMAT_1_WEIGHTS * np.nan}, "weights that are NaN"),
        ({"codes": ["011", "011"]}, "lists the feature icd9:011 more than once"),
        ({"codes": [11, 496]}, "`codes` in model.json must be a list of ICD-9 categories in quotes"),
        ({"history_settings": None}, "`history_settings` in model.json has null"),
        ({"threshold": None}, "`threshold` in model.json has null, which should be a valid number"),
        ({"threshold": 7}, "must be from 0 to 1"),
        ({"slope": float("nan")}, "`slope` in model.json must be positive"),
        ({"paper": "no"}, '`paper` in model.json has "no"'),
        ({"codes": ["011"]}, "not a complete"),
        ({"format": 2}, "has no `binary_features`"),
        ({"format": 99}, "newer Epimart"),
    ],
)
def test_invalid_model_raises_with_its_cause(tmp_path, changes, expected_message):
    with pytest.raises(DataError, match=expected_message):
        load_model(write_format_1_model(tmp_path, **changes))
