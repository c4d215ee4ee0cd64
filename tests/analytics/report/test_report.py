import csv
import errno
import io
import os
import re
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import pytest

from analytics import Study, UserError
from analytics.report import plotting
from analytics.report.blocks import Figure, Note, Number, Table
from analytics.report.rendering import render_csv, render_html

EXPECTED_FIGURE_TITLES = (
    "From the data to the cohort",
    "The LASSO path",
    "Odds ratios",
    "ROC curves",
    "Calibration",
    "Net benefit",
    "Observed and forecast",
    "Errors beside the baselines",
    "By age and sex",
    "Joinpoints",
    "Age, period and cohort effects",
    "Why the count changed",
    "Confusion matrix",
    "Loss curves",
    "Ablation",
    "Grad-CAM",
)


def get_blocks(page, block_type):
    return [block for section in page.sections for block in section.blocks if isinstance(block, block_type)]


def find_block(page, title_prefix):
    return next((block for block in get_blocks(page, Figure | Table) if block.title.startswith(title_prefix)), None)


def render_without_sections(page):
    return " ".join(render_html(replace(page, sections=[])).split())


def test_demo_report_has_every_figure_labelled_as_simulated(demo_study, read_study_page):
    page = read_study_page(demo_study)
    assert [title for title in EXPECTED_FIGURE_TITLES if not find_block(page, title)] == []
    assert {block.status_labels for block in get_blocks(page, Figure | Table)} == {("Simulated data",)}
    assert "Simulated data" in plotting.render_svg(find_block(page, "Loss curves"))


def test_reported_numbers_match_database(demo_study, read_study_page):
    page = read_study_page(demo_study, limit=0)
    performance = find_block(page, "Performance on the test split")
    actual_aurocs = dict(zip(performance.columns[1:], [cell.value for cell in performance.rows[1][1:]], strict=True))
    expected_aurocs = demo_study.sql(
        "select model, value from metrics where split = 'test' and metric = 'auroc' and model ^@ 'risk'"
    )
    assert actual_aurocs == dict(expected_aurocs.rows())
    expected_sizes = demo_study.sql("select count(*) filter (is_case), count(*) filter (not is_case) from marts.cohort")
    assert tuple(find_block(page, "Cases beside controls").rows[0][1:4:2]) == expected_sizes.row(0)
    expected_cells = demo_study.sql("select images from image_confusion where split = 'test' order by label, predicted")
    ranges = find_block(page, "Confusion").draw_content.keywords["ranges"]
    assert ranges.maximum.ravel().tolist() == expected_cells["images"].to_list()
    expected_forecast = demo_study.sql(
        "select value from forecasts where (metric, age, sex, year) = ('Rate', '40-44', 'Female', 2050)"
    )
    assert find_block(page, "Forecast for 2050").rows[0][1].value == expected_forecast.item()


def test_page_contains_no_person_id_path_or_index_date(demo_study):
    html = (demo_study.root / "report.html").read_text()
    text = re.sub(r'base64,[^"]*|<path [^>]*>', "", html)
    identifiers = demo_study.sql(
        "select person_id from marts.cohort union select patient_id from marts.images "
        "union select path from marts.images"
    )
    assert not set(identifiers.to_series()) & set(re.findall(r"[\w/.-]+\w", text))
    dates = set(re.findall(r"\d{4}-\d\d-\d\d", text)) - {"2010-01-01"}  # the demo's --as-of
    assert not dates & set(demo_study.sql("select index_date::varchar from marts.cohort").to_series())
    assert str(demo_study.root.parent.parent) not in html


def test_patient_images_require_option(copy_demo_study, read_study_page):
    study = copy_demo_study()
    # `results.runs.simulated` stays true, so the report must use the files' flag.
    study.sql("update raw.files set simulated = false where source = 'images'", write=True)
    default_page = read_study_page(study)
    assert not find_block(default_page, "Grad-CAM")
    assert "Patients' images" in get_blocks(default_page, Note)[-1].text
    page_with_images = read_study_page(study, patient_images=True)
    assert find_block(page_with_images, "Grad-CAM")
    assert "Not for passing around" in render_without_sections(page_with_images)


def test_changed_setting_marks_results_stale_and_methods_use_stored_value(copy_demo_study, read_study_page):
    study = copy_demo_study()
    project_path = study.root / "dbt_project.yml"
    project_path.write_text(project_path.read_text().replace("lag_days: 90", "lag_days: 123"))
    page = read_study_page(study)
    assert [section.name for section in page.sections if "Out of date" in section.status_labels] == ["risk"]
    assert not find_block(page, "From the data")
    assert "marts are out of date" in get_blocks(page, Note)[0].text
    html = render_without_sections(page)
    assert "leaving out the last 90 days" in html
    assert "123 days" not in html


def test_results_are_reported_without_marts(copy_demo_study, read_study_page):
    study = copy_demo_study()
    study.sql("drop schema marts cascade; drop schema intermediate cascade; delete from meta.builds", write=True)
    page = read_study_page(study)
    assert len(page.sections) == 3
    assert len(get_blocks(page, Note)) == 4  # for the cohort, the decomposition, the forecast and the trend
    for title in ("Observed and forecast", "Joinpoints"):
        assert "</svg>" in plotting.render_svg(find_block(page, title))


