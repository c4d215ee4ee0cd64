"""The rendered report of a study that was retrained in each subject, against SQL on the runs that it cites."""

import json
import re
from types import SimpleNamespace

import pytest

from analytics import Study
from analytics.report.factors import format_feature
from analytics.simulate.images import simulate_images
from tests.analytics.report.html_page import (
    assert_numbers_match,
    find_block,
    find_subsection,
    get_described_run_ids,
    get_headline,
    get_run_ids,
    get_text,
    parse_html,
    read_table,
)

DEMO_DATASET = "simulated-scans"


def load_external_images(study, directory):
    """Load 60 images without patient ids or spacing. Their labels differ from the model's in letter case."""
    manifest_path = simulate_images(directory, patients=30, seed=1)
    rows = [line.split(",") for line in manifest_path.read_text().splitlines()[1:]]
    lines = [f"{row[0]},{row[2].upper()}" for row in rows]
    manifest_path.write_text("\n".join(["path,label", *lines]))
    study.load_images(manifest_path, "other-scans")
    study.build()


def retrain_study(study):
    """Add runs in each subject, and write the report. Return the ids of the old runs by model, and of the new ones."""
    old_ids = dict(study.sql("select model, run_id from runs").rows())
    load_external_images(study, study.root / "other-scans")
    series = {"measure": "Incidence", "metric": "Rate", "age": "70-74"}
    with pytest.MonkeyPatch.context() as monkeypatch:
        for constant in ("SEARCH_EPOCH_COUNT", "MAX_GENERATIONS", "EARLY_STOPPING_ROUNDS"):
            monkeypatch.setattr(f"models.burden.psoa_lstm.{constant}", 1)
        summaries = {"paper": study.train_forecast(**series, horizon=1, recipe="paper")}
    summaries |= {
        "validation": study.train_forecast(**series, through=2005, horizon=3),
        "select": study.select(keep="V15"),
        "risk-logistic": study.train_risk("risk-logistic"),
        "predict-images": study.predict_images("other-scans", explain=1),
        "image-vit": study.train_image_vit(DEMO_DATASET, epochs=2, backbone="scratch", explain=1),
    }
    study.report(small_counts=True)
    return {"old": old_ids, "new": {name: summary.run_id for name, summary in summaries.items()}}


@pytest.fixture(scope="module")
def retrained(copy_demo_study, copy_cached_directory):
    """The retrained demo `study`, its parsed report `page`, and the run ids `old` and `new`."""

    def create_study(directory):
        copy_demo_study().root.rename(directory)
        (directory / "run_ids.json").write_text(json.dumps(retrain_study(Study(directory))))

    study = Study(copy_cached_directory("retrained", create_study))
    run_ids = json.loads((study.root / "run_ids.json").read_text())
    return SimpleNamespace(study=study, page=parse_html((study.root / "report.html").read_text()), **run_ids)


def query_row(retrained, columns, table, run_id, condition="true"):
    return retrained.study.sql(f"select {columns} from {table} where run_id = '{run_id}' and {condition}").row(0)


def query_metric(retrained, run_id, split, metric):
    condition = f"split = '{split}' and metric = '{metric}'"
    return query_row(retrained, "value, lower, upper", "results.metrics", run_id, condition)


def test_subsections_are_marked_as_their_runs_and_describe_only_their_lineage(retrained):
    runs = {run["run_id"]: run for run in retrained.study.sql("from runs").to_dicts()}

    def list_lineage(run_id):
        return {run_id}.union(*map(list_lineage, runs[run_id]["parent_run_ids"]))

    stale_flags = set()
    for subsection in retrained.page.iter("article"):
        run_ids = get_run_ids(subsection)
        is_stale = not all(runs[run_id]["is_current"] for run_id in run_ids)
        assert get_text(subsection.find("h3")).endswith("Out of date") == is_stale
        assert all(("Out of date" in get_text(figure)) == is_stale for figure in subsection.iter("svg"))
        assert get_described_run_ids(subsection) == set().union(*map(list_lineage, run_ids))
        stale_flags.add(is_stale)
    assert stale_flags == {True, False}


def test_odds_ratios_match_cited_selection(retrained):
    subsection = find_subsection(retrained.page, "Factors")
    assert get_run_ids(subsection) == [retrained.new["select"]]
    rows = {row["Factor"]: row["Odds ratio"] for row in read_table(subsection, "Selected factors")}
    expected_rows = retrained.study.sql(
        "select feature, title, odds_ratio, lower, upper from results.factors "
        f"where selected and run_id = '{retrained.new['select']}'"
    )
    assert len(rows) == expected_rows.height > 1 and "icd9:V15" in expected_rows["feature"]
    for feature, title, *expected_values in expected_rows.rows():
        assert_numbers_match(rows[format_feature(feature, title)], expected_values)


@pytest.mark.parametrize("model", ["risk-logistic", "risk-xgboost", "risk-dnn"])
def test_risk_metrics_match_cited_run(retrained, model):
    run_id = (retrained.old | retrained.new)[model]
    subsection = find_subsection(retrained.page, "Telling cases from controls", run_id)
    cells = {row["Measure"]: row[model] for row in read_table(subsection, "Performance on the test split")}
    for title in ("AUROC", "AUPRC", "Sensitivity", "Specificity"):
        assert_numbers_match(cells[title], query_metric(retrained, run_id, "test", title.lower()))
    expected_count = query_row(retrained, "count(*)", "results.risk_scores", run_id, "is_case and split = 'test'")
    assert_numbers_match(cells["Cases"], expected_count)


