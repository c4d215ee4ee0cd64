"""A study of any released format opens with all its data and saved models."""

import json
from pathlib import Path

import numpy as np
import pytest

from analytics import Study, UserError
from tests.stored_studies.create_fixture import hash_tables

ARCHIVE_NAMES = sorted(path.stem for path in Path(__file__).parent.glob("format-*.zip"))
RISK_MODELS = ("risk-dnn", "risk-xgboost", "risk-logistic")
MEMBERS_QUERY = (
    "select set_id, person_id, is_case, index_date, sex, birth_year, observed_years, split from marts.cohort"
)
HISTORY_QUERY = "select set_id, person_id, icd9, years_before from marts.cohort_history"
# The queries in the manual of format 1.
DOCUMENTED_QUERIES = [
    "select * from risk_scores order by score desc limit 10",
    "select * from risk_scores where split = 'test'",
    "select * from marts.cohort_attrition order by step",
    "select * from factors",
    "select icd9, title, odds_ratio, lower, upper from factors where selected",
    "select model, value, lower, upper from metrics where split = 'test' and metric = 'auroc'",
    "select * from risk_drivers order by added_risk desc limit 10",
    "select tenth, expected, observed from risk_calibration order by tenth",
    "select sex, age, year, value, lower, upper from forecasts where metric = 'Rate'",
    "select path, label, predicted, probabilities['malignant'] from image_predictions where split = 'test'",
]


@pytest.fixture(params=ARCHIVE_NAMES)
def stored_root(request, extract_study):
    return extract_study(request.param)


@pytest.fixture
def rebuilt_study(stored_root, copy_cached_directory, run_command):
    """The first command that the study meets is plain `dbt build`."""

    def build_copy(directory):
        stored_root.copy(directory)
        run_command("dbt", "build", cwd=directory)

    return Study(copy_cached_directory(f"{stored_root.name}-rebuilt", build_copy))


@pytest.fixture
def restored_study(stored_root, copy_cached_directory, set_vars):
    """The study rebuilt under the two rules of format 1 that the defaults have changed for its data.

    A lone outpatient claim of the outcome ended eligibility, and its `lag_days` of 60 served as `workup_days`.
    """

    def build_copy(directory):
        study = Study(stored_root.copy(directory))
        set_vars(study, require_confirmation=False, workup_days=60)
        study.build()

    return Study(copy_cached_directory(f"{stored_root.name}-restored", build_copy))


def test_stored_study_answers_documented_queries_before_and_after_build(stored_root, rebuilt_study):
    stored_study = Study(stored_root)
    for query in DOCUMENTED_QUERIES:
        before, after = (study.sql(query).rows() for study in (stored_study, rebuilt_study))
        assert before and len(before) == len(after), query


def test_build_preserves_raw_rows_and_results(stored_root, rebuilt_study):
    contents = json.loads((stored_root / "contents.json").read_text())
    assert hash_tables(rebuilt_study, contents["columns"]) == contents["rows"]
    for view in ("factors", "lasso_path", "risk_drivers"):
        assert rebuilt_study.sql(f"select distinct cohort, feature = 'icd9:' || icd9 from {view}").rows() == [
            ("main", True)
        ]


def test_only_fixed_defaults_change_cohort_and_outdate_its_runs(stored_root, rebuilt_study, restored_study):
    stored_study = Study(stored_root)
    for query in (MEMBERS_QUERY, HISTORY_QUERY):
        assert set(restored_study.sql(query).rows()) == set(stored_study.sql(query).rows())
    changed_members = set(rebuilt_study.sql(MEMBERS_QUERY).rows()) ^ set(stored_study.sql(MEMBERS_QUERY).rows())
    # People with a rule-out claim now remain eligible, so one case draws other controls.
    assert {(set_id, is_case) for set_id, _, is_case, *_ in changed_members} == {("SIM00005830", False)}
    stale_query = "select model from runs where not is_current"
    assert stored_study.sql(stale_query).is_empty()
    assert set(rebuilt_study.sql(stale_query)["model"]) == {"select", *RISK_MODELS, "absolute-risk"}


