"""The methods section for stored run metadata, whose keys depend on the version that recorded the run."""

from dataclasses import replace
from datetime import datetime

import pytest

from analytics import Study
from analytics.report.context import select_reported_runs
from analytics.report.methods import build_settings_table
from analytics.report.rendering import render_html
from analytics.run_history import RunRecord

RUN_NUMBERS = {"run": 1}


def create_run(model, **metadata):
    return RunRecord(
        run_id="run",
        model=model,
        scope="",
        tables=[],
        seed=1,
        started_at=datetime(2020, 1, 1),
        simulated=True,
        metadata=metadata,
        versions={},
        cohort=None,
        parent_run_ids=[],
        warnings=[],
        is_current=True,
    )


@pytest.fixture(scope="module")
def empty_page(tmp_path_factory, read_study_page):
    return read_study_page(Study.init(tmp_path_factory.mktemp("methods") / "study"))


@pytest.mark.parametrize(
    "filters",
    [
        pytest.param({"metric": ["Rate"], "location": ["Peru", "Chad"]}, id="filtered_columns"),
        pytest.param({"round": [], "metric": ["Rate"], "location": ["Peru", "Chad"], "age": []}, id="all_columns"),
    ],
)
def test_methods_omit_empty_filters_and_null_options(empty_page, filters):
    run = create_run("forecast", filters=filters, min_age=None, through=None, horizon=5, recipe="default")
    html = render_html(replace(empty_page, methods=replace(empty_page.methods, runs=[run], run_numbers=RUN_NUMBERS)))
    expected = "The loaded series with the metric Rate and the location Peru or Chad were forecast 5 years ahead by"
    assert expected in " ".join(html.split())
    expected_settings = "filters.metric = Rate; filters.location = Peru, Chad; horizon = 5; recipe = default"
    assert build_settings_table([run], RUN_NUMBERS).rows == [["Options", "1 (forecast)", expected_settings]]


def test_settings_table_omits_local_directories():
    runs = [
        create_run("image-vit", backbone="/home/user/weights/vit", pipeline={"backbone": r"C:\Users\user\vit"}),
        create_run("predict-images", dataset="scans", overlays="/home/user/patient-17"),
    ]
    settings = [row[-1] for row in build_settings_table(runs, RUN_NUMBERS).rows]
    assert settings == ["backbone = vit; pipeline.backbone = vit", "dataset = scans"]


def test_older_run_is_reported_only_as_current_alternative():
    runs = [
        replace(create_run("risk-dnn", recipe="paper"), run_id="newest", is_current=False),
        replace(create_run("risk-dnn", recipe="paper"), run_id="repeated"),
        replace(create_run("risk-dnn", recipe="paper"), run_id="other cohort", cohort="long_lag"),
        replace(create_run("risk-dnn", recipe="default"), run_id="other recipe"),
        replace(create_run("absolute-risk", years=5), run_id="five years"),
        replace(create_run("absolute-risk", years=3), run_id="three years"),
        replace(create_run("absolute-risk", years=1), run_id="stale horizon", is_current=False),
    ]
    expected_ids = ["newest", "other cohort", "other recipe", "five years", "three years"]
    assert [run.run_id for run in select_reported_runs(runs)] == expected_ids
