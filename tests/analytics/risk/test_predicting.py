from datetime import date
from types import SimpleNamespace

import polars as pl
import pytest

from analytics import UserError
from analytics.risk import follow_up
from analytics.risk.gbd_baseline import choose_panel
from tests.claims_generator import write_csv
from warehouse.designs import CohortDefinition, resolve_design
from warehouse.settings import validate_settings


def test_five_year_risks_are_calibrated_on_test_split(copy_trained_study):
    study = copy_trained_study()
    study.predict_risk("2008-01-01", 5)
    metrics = {row["metric"]: row for row in study.sql("from risk_validation").to_dicts()}
    assert 0.9 < metrics["observed_over_expected"]["value"] < 1.1
    assert 0.85 < study.sql("select observed_over_expected from risk_calibration where tenth = 10").item() < 1.15
    assert metrics["calibration_slope"]["lower"] < 1 < metrics["calibration_slope"]["upper"]
    assert metrics["auroc"]["lower"] > metrics["auroc_age_sex"]["value"]
    assert study.sql("select min(number_to_screen) < 0.25 * max(number_to_screen) from net_benefit").item()

    # Everyone who could be a control that day has a risk, and nobody who has had the outcome.
    controls = study.sql("select person_id from marts.cohort where index_date = '2008-01-01' and not is_case")
    earlier_cases = study.sql("select person_id from raw.registry where date < '2008-01-01'")
    risks = study.sql("from absolute_risks")
    assert risks["person_id"].is_unique().all() and set(controls["person_id"]) <= set(risks["person_id"])
    assert risks.join(earlier_cases, on="person_id").is_empty()
    drivers = study.sql(
        "select icd9, max(added_risk / risk) as max_fraction from risk_drivers join absolute_risks using (person_id) "
        "where added_risk > 0.2 * risk group by icd9"
    )
    assert "272" not in drivers["icd9"] and "496" in drivers["icd9"] and drivers["max_fraction"].max() < 1

    periods = study.sql("from risk_validation_subgroups where characteristic = 'period' order by as_of")
    ratios = periods.filter(metric="observed_over_expected")
    assert ratios["as_of"].dt.year().to_list() in ([2000, 2008], [2001, 2008])
    assert ratios["value"].to_list() == [pytest.approx(1, abs=0.15), metrics["observed_over_expected"]["value"]]


def read_risks(study, cohort="main"):
    return study.sql(f"select person_id, risk from absolute_risks where cohort = '{cohort}' order by person_id")


def test_dates_and_horizons_outside_follow_up_are_refused_or_not_validated(copy_predicted_study):
    study = copy_predicted_study()
    with pytest.raises(UserError, match=r"maximum horizon of 9\b"):
        study.predict_risk("2008-01-01", 20)
    with pytest.raises(UserError, match="claims start on 2000-01-01"):
        study.predict_risk("1996-01-01", 5)
    with pytest.raises(UserError, match="data end too long before 2030-01-01"):
        study.predict_risk("2030-01-01", 5)
    study.predict_risk("2009-11-01", 0.25)
    rows = study.sql("from risk_validation")
    assert set(rows["as_of"]) == {date(2009, 10, 1)}  # only 60 of the horizon's 91 days follow 2009-11-01
    assert rows["outcomes"].max() < 11 and rows["value"].null_count() == rows.height == 5
    assert rows["reason"].str.contains("Fewer than 11").all()


def test_empty_test_split_is_given_as_reason_for_no_validation(copy_predicted_study, monkeypatch):
    study = copy_predicted_study()

    def read_without_test_split(study, cohort_name, dates, fraction, splits, features):
        splits = [split for split in splits if split != "test"]
        return read_people(study, cohort_name, dates, fraction, splits, features)

    read_people = follow_up._read_people_at_risk
    monkeypatch.setattr(follow_up, "_read_people_at_risk", read_without_test_split)
    assert "test_fraction" in str(study.predict_risk("2009-12-31", 5))
    query = "select count(value), bool_and(reason like '%test_fraction%') from risk_validation"
    assert study.sql(query).row(0) == (0, True)


@pytest.mark.parametrize(
    ("as_of", "years", "fit_through", "expected_start_dates"),
    [
        ("2008-01-01", 5, None, ["2008-01-01", "2001-01-01"]),
        ("2005-01-01", 5, None, ["2005-01-01", "2010-01-01"]),
        ("2007-06-30", 2, None, ["2007-06-30", "2001-01-01", "2012-12-31"]),
        ("2014-12-31", 10, None, ["2004-12-31"]),
        ("2000-06-01", 13, None, ["2000-06-01"]),
        ("2014-12-31", 2, "2009-12-31", ["2012-12-31", "2009-12-31"]),
        ("2001-01-20", 0.02, None, ["2001-01-20", "2014-12-24"]),
    ],
)
def test_validation_periods_are_disjoint_and_within_follow_up(
    monkeypatch, as_of, years, fit_through, expected_start_dates
):
    monkeypatch.setattr(follow_up, "_read_follow_up_period", lambda *_: (date(2001, 1, 1), date(2014, 12, 31), 1000))
    design = SimpleNamespace(name="main", cases_from=None)
    fit_through = fit_through and date.fromisoformat(fit_through)
    period = follow_up.choose_validation_period(None, design, date.fromisoformat(as_of), years, fit_through)
    periods = [period, *follow_up.choose_comparison_periods(None, design, period, years, fit_through)]
    assert [str(each.start_date) for each in periods] == expected_start_dates
    assert [each.years for each in periods] == pytest.approx([years] * len(periods), abs=0.01)


