import shlex

import pytest

from analytics import Study, UserError

VIEWS = ("factors", "risk_scores", "absolute_risks", "forecasts", "image_predictions", "metrics")


def test_demo_fills_every_view_from_simulated_runs(demo_study):
    assert all(demo_study.sql(f"from {view} limit 1").height for view in VIEWS)
    assert demo_study.sql("select distinct simulated from results.runs").item() is True
    assert demo_study.sql("select count(distinct model) from risk_scores").item() == 3


def test_printed_queries_return_rows(demo_study):
    lines = (demo_study.root / "stdout.txt").read_text().splitlines()
    queries = [shlex.split(line)[2] for line in lines if line.startswith("  analytics sql")]
    assert len(queries) >= 3
    assert all(demo_study.sql(query).height for query in queries)


def test_repeated_demo_runs_only_missing_steps(copy_demo_study):
    study = copy_demo_study()
    study.sql("delete from results.joinpoints; delete from results.runs where model = 'joinpoint'", write=True)
    (study.root / "report.html").unlink()
    initial_run_count = study.sql("from results.runs").height
    Study.demo(study.root)
    assert study.sql("from results.runs").height == initial_run_count + 1
    assert "Joinpoints" in (study.root / "report.html").read_text()


def test_demo_rejects_user_study_without_modifying_it(tmp_path):
    study = Study.init(tmp_path / "user_study")
    expected_mtimes = {path: path.stat().st_mtime_ns for path in study.root.rglob("*")}
    with pytest.raises(UserError, match="not a demo's"):
        Study.demo(study.root)
    assert {path: path.stat().st_mtime_ns for path in study.root.rglob("*")} == expected_mtimes


def test_demo_rejects_demo_study_with_real_data(copy_demo_study):
    study = copy_demo_study()
    study.sql("update raw.files set simulated = false where source = 'gbd'", write=True)
    with pytest.raises(UserError, match="Your own data"):
        Study.demo(study.root)
