import json
from functools import partial

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from analytics import Study
from models.risk import paper_network
from tests.claims_generator import generate_claims


def read_test_auroc(study, model):
    return study.sql(
        f"select value from metrics where model = '{model}' and split = 'test' and metric = 'auroc'"
    ).item()


def test_planted_codes_are_selected_and_every_model_approaches_true_auroc(copy_trained_study):
    study = copy_trained_study()
    hazard_ratios = json.loads((study.root / "claims" / "truth.json").read_text())["hazard_ratios"]
    factors = study.sql("from factors where selected")
    assert hazard_ratios.keys() <= set(factors["icd9"]) and factors.height <= len(hazard_ratios) + 2
    rows = [row for row in factors.to_dicts() if row["icd9"] in hazard_ratios]
    assert sum(row["adjusted_lower"] < hazard_ratios[row["icd9"]] < row["adjusted_upper"] for row in rows) >= 6

    test_rows = study.sql(
        "select is_case, list(icd9) as codes from marts.cohort left join marts.cohort_history using (set_id, person_id)"
        " where split = 'test' group by set_id, person_id, is_case"
    )
    true_auroc = roc_auc_score(
        test_rows["is_case"],
        [sum(np.log(hazard_ratios.get(code, 1)) for code in codes) for codes in test_rows["codes"]],
    )
    study.train_risk("risk-xgboost")
    study.train_risk("risk-logistic")
    for model in ("risk-dnn", "risk-xgboost", "risk-logistic"):
        scores = study.sql(f"from risk_scores where model = '{model}'")
        assert scores.height == study.sql("select count(*) from marts.cohort").item()
        test_scores = scores.filter(split="test")
        assert read_test_auroc(study, model) == pytest.approx(
            roc_auc_score(test_scores["is_case"], test_scores["score"])
        )
        assert read_test_auroc(study, model) == pytest.approx(true_auroc, abs=0.015)
        assert test_scores["score"].mean() == pytest.approx(0.2, abs=0.015)
    assert factors["stability"].median() > 0.9
    assert study.sql("select count(*), bool_and(simulated) from runs where model = 'select'").row(0) == (1, True)
    assert {path.suffix for path in study.directory.saved_models_directory.rglob("*.*")} == {".json", ".safetensors"}


def test_changing_test_split_does_not_change_selection_or_fit(copy_trained_study):
    study = copy_trained_study()
    scores_query = "select set_id, person_id, score from risk_scores where split <> 'test' order by all"
    factors_query = "select feature, chi2_p, lasso_coefficient, selected, stability from factors order by feature"
    threshold_query = "select settings ->> 'threshold' from runs where model = 'risk-dnn' order by run_id desc limit 1"
    expected = [study.sql(query).rows() for query in (scores_query, factors_query, threshold_query)]
    with study.directory.connect(write=True) as connection:
        connection.execute(
            "update marts.features set feature = 'Z' || feature "
            "where set_id in (select set_id from marts.cohort where split = 'test');"
            "update marts.cohort set observed_years = 0, birth_year = 1900 where split = 'test'"
        )
    study.select()
    study.train_risk()
    assert [study.sql(query).rows() for query in (scores_query, factors_query, threshold_query)] == expected
    assert read_test_auroc(study, "risk-dnn") == pytest.approx(0.5)


def test_work_up_codes_without_effects_give_chance_auroc_in_test_split_and_folds(study, set_vars, tmp_path):
    Study.simulate(tmp_path, persons=30_000, seed=2, world="none", incidence_ratio=2)
    set_vars(study, test_fraction=0.5)
    study.load_claims(tmp_path)
    study.build()
    summary = study.train_risk(folds=2)
    selected_count = study.sql("select count(*) from factors where selected").item()
    assert selected_count <= 2
    assert ("no factor" in summary.headline) == (selected_count == 0)
    assert read_test_auroc(study, "risk-dnn") == pytest.approx(0.5, abs=0.05)
    assert study.sql("select count(score) from risk_scores").item() == study.sql("from marts.cohort").height
    study.train_risk("risk-logistic", recipe="paper", folds=2)
    aurocs = study.sql("select value from cross_validated_metrics where metric = 'auroc'")["value"]
    assert aurocs.to_list() == pytest.approx([0.5, 0.5], abs=0.05)
    study.train_risk("risk-xgboost")
    assert study.sql("from model_differences where split = 'test'").height


def test_paper_recipe_keeps_forced_code_resumes_and_compares_depths(study, tmp_path, monkeypatch):
    monkeypatch.setattr(paper_network, "MlpHyperparameters", partial(paper_network.MlpHyperparameters, width=8))
    study.load_claims(generate_claims(1).write(tmp_path))
    study.build()
    study.select(recipe="paper", keep=["011"])
    assert study.sql("select bool_and(feature = 'icd9:' || icd9 and icd9 not like '%.%') from factors").item()
    monkeypatch.setattr(paper_network, "CHECKPOINT_INTERVAL_SECONDS", 0)
    started_epochs = []
    run_epoch = paper_network.MlpTrainer.run_epoch

    def interrupt_third_epoch(trainer):
        started_epochs.append(len(trainer.loss_history))
        if started_epochs == [0, 1, 2]:
            raise KeyboardInterrupt
        run_epoch(trainer)

    monkeypatch.setattr(paper_network.MlpTrainer, "run_epoch", interrupt_third_epoch)
    with pytest.raises(KeyboardInterrupt):
        study.train_risk(recipe="paper", epochs=3)
    assert study.sql("from risk_scores").is_empty() and not study.directory.saved_models_directory.exists()
    study.train_risk(recipe="paper", epochs=1)  # a shorter run must preserve the longer run's checkpoint
    assert "011" in study.train_risk(recipe="paper", epochs=3, depths=True).headline
    assert started_epochs[:5] == [0, 1, 2, 0, 2]
    assert study.sql("select layers from depth_metrics where metric = 'auroc'")["layers"].to_list() == [*range(1, 10)]
    assert not list(study.directory.work_directory.rglob("*.safetensors"))
    for model in ("risk-logistic", "risk-dnn"):  # the default recipe, with few people and few features
        assert study.train_risk(model).table["value"].is_not_null().any()
    study.train_risk("risk-xgboost", recipe="paper")
    (trees_path,) = study.directory.saved_models_directory.rglob("trees.json")
    assert len(json.loads(trees_path.read_text())["learner"]["gradient_booster"]["model"]["trees"]) == 3000
