"""The risk section of a study with several cohorts, outcomes and sources of cases."""

import pytest

from analytics import Study
from analytics.report.rendering import render_html
from tests.analytics.report.html_page import find_block, find_subsection, get_text, parse_html, read_table

CUTOFF_COHORT = "main_through_2008_12_31"
COPD_SETTINGS = {"outcome_icd9": ["496"]}


@pytest.fixture(scope="module")
def copy_cohort_study(copy_cached_directory, set_vars):
    """The study has a model of the cohort `copd`, which is no cancer, and one of `main` through 2008."""

    def create_study(directory):
        study = Study.init(directory)
        Study.simulate(directory.parent / "report_claims", persons=12_000)
        set_vars(study, cohorts={"copd": COPD_SETTINGS})
        study.load_claims(directory.parent / "report_claims")
        study.build()
        study.train_risk("risk-logistic", cohort="copd")
        study.train_risk("risk-logistic", fit_through="2008-12-31")

    return lambda: Study(copy_cached_directory("report_cohorts", create_study))


@pytest.fixture(scope="module")
def cohort_study(copy_cohort_study):
    return copy_cohort_study()


@pytest.fixture(scope="module")
def page(cohort_study, read_study_page):
    return parse_html(render_html(read_study_page(cohort_study, limit=0)))


@pytest.mark.parametrize("cohort", ["copd", CUTOFF_COHORT])
def test_flow_chart_and_tables_count_cases_that_model_had(cohort_study, page, cohort):
    expected_count = cohort_study.sql(f"select count(*) from risk_scores where is_case and cohort = '{cohort}'").item()
    assert expected_count != cohort_study.sql("from marts.cohort where is_case and cohort = 'main'").height
    subsection = find_subsection(page, f"The cohort {cohort}")
    assert read_table(subsection, "Cases beside controls")[0]["Cases"] == f"{expected_count:,}"
    assert f"{expected_count:,}Cases in the cohort" in get_text(find_block(subsection, "From the data to the cohort"))
    assert sum(int(row["Cases"]) for row in read_table(subsection, "Cases by quarter in numbers")) == expected_count


def test_cover_ends_at_cutoff(page):
    rows = read_table(find_subsection(page, f"The cohort {CUTOFF_COHORT}"), "Cover of each source")
    assert {row["Source"]: row["To"] for row in rows}.items() >= {
        ("Diagnoses", "December 2008"),
        ("Registry", "December 2008"),
    }


def test_ages_are_on_index_date(cohort_study, page):
    rows = read_table(find_subsection(page, "The cohort copd"), "Cases beside controls")
    expected_count = cohort_study.sql(
        "select count(*) from marts.cohort join intermediate.int_persons using (person_id) "
        "where cohort = 'copd' and is_case and year(age(index_date, birth_date)) between 60 and 69"
    ).item()
    assert {row["Characteristic"]: row["Cases"] for row in rows}["Age 60 to 69"] == str(expected_count)


def test_methods_name_source_of_each_cohorts_cases(page):
    cancer_methods = get_text(find_subsection(page, f"The cohort {CUTOFF_COHORT}").find("details"))
    assert "Cases came from the registry" in cancer_methods
    assert "Data after 2008-12-31 was ignored" in cancer_methods
    other_methods = get_text(find_subsection(page, "The cohort copd").find("details"))
    assert "Cases came from claims" in other_methods
    assert not any(word in other_methods.lower() for word in ("cancer", "tumour", "registry"))


def test_comparison_names_each_models_cohort(cohort_study, page):
    rows = read_table(find_subsection(page, "Comparison"), "Cohorts compared")
    expected_rows = cohort_study.sql("select cohort, value from metrics where split = 'test' and metric = 'auroc'")
    expected_aurocs = {cohort: f"{value:.3f}" for cohort, value in expected_rows.rows()}
    assert {row["Cohort"]: row["AUROC"].split()[0] for row in rows} == expected_aurocs


def test_rebuilt_cohort_is_not_shown_beside_runs_on_old_one(copy_cohort_study, read_study_page, set_vars):
    study = copy_cohort_study()
    set_vars(study, cohorts={"copd": COPD_SETTINGS | {"min_age": 65}})
    study.build()
    (section,) = read_study_page(study).sections
    subsections = {subsection.heading: subsection for subsection in section.subsections}
    (note,) = subsections["The cohort copd"].blocks
    assert "left out, because the present data may differ" in note.text
    assert subsections["Factors, cohort copd"].design.settings["min_age"] is None
    assert "Out of date" in subsections["Factors, cohort copd"].status_labels
    assert len(subsections[f"The cohort {CUTOFF_COHORT}"].blocks) > 1


def test_nhird_catastrophic_illness_file_is_reported_as_registry(tmp_path, read_study_page):
    files = {
        "hv.csv": "ID,HV_TYPE,APPL_DATE,ICD9CM_CODE\nA,01,20050301,1629\n",
        "persons.csv": "person_id,sex,birth_date,enrolled_from,enrolled_to\nA,M,1940-01-01,2000-01-01,2010-12-31\n",
    }
    study = Study.init(tmp_path / "study")
    for name, text in files.items():
        (tmp_path / name).write_text(text)
        study.load_claims(tmp_path / name)
    study.build()
    text = get_text(parse_html(render_html(read_study_page(study))))
    assert "Cases came from the registry" in text
    assert "Cases came from claims" not in text