def test_cohort_and_decomposition_are_reported_without_runs(copy_demo_study, read_study_page):
    study = copy_demo_study()
    tables = study.sql("select table_name from duckdb_tables() where schema_name = 'results'").to_series()
    study.sql("; ".join(f"delete from results.{table}" for table in tables), write=True)
    page = read_study_page(study)
    titles = [figure.title for figure in get_blocks(page, Figure)]
    burden_titles = ["Count and rate by year", "By age and sex, 2021", "Why the count changed"]
    assert titles == ["From the data to the cohort", "Cases by quarter", *burden_titles]
    html = render_without_sections(page)
    assert "Das Gupta" in html
    assert "Risk models" not in html


def test_cohort_of_seven_cases_is_suppressed(copy_demo_study, read_study_page):
    study = copy_demo_study()
    condition = "set_id not in (select set_id from marts.cohort where is_case and split = 'test' order by 1 limit 7)"
    for table in ("results.risk_scores", "marts.cohort"):
        study.sql(f"delete from {table} where {condition}", write=True)
    study.sql("delete from results.associations", write=True)  # estimated from the whole cohort
    page = read_study_page(study)
    titles = ("From the data", "Cases beside", "ROC curves", "Performance on the")
    assert [title for title in titles if find_block(page, title)] == []
    assert page.sections[0].key_result is None
    assert find_block(read_study_page(study, limit=0), "ROC curves")


def test_all_locations_are_listed_and_only_selected_ones_are_charted(copy_demo_study, read_study_page):
    study = copy_demo_study()
    for table in ("results.forecasts", "results.forecast_scores"):
        query = f"select rows.* replace ('Location ' || n as location, panel || n as panel) from {table} as rows"
        study.sql(f"insert into {table} {query}, range(195) as locations(n)", write=True)
    page = read_study_page(study)
    assert len(find_block(page, "Forecasts of 392 panels").rows) == 392
    assert len({subsection.group for subsection in page.sections[1].subsections if ":" in subsection.group}) == 3
    topic_subsections = read_study_page(study, location="location 7").sections[1].subsections[1:]
    assert [subsection.heading.split(":")[0] for subsection in topic_subsections] == ["Location 7"]
    with pytest.raises(UserError, match=r"'Simland'.*such as 'Simuland'"):
        read_study_page(study, location="Simland")


@pytest.mark.parametrize("lstm_weight", [0, 0.15])
def test_attention_is_drawn_only_if_lstm_has_weight(copy_demo_study, read_study_page, lstm_weight):
    study = copy_demo_study()
    study.sql(f"update results.forecast_members set weight = {lstm_weight} where member = 'attention_lstm'", write=True)
    assert (find_block(read_study_page(study), "Attention weights") is not None) == (lstm_weight > 0)


def test_report_stops_while_finished_run_cannot_be_stored(copy_demo_study, run_command):
    study = copy_demo_study()
    expected_report = (study.root / "report.html").read_bytes()
    environment = os.environ | {"EPIMART_WAIT_SECONDS": "0"}
    with study.directory.connect():
        process = run_command(
            "analytics", "joinpoint", "--age", "70-74", cwd=study.root, exit_status=2, env=environment
        )
        assert "The finished run is kept" in process.stderr
        process = run_command("analytics", "report", cwd=study.root, exit_status=2, env=environment)
    assert "waiting to be stored" in process.stderr
    assert (study.root / "report.html").read_bytes() == expected_report


def test_empty_study_reports_no_results(tmp_path, run_command):
    study = Study.init(tmp_path / "empty")
    process = run_command("analytics", "report", "--output", "out/page.html", "--study", study.root, cwd=tmp_path)
    assert "no results yet" in process.stdout
    assert "no results yet" in (tmp_path / "out/page.html").read_text()


@pytest.mark.parametrize("output", ["warehouse.duckdb", "dbt_project.yml", "saved_models/a.html", "link.html", "."])
def test_study_files_are_rejected_as_output(tmp_path, output):
    study = Study.init(tmp_path / "study")
    (study.root / "link.html").symlink_to(study.directory.warehouse_path)
    with pytest.raises(UserError, match="cannot be written"):
        study.report(study.root / output)
    with pytest.raises(UserError, match="in use"):
        study.report(export=study.root / output)


def test_failed_write_preserves_earlier_report(tmp_path, monkeypatch):
    study = Study.init(tmp_path / "study")
    output_path = tmp_path / "output" / "report.html"
    study.report(output_path, title="Earlier")
    expected_content = output_path.read_bytes()
    write_bytes = Path.write_bytes

    def write_half_and_fail(path, content):
        write_bytes(path, content[: len(content) // 2])
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", write_half_and_fail)
    with pytest.raises(OSError, match="No space left"):
        study.report(output_path, title="Later")
    assert output_path.read_bytes() == expected_content
    assert list(output_path.parent.iterdir()) == [output_path]


def test_every_inline_figure_is_valid_svg(demo_study):
    elements = re.findall(r"<svg.*?</svg>", (demo_study.root / "report.html").read_text(), re.DOTALL)
    assert len(elements) >= len(EXPECTED_FIGURE_TITLES)
    assert all(ElementTree.fromstring(element).tag.endswith("svg") for element in elements)


def test_csv_has_unformatted_numbers_and_escapes_formulas():
    rows = [["=cmd()", 1200, Number(-1234.567, -2000, 0)], ["肺癌", "hidden", None]]
    text = render_csv(Table("", ["Name", "Cases", "Change"], rows, status_labels=("Simulated data",)))
    assert list(csv.reader(io.StringIO(text))) == [
        ["Name", "Cases", "Change", "Change, lower", "Change, upper", "Note"],
        ["'=cmd()", "1200", "-1234.57", "-2000.00", "0.00", "Simulated data"],
        ["肺癌", "hidden", "", "", "", "Simulated data"],
    ]