def test_calibration_matches_cited_run(retrained):
    run_id = retrained.old["absolute-risk"]
    subsection = find_subsection(retrained.page, "Absolute 5-year risk", run_id)
    rows = read_table(subsection, "Calibration by tenth of risk")
    assert len(rows) == 10
    for row in rows:
        columns = "persons, outcomes, 100 * expected"
        expected_values = query_row(retrained, columns, "results.risk_calibration", run_id, f"tenth = {row['Tenths']}")
        assert_numbers_match(f"{row['People']} {row['Outcomes']} {row['Expected, %']}", expected_values)
    ratio = read_table(subsection, "Validation of absolute risks")[0]["Value"]
    condition = "metric = 'observed_over_expected'"
    assert_numbers_match(
        ratio, query_row(retrained, "value, lower, upper", "results.risk_validation", run_id, condition)
    )


def test_old_calibration_stands_with_old_model_and_selection(retrained):
    subsection = find_subsection(retrained.page, "Absolute 5-year risk")
    expected_ids = {retrained.old[model] for model in ("absolute-risk", "risk-dnn", "select")}
    assert get_described_run_ids(subsection) == expected_ids
    assert get_text(subsection.find("h3")).endswith("Out of date")
    assert "kept whatever they showed" not in get_text(subsection)
    new_subsection = find_subsection(retrained.page, "Telling cases", retrained.new["risk-logistic"])
    assert get_run_ids(new_subsection) == [retrained.new["risk-logistic"]]  # not beside the models of other factors
    assert re.search(r"kept whatever they showed: \S*V15", get_text(new_subsection))
    assert "AUROC of risk-logistic" in get_text(get_headline(retrained.page, "risk"))


@pytest.mark.parametrize(
    ("name", "heading"),
    [("validation", "Validation by ensemble, 3 years from 2005"), ("paper", "Forecast by psoa-lstm, 1 year from 2021")],
)
def test_each_forecast_variant_matches_cited_run(retrained, name, heading):
    run_id = retrained.new[name]
    subsection = find_subsection(retrained.page, heading, run_id)
    for row in read_table(subsection, "Forecast by year"):
        condition = f"sex = 'Female' and year = {row['Year']}"
        expected_values = query_row(retrained, "value, lower, upper", "results.forecasts", run_id, condition)
        assert_numbers_match(row["Female"], expected_values)
    for row in read_table(subsection, "Backtest scores"):
        condition = f"model = '{row['Method']}' and split = '{row['Split']}'"
        assert_numbers_match(row["MAPE, %"], query_row(retrained, "mape", "results.forecast_scores", run_id, condition))


def test_later_validation_and_single_age_forecast_do_not_displace_headline(retrained):
    run_id = retrained.old["forecast"]
    condition = "sex = 'Both' and standard = 'GBD 2021' and year = 2050"
    expected_values = query_row(retrained, "value, lower, upper", "forecast_totals", run_id, condition)
    headline = get_headline(retrained.page, "burden")
    assert_numbers_match(get_text(headline.find("span")), expected_values)
    assert "GBD 2021 standard: the forecast for both sexes in Simuland in 2050" in get_text(headline)
    subsection = find_subsection(retrained.page, "Forecast by ensemble, 29 years from 2021", run_id)
    assert_numbers_match(read_table(subsection, "Forecast by year")[-1]["Both"], expected_values)


def test_paper_forecast_says_that_swarm_saw_backtest_years(retrained):
    paper_subsection = find_subsection(retrained.page, "psoa-lstm")
    assert "its backtests flatter it" in get_text(find_block(paper_subsection, "Errors beside the baselines"))
    assert find_block(paper_subsection, "Attention weights") is not None
    assert "flatter" not in get_text(find_subsection(retrained.page, "Forecast by ensemble"))


def test_external_metrics_stand_with_model_that_made_them(retrained):
    run_id = retrained.new["predict-images"]
    subsection = find_subsection(retrained.page, "Predicted: other-scans", run_id)
    assert get_described_run_ids(subsection) == {run_id, retrained.old["image-vit"]}
    assert get_text(subsection.find("h3")).endswith("Out of date")
    assert "for 1 epoch," in get_text(subsection)
    assert "A newer run has replaced this one" in get_text(subsection)
    (row,) = read_table(subsection, "Performance")
    for title in ("AUROC", "Accuracy"):
        assert_numbers_match(row[title], query_metric(retrained, run_id, "external", title.lower()))


def test_image_headline_and_metrics_match_new_model(retrained):
    run_id = retrained.new["image-vit"]
    subsection = find_subsection(retrained.page, "The model of", run_id)
    expected_auroc = query_metric(retrained, run_id, "test", "auroc")
    assert_numbers_match(read_table(subsection, "Performance")[0]["AUROC"], expected_auroc)
    assert_numbers_match(get_text(get_headline(retrained.page, "imaging").find("span")), expected_auroc)
    assert find_block(subsection, "Ablation") is None  # only the old model ran it
    comparison = read_table(find_subsection(retrained.page, "Comparison", run_id), "Image models compared")
    assert [row["Marks"] for row in comparison] == ["Simulated data", "Simulated data, Out of date"]


def test_warnings_stand_beside_their_result(retrained):
    run_id = retrained.new["predict-images"]
    (expected_warnings,) = query_row(retrained, "warnings", "runs", run_id)
    assert all(text in " ".join(expected_warnings) for text in ("No patient id", "pixel spacing of 60 images"))
    subsection = find_subsection(retrained.page, "Predicted: other-scans")
    warnings = [get_text(paragraph).partition(": ")[2] for paragraph in subsection.findall("p[@class='warning']")]
    assert warnings == expected_warnings
    assert not find_subsection(retrained.page, "The model of").findall("p[@class='warning']")