def test_stored_risk_models_reproduce_their_scores(restored_study, tmp_path):
    query = "select score from risk_scores where model = '{}' order by set_id, person_id"
    for model in RISK_MODELS:
        restored_study.export_model(model, tmp_path / model)
        run_id = restored_study.sql(f"select run_id from runs where model = '{model}'").item()
        for directory in (restored_study.directory.saved_models_directory / run_id, tmp_path / model):
            restored_study.import_model(directory, "imported")
            expected, actual = (restored_study.sql(query.format(name))["score"] for name in (model, "imported"))
            assert actual.to_list() == pytest.approx(expected.to_list(), abs=1e-6) and expected.n_unique() > 1
    assert not (tmp_path / model / "hazards.json").exists()
    summary = restored_study.predict_risk("2005-01-01", 5, model="imported")
    assert "recalibrated to this study's rates" in str(summary)
    query = "select distinct model, is_recalibrated from risk_validation"
    assert restored_study.sql(query).rows() == [("imported-recalibrated", True)]
    mean_risks = restored_study.sql("select model, avg(risk) from results.absolute_risks group by all order by all")
    assert mean_risks["model"].to_list() == ["imported-recalibrated", "risk-logistic"]
    assert mean_risks[0, 1] == pytest.approx(mean_risks[1, 1], rel=0.01)


def test_stored_model_predicts_with_warning_after_fixed_defaults_change_its_cohort(rebuilt_study):
    query = "select person_id, risk from absolute_risks"
    expected = rebuilt_study.sql(query)
    summary = rebuilt_study.predict_risk("2005-01-01", 5)
    risks = expected.join(rebuilt_study.sql(query), on="person_id")
    assert risks.height == expected.height
    # The baseline rates are refitted, to people who now include those with a rule-out claim.
    assert risks["risk_right"].to_list() == pytest.approx(risks["risk"].to_list(), rel=0.05)
    is_current, warnings = rebuilt_study.sql(
        f"select is_current, warnings from runs where run_id = '{summary.run_id}'"
    ).row(0)
    assert not is_current and "risk-logistic is out of date" in warnings[0] and warnings[0] in summary.notes


def test_current_stored_runs_reproduce_absolute_risks_and_serve_training(restored_study):
    with pytest.raises(UserError, match="files or settings have changed"):
        restored_study.predict_risk("2005-01-01", 5)
    # The added settings outdate the stored runs, although their cohort is the same. This makes them current again.
    restored_study.sql(
        "update results.runs set inputs = (select entries from meta.inputs where source = 'claims') "
        "where cohort = 'main'",
        write=True,
    )
    query = "select risk from absolute_risks order by person_id"
    expected = restored_study.sql(query)["risk"].to_list()
    run_id = restored_study.predict_risk("2005-01-01", 5).run_id
    assert restored_study.sql("select distinct run_id from absolute_risks").item() == run_id
    assert restored_study.sql(query)["risk"].to_list() == pytest.approx(expected, rel=1e-4)
    assert restored_study.sql("select bool_and(is_recalibrated) from risk_validation").item()

    query = "select score from risk_scores where model = 'risk-logistic' order by set_id, person_id"
    expected = restored_study.sql(query)["score"].to_list()
    restored_study.train_risk("risk-logistic")
    assert restored_study.sql("from runs where model = 'select'").height == 1
    # The new model sees every feature, where the stored one saw the selected factors.
    assert np.corrcoef(restored_study.sql(query)["score"], expected)[0, 1] > 0.5


def test_stored_image_model_reproduces_its_probabilities(rebuilt_study):
    query = "select probabilities['malignant'] as probability from image_predictions order by path"
    expected = rebuilt_study.sql(query)["probability"].to_list()
    run_id = rebuilt_study.predict_images("simulated", explain=0).run_id
    assert rebuilt_study.sql("select distinct run_id from image_predictions").item() == run_id
    assert rebuilt_study.sql(query)["probability"].to_list() == pytest.approx(expected, abs=1e-3)


def test_report_cites_stored_runs(rebuilt_study):
    rebuilt_study.report()
    page = (rebuilt_study.root / "report.html").read_text(encoding="utf-8")
    assert all(run_id in page for run_id in rebuilt_study.sql("select run_id from runs")["run_id"])
