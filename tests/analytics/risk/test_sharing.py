import json
import os
import resource
from dataclasses import replace

import numpy as np
import pytest

from analytics import UserError
from models.risk.model_files import load_model, save_model
from models.risk.risk_model import RiskModel, TermScorer
from models.risk.terms import count_basic_terms


@pytest.mark.parametrize("model", ["risk-dnn", "risk-xgboost"])
def test_export_has_no_person_ids_or_node_counts_and_gives_same_scores(copy_predicted_study, set_vars, tmp_path, model):
    study = copy_predicted_study()
    study.train_risk(model, keep="measurement:bmi")
    model_directory = tmp_path / "model"
    study.export_model(model, model_directory)
    assert {"hazards.json", "design.json"} < {path.name for path in model_directory.iterdir()}
    assert not any(b"SIM0" in path.read_bytes() for path in model_directory.iterdir())
    max_bytes = {"risk-dnn": 200_000, "risk-xgboost": 1_000_000}[model]
    assert sum(path.stat().st_size for path in model_directory.iterdir()) < max_bytes
    if model == "risk-xgboost":
        learner = json.loads((model_directory / "trees.json").read_text())["learner"]
        trees = learner["gradient_booster"]["model"]["trees"]
        assert {value for tree in trees for value in (*tree["sum_hessian"], *tree["loss_changes"])} == {0}
    study.import_model(model_directory)
    query = "select set_id, person_id, score from risk_scores where model = '{}' order by all"
    expected = study.sql(query.format(model))
    assert expected["score"].n_unique() > 3
    assert study.sql(query.format(f"external-{model}")).equals(expected)
    set_vars(study, lag_days=30)
    with pytest.raises(UserError, match="Set lag_days: 90"):
        study.import_model(model_directory)


def test_export_without_prediction_gives_source_risks(copy_predicted_study, tmp_path):
    study = copy_predicted_study()
    query = "select person_id, risk from absolute_risks order by person_id"
    expected = study.sql(query)
    (hazards_path,) = study.directory.saved_models_directory.glob("*/hazards.json")
    saved_hazards = hazards_path.read_text()
    hazards_path.unlink()
    study.export_model("risk-logistic", tmp_path / "model")
    assert (tmp_path / "model" / "hazards.json").read_text() == saved_hazards
    assert study.import_model(tmp_path / "model").notes[0].startswith("Next: ")
    study.predict_risk("2009-12-31", 5, model="external-risk-logistic")
    assert study.sql(query).equals(expected)
    assert study.sql("select distinct split from risk_validation").item() == "test"  # this study trained the model


def test_model_without_features_gives_risks_by_age_and_sex(copy_predicted_study, tmp_path):
    study = copy_predicted_study()
    study.export_model("risk-logistic", tmp_path / "model")
    metadata = replace(load_model(tmp_path / "model").metadata, binary_features=[], numeric_scales={})
    save_model(RiskModel(metadata, TermScorer(np.zeros(count_basic_terms(0, 0) + 1))), tmp_path / "model")
    study.import_model(tmp_path / "model", "empty")
    study.predict_risk("2004-12-31", 5, model="empty-recalibrated")
    assert study.sql("from risk_drivers").is_empty() and study.sql("from risk_coefficients").is_empty()
    query = "select corr(ln(risk), year(birth_date::date)) from absolute_risks join raw.persons using (person_id)"
    assert study.sql(query).item() < -0.7


def test_export_refuses_feature_of_ten_people_unless_small_counts(copy_predicted_study, tmp_path):
    study = copy_predicted_study()
    feature = study.sql(
        "select feature from marts.features join marts.cohort using (cohort, set_id, person_id) "
        "where split = 'train' and starts_with(feature, 'icd9:') "
        "group by feature having count(distinct person_id) = 10 order by feature limit 1"
    ).item()
    study.train_risk("risk-logistic", keep=feature)
    with pytest.raises(UserError, match=f"Fewer than 11 training people have {feature}, .* --small-counts"):
        study.export_model("risk-logistic", tmp_path / "model")
    assert not (tmp_path / "model").exists()
    study.export_model("risk-logistic", tmp_path / "model", small_counts=True)
    assert feature in (tmp_path / "model" / "model.json").read_text()


def test_export_follows_umask_and_leaves_nothing_on_full_disk(copy_predicted_study, run_command, tmp_path):
    study = copy_predicted_study()
    (tmp_path / "existing").mkdir()

    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))  # hazards.json is larger

    for name in ("new", "existing"):
        arguments = ["analytics", "model", "export", "risk-logistic", tmp_path / name]
        process = run_command(*arguments, cwd=study.root, exit_status=2, preexec_fn=limit_file_size)
        assert "disk is full" in process.stderr
    assert list(tmp_path.rglob("*")) == [tmp_path / "existing"]
    original_umask = os.umask(0o002)
    try:
        study.export_model("risk-logistic", tmp_path / "new")
    finally:
        os.umask(original_umask)
    assert {path.stat().st_mode & 0o777 for path in (tmp_path / "new").iterdir()} == {0o664}