def test_gbd_baseline_sets_mean_risk(copy_predicted_study, tmp_path):
    study = copy_predicted_study()
    header = ["measure", "location", "sex", "age", "cause", "metric", "year", "val"]
    rows = [
        ("Incidence", "Simuland", sex, f"{age}-{age + 4} years", "Lung cancer", "Rate", year, 100)
        for sex in ("Male", "Female")
        for age in range(30, 110, 5)
        for year in range(1990, 2010)
    ]
    study.load_gbd(write_csv(tmp_path / "simulated.csv", header, rows))
    study.build()
    with pytest.raises(UserError, match="no incidence for 2010.*train forecast"):
        study.predict_risk("2009-12-31", 1, baseline="forecast")
    study.train_forecast()
    summary = study.predict_risk("2009-12-31", 1, baseline="forecast")
    assert study.sql("select avg(risk) from absolute_risks").item() == pytest.approx(0.001, rel=0.03)
    assert study.sql("select avg(expected) from risk_calibration").item() == pytest.approx(0.001, rel=0.1)
    assert study.sql("select distinct as_of from risk_validation").item() == date(2008, 12, 31)
    runs = study.sql("from runs")
    parents = runs.filter(pl.col("run_id").is_in(runs.filter(run_id=summary.run_id)["parent_run_ids"][0].to_list()))
    assert set(parents["model"]) == {"risk-logistic", "forecast"}
    assert study.sql("from hazard_coefficients where contains(term, 'male == 1')").height > 5


@pytest.mark.parametrize(
    ("settings", "expected_cause"),
    [
        ({}, "Tracheal, bronchus, and lung cancer"),
        ({"outcome": "stroke"}, "Stroke"),
        ({"outcome": "stroke", "outcome_icd9": "434"}, None),
        ({"outcome": "dementia"}, None),
        ({"outcome_icd9": "410"}, None),
    ],
)
def test_default_gbd_cause_is_that_of_unchanged_named_outcome(tmp_path, settings, expected_cause):
    design = resolve_design("main", CohortDefinition(validate_settings(settings, "test")), tmp_path)
    causes = ["Tracheal, bronchus, and lung cancer", "Stroke", "Ischemic stroke", "Interstitial lung disease"]
    panels = pl.DataFrame({"cause": causes, "location": "Simuland", "round": "2021"})
    options = SimpleNamespace(cause=None, location=None, round=None)
    if expected_cause:
        assert choose_panel(design, panels, options)["cause"] == expected_cause
    else:
        with pytest.raises(UserError, match="Name the GBD cause of the outcome"):
            choose_panel(design, panels, options)


def test_fit_through_and_cases_to_ignore_later_data(copy_predicted_study, study, set_vars, tmp_path):
    """`study` has all the data, and `extract_study` an extract that ends on the cutoff date."""
    cutoff_date = "2009-12-31"
    cutoff_cohort = "main_through_2009_12_31"
    extract_study = copy_predicted_study()
    expected = read_risks(extract_study)
    set_vars(study, cohorts={"early": {"cases_to": cutoff_date}})
    study.load_claims(extract_study.root / "claims")
    study.build()
    summary = study.train_risk("risk-logistic", keep="measurement:bmi", fit_through=cutoff_date)
    study.predict_risk(cutoff_date, 5, fit_through=cutoff_date)
    actual = read_risks(study, cutoff_cohort)
    assert actual["person_id"].equals(expected["person_id"])
    assert actual["risk"].to_list() == pytest.approx(expected["risk"].to_list(), rel=1e-9)
    assert study.sql("select distinct as_of from risk_validation").item() == date(2009, 12, 31)
    assert f"Built the cohort {cutoff_cohort}" in str(summary)
    last_years = study.sql("select cohort, year(max(index_date)) from marts.cohort group by all")
    assert dict(last_years.rows()) == {"main": 2014, "early": 2009, cutoff_cohort: 2009}
    assert study.sql("select distinct cohort, is_current from runs").rows() == [(cutoff_cohort, True)]
    assert f"Used the cohort {cutoff_cohort}" in str(study.predict_risk(cutoff_date, 1))
    with pytest.raises(UserError, match="seen data after 2005-01-01"):
        study.predict_risk(cutoff_date, 5, fit_through="2005-01-01")

    # The cohort `early` draws other controls, so one model is recalibrated in both studies.
    extract_study.export_model("risk-logistic", tmp_path / "model")
    for target_study, cohort in ((extract_study, "main"), (study, "early")):
        target_study.import_model(tmp_path / "model", "shared", cohort=cohort)
        target_study.predict_risk(cutoff_date, 5, model="shared-recalibrated", cohort=cohort)
    expected_risks = read_risks(extract_study)["risk"].to_list()
    assert read_risks(study, "early")["risk"].to_list() == pytest.approx(expected_risks, rel=1e-9)
    assert study.sql("select distinct as_of from risk_validation where cohort = 'early'").item() == date(2004, 12, 31)
