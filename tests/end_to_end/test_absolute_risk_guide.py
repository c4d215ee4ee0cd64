"""The two studies of the absolute risk guide, created by its own commands, and a clinic that imports its model."""

import json
import math
import re
from datetime import date

import numpy as np
import polars as pl
import pytest

from analytics import Study, UserError
from tests.analytics.report.html_page import find_subsection, get_text, parse_html, read_table
from tests.manual import read_code_blocks, run_guide_commands

PAGE = "docs/absolute-risk.md"
PUBLISHED = "external-risk-logistic"
RECALIBRATED = f"{PUBLISHED}-recalibrated"


@pytest.fixture(scope="module")
def guide_directory(copy_cached_directory):
    def run_guide(directory):
        directory.mkdir()
        (directory / "output.txt").write_text(run_guide_commands(PAGE, directory))
        for path in directory.glob("*/*.csv"):  # they would slow down each copy
            path.unlink()

    return copy_cached_directory("absolute-risk-guide", run_guide)


@pytest.fixture
def external_study(guide_directory, tmp_path):
    return Study((guide_directory / "external").copy(tmp_path / "external"))


@pytest.fixture
def model_directory(guide_directory, tmp_path):
    return (guide_directory / "stroke-model").copy(tmp_path / "model")


def read_risks(study):
    return study.sql("select person_id, risk from absolute_risks order by person_id")


def parse_number(text):
    return float(text.replace(",", "").replace("−", "-"))


def test_guide_shows_what_its_commands_print(guide_directory):
    def normalize_line(line):
        return " ".join(re.sub(r"\d[\d.,]*", "0", line).split())

    actual = list(map(normalize_line, (guide_directory / "output.txt").read_text().splitlines()))
    expected = list(map(normalize_line, "".join(read_code_blocks(PAGE, "text")).splitlines()))
    assert len(expected) > 15
    assert [line for line in expected if not any(each.startswith(line.removesuffix("...")) for each in actual)] == []


def test_doubled_incidence_gives_ratio_of_two_as_published_and_one_once_recalibrated(external_study):
    query = "from risk_validation where metric = 'observed_over_expected' order by model"
    published, recalibrated = external_study.sql(query).to_dicts()
    assert (published["model"], published["split"], published["is_recalibrated"]) == (PUBLISHED, "all", False)
    assert (recalibrated["model"], recalibrated["split"], recalibrated["is_recalibrated"]) == (
        RECALIBRATED,
        "test",
        True,
    )
    assert published["value"] == pytest.approx(2, abs=0.25)
    assert recalibrated["value"] == pytest.approx(1, abs=0.15) and recalibrated["lower"] < 1 < recalibrated["upper"]

    subgroups = external_study.sql(f"from risk_validation_subgroups where model = '{PUBLISHED}'")
    ratios = subgroups.filter(metric="observed_over_expected")
    assert ratios.filter(characteristic="period")["value"].to_list() == pytest.approx([2, 2], abs=0.3)
    ratios = ratios.remove(characteristic="period")
    assert set(ratios["level"]) == {"F", "M", "50-59", "60-69", "70-79", "80-89"}
    assert set(ratios.group_by("characteristic").agg(pl.sum("outcomes"))["outcomes"]) == {published["outcomes"]}
    assert ratios.filter(pl.col("outcomes") > 50)["value"].is_between(1.4, 2.7).all()
    curve_query = "select median(observed / predicted) from risk_calibration_curve group by model order by model"
    assert external_study.sql(curve_query).to_series().to_list() == pytest.approx([2, 1], rel=0.3)

    published_risks = read_risks(external_study)["risk"]
    external_study.predict_risk("2008-01-01", 5, model=RECALIBRATED)
    assert external_study.sql("select distinct model from absolute_risks").item() == RECALIBRATED
    assert read_risks(external_study)["risk"].mean() / published_risks.mean() == pytest.approx(2, abs=0.25)


