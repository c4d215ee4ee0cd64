"""The default models' inputs and fits, on cohorts that are built in memory."""

from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest

from analytics.risk.default_models import fit_default_model
from analytics.risk.members import EVENT_COLUMNS, Members
from analytics.risk.model_fitting import RiskTrainingInput
from analytics.risk.scoring import compute_scores
from models.risk.features import MIN_PERSON_COUNT
from models.risk.model_files import load_model, save_model

MODELS = ["risk-logistic", "risk-dnn", "risk-xgboost"]


def fit_model(model_name, set_count, rows_by_feature, keep=()):
    """Fit sets of five women in the training split. The cases are all different people, and the controls ten."""
    indices = np.arange(5 * set_count)
    is_case = indices % 5 == 0
    rows = pl.DataFrame(
        {"set_id": indices // 5, "is_case": is_case, "person_id": np.where(is_case, indices, -1 - indices % 10)}
    )
    rows = rows.with_columns(
        split=pl.lit("train"), sex=pl.lit("F"), index_date=pl.date(2010, 1, 1), birth_year=1950, observed_years=10.0
    )
    entries = [(int(row), feature) for feature, feature_rows in rows_by_feature.items() for row in feature_rows]
    features = pl.DataFrame(entries, {"row": pl.Int32, "feature": pl.String}, orient="row")
    cohort = Members(rows, features.with_columns(value=1.0, **dict.fromkeys(EVENT_COLUMNS, 1)))
    catalog = pl.DataFrame({"feature": list(rows_by_feature)}).with_columns(
        is_numeric=False, parent_feature=pl.lit(None, pl.String), overlapping_features=pl.lit(None, pl.List(pl.String))
    )
    run = SimpleNamespace(seed=0, simulated=True)
    options = SimpleNamespace(model=model_name, recipe="default", epochs=2)
    choice = SimpleNamespace(history_settings={}, design=SimpleNamespace(outcome_title=""), get_code_lists=lambda _: {})
    return cohort, fit_default_model(
        RiskTrainingInput(None, run, options, choice, cohort, catalog, [], list(keep))
    ).model


@pytest.mark.parametrize("model_name", MODELS)
def test_three_cases_without_usable_feature_give_constant_model(model_name, tmp_path):
    cohort, model = fit_model(model_name, 3, {"icd9:496": [0]})
    save_model(model, tmp_path)
    assert model.metadata.features == []
    assert compute_scores(load_model(tmp_path), cohort) == pytest.approx(0.2, abs=0.03)


@pytest.mark.parametrize("model_name", MODELS)
def test_feature_of_too_few_people_is_input_only_if_kept(model_name):
    case_rows = np.arange(0, 1000, 5)
    rows_by_feature = {
        "icd9:496": case_rows[:100],
        "icd9:011": case_rows[-MIN_PERSON_COUNT + 1 :],
        "icd9:250": np.arange(1, 1000, 10),  # one person, in 100 sets
        "icd9:305": case_rows[100:103],
    }
    cohort, model = fit_model(model_name, 200, rows_by_feature, keep=["icd9:305"])
    assert model.metadata.features == ["icd9:305", "icd9:496"]
    assert compute_scores(model, cohort)[case_rows[:100]].min() > 0.7