def test_printed_tables_alone_give_five_year_risks(external_study):
    external_study.report()
    section = find_subsection(parse_html((external_study.root / "report.html").read_text()), "Absolute 5-year risk")
    assert list(read_table(section, "Validation of absolute risks")[0]) == ["Measure", PUBLISHED, RECALIBRATED]
    assert "published with the model" in get_text(section)
    coefficients = read_table(section, "Coefficients of the relative risk")
    baselines = read_table(section, f"Baseline hazards of {PUBLISHED}")
    hazard_terms = read_table(section, f"Hazard coefficients of {PUBLISHED}")
    functions = {"clip": np.clip, "ln": math.log, "max": max}

    def evaluate_feature_term(term, value):
        if term == "1 if recorded":
            return value is not None
        if term == "1 if the value is missing":
            return value is None
        return 0 if value is None else eval(term.removesuffix(", or 0 if missing"), functions | {"value": value})

    def compute_risk(age, sex, observed_years, values):
        r = sum(
            parse_number(row["Coefficient"]) * evaluate_feature_term(row["Term"], values.get(row["Feature"]))
            for row in coefficients
        )
        risk, survival = 0, 1
        for t in (0.5, 1.5, 2.5, 3.5, 4.5):
            variables = functions | {"r": r, "y": observed_years, "t": t, "a": age + t}
            rates = []
            for event in ("Outcome", "Death"):
                log_rates = [math.log(parse_number(row[f"{event}, {sex}"]) / 100_000) for row in baselines]
                log_rate = np.interp(age + t, [int(row["Age"]) for row in baselines], log_rates)
                log_rate += sum(
                    parse_number(row[event]) * eval(row["Term"].replace("^", "**"), variables) for row in hazard_terms
                )
                rates.append(math.exp(log_rate))
            risk += survival * -math.expm1(-sum(rates)) * rates[0] / sum(rates)
            survival *= math.exp(-sum(rates))
        return risk

    arguments = "'main', [date '2008-01-01'], 1, ['test']"
    feature_names = sorted({row["Feature"] for row in coefficients})
    features = external_study.sql(f"from marts.features_at_risk({arguments}, {feature_names})")
    people = external_study.sql(
        f"from marts.people_at_risk({arguments}) join absolute_risks using (person_id) order by risk desc"
    )
    for person in people.gather_every(100).to_dicts():
        counts = dict.fromkeys(["care:visits", "care:inpatient_days", "score:charlson"], 0)
        values = counts | dict(features.filter(person_id=person["person_id"]).select("feature", "value").rows())
        age = (date(2008, 1, 1) - person["birth_date"]).days / 365.25
        actual = compute_risk(age, "men" if person["sex"] == "M" else "women", person["observed_years"], values)
        assert actual == pytest.approx(person["risk"], rel=0.003)


def test_import_refuses_other_definitions_and_records_warnings(external_study, model_directory, set_vars):
    document = json.loads((model_directory / "model.json").read_text())

    def import_with_features(*features, **changes):
        changes["binary_features"] = [*features, *document["binary_features"][len(features) :]]
        (model_directory / "model.json").write_text(json.dumps(document | changes))
        return external_study.import_model(model_directory)

    with pytest.raises(UserError, match="Set lag_days: 730"):
        import_with_features(history_settings=document["history_settings"] | {"lag_days": 730})
    with pytest.raises(UserError, match='Set code_lists.copd: {"icd9": '):
        import_with_features("list:copd", code_lists={"copd": {"icd9": ["496"]}})
    with pytest.raises(UserError, match="not one of Epimart's own"):
        external_study.import_model(model_directory, RECALIBRATED)
    expected_reasons = {
        "covariate:region=north": "persons has no column region",
        "covariate:smoking=pipe": "smoking has other values here",
        "icd9:438": "this cohort's outcome rules exclude it from the features",
        "concept:4027663": "the data has no concept codes",
        "drug:V03AB15": "no loaded record has it",
    }
    summary = import_with_features(*expected_reasons, outcome="Dementia")
    assert expected_reasons.items() <= set(
        external_study.sql("select feature, reason from unavailable_features").rows()
    )
    warnings = external_study.sql(f"select unnest(warnings) from runs where run_id = '{summary.run_id}'").to_series()
    assert warnings.to_list() == list(summary.notes[: len(warnings)])
    assert "Dementia" in warnings[0] and "max_age is 75 there and 80 here" in warnings[1]
    assert all(feature in str(summary) for feature in expected_reasons)
    set_vars(external_study, covariates=[])
    with pytest.raises(UserError, match=r"Set covariates: \[smoking\]"):
        external_study.import_model(model_directory)


def test_clinic_without_outcomes_gets_published_risks(study, set_vars, model_directory, tmp_path):
    directory = tmp_path / "clinic"
    Study.simulate(directory, persons=300, seed=5, outcome="stroke")
    diagnoses = pl.read_csv(directory / "diagnoses.csv", infer_schema=False)
    diagnoses.filter(~pl.col("code").str.starts_with("43")).write_csv(directory / "diagnoses.csv")
    (directory / "prescriptions.csv").unlink()
    pl.read_csv(directory / "persons.csv", infer_schema=False).drop("smoking").write_csv(directory / "persons.csv")
    set_vars(study, outcome="stroke", min_age=55, max_age=75)
    study.load_claims(directory)
    study.build()
    import_text = str(study.import_model(model_directory))
    assert re.search("can never have .* no drug records are loaded: .*drug:M01", import_text)
    assert re.search("can never have .* persons has no column smoking: .*covariate:smoking=current", import_text)
    summary = study.predict_risk("2015-01-15", 5)  # two weeks after the last claim
    assert "no recalibrated model" in str(summary) and summary.table is None
    risks = study.sql("from absolute_risks join raw.persons using (person_id)")
    assert risks.height > 50 and 0.015 < risks["risk"].mean() < 0.06 and set(risks["model"]) == {PUBLISHED}
    assert risks["death_date"].is_null().all()
    assert study.sql("select count(value), count(reason) from risk_validation").row(0) == (0, 5)
    study.report()
    assert "Baseline hazards" in (study.root / "report.html").read_text()
