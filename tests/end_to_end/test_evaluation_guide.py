"""The study of the evaluation guide, created by its own commands, against the simulation's truth and references."""

import re

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import brier_score_loss, roc_auc_score
from statsmodels.discrete.conditional_models import ConditionalLogit

from analytics import Study, UserError
from tests.analytics.report.html_page import assert_numbers_match, find_subsection, parse_html, read_table
from tests.manual import read_code_blocks, run_guide_commands

PAGE = "docs/evaluation.md"
DECIMAL_PATTERN = re.compile(r"-?\d+\.\d+(?:e-\d+)?")
OUTPUT_TOLERANCE = 0.02  # XGBoost's trees differ between platforms


@pytest.fixture(scope="module")
def guide_directory(copy_cached_directory):
    def run_guide(directory):
        directory.mkdir()
        (directory / "output.txt").write_text(run_guide_commands(PAGE, directory))
        (directory / "claims" / "diagnoses.csv").unlink()  # it would slow down each copy

    return copy_cached_directory("evaluation-guide", run_guide)


@pytest.fixture(scope="module")
def guide_study(guide_directory):
    return Study(guide_directory / "drugs")


@pytest.fixture(scope="module")
def page(guide_study):
    return parse_html((guide_study.root / "report.html").read_text(encoding="utf-8"))


def test_guide_shows_what_its_commands_print(guide_directory):
    def parse_line(line):
        return DECIMAL_PATTERN.sub("#", line).split(), list(map(float, DECIMAL_PATTERN.findall(line)))

    actual = list(map(parse_line, (guide_directory / "output.txt").read_text().splitlines()))
    expected_lines = set("".join(read_code_blocks(PAGE, "text")).splitlines()) - {"..."}
    assert len(expected_lines) > 15
    for words, numbers in map(parse_line, expected_lines):
        assert (words, pytest.approx(numbers, abs=OUTPUT_TOLERANCE)) in actual


@pytest.mark.parametrize(("exposure", "expected"), [("drug:N05", 1.6), ("drug:A11", 1.0)])
def test_adjusted_interval_covers_planted_odds_ratio_and_crude_interval_does_not(guide_study, exposure, expected):
    crude, adjusted = guide_study.sql(f"from associations where exposure = '{exposure}' order by adjusted").to_dicts()
    assert adjusted["lower"] < expected < adjusted["upper"]
    assert crude["lower"] > expected


def test_numeric_exposure_with_missing_values_matches_statsmodels(guide_study):
    summary = guide_study.estimate("measurement:bmi", increment=5, adjust=["age", "drug:N05"], linear=True)
    rows = guide_study.sql(
        """select set_id, is_case, observed_years, bmi.value / 5 as bmi, drug.feature is not null as has_drug
        from marts.cohort
        inner join (from marts.features where feature = 'measurement:bmi') as bmi using (set_id, person_id)
        left join (from marts.features where feature = 'drug:N05') as drug using (set_id, person_id)"""
    ).filter(pl.col("is_case").any().over("set_id"), pl.len().over("set_id") > 1)
    x = rows.select("bmi", "has_drug", "observed_years").cast(float).to_numpy()
    model = ConditionalLogit(rows["is_case"].to_numpy(), x, groups=rows["set_id"].to_numpy())
    expected = np.exp(model.fit(method="newton").params[0])
    assert summary.table.filter("adjusted")["odds_ratio"].item() == pytest.approx(expected, rel=1e-5)
    assert "no value of measurement:bmi are left out" in str(summary) and "matched on age" in str(summary)


@pytest.mark.parametrize(
    ("options", "expected_message"),
    [
        ({"exposure": "sex"}, "matched on it"),
        ({"exposure": "care_use", "adjust": "covariate:care_use=low"}, "is or includes the exposure"),
        ({"exposure": "drug:N05", "increment": 2}, "is for a numeric exposure"),
    ],
)
def test_estimate_refuses_model_without_meaning(guide_study, options, expected_message):
    with pytest.raises(UserError, match=expected_message):
        guide_study.estimate(**options)


def test_subgroup_paired_and_cross_validated_metrics_match_scikit_learn(guide_study):
    def compute_reference(source, metric=roc_auc_score):
        return metric(*guide_study.sql(f"select is_case, score from {source}"))

    def assert_value_matches(source, expected):
        assert guide_study.sql(f"select value from {source}").item() == pytest.approx(expected, abs=1e-6)

    test_scores = "risk_scores where split = 'test' and model = 'risk-{}'"
    women = "and (set_id, person_id) in (select (set_id, person_id) from marts.cohort where sex = 'F')"
    assert_value_matches(
        "subgroup_metrics where model = 'risk-xgboost' and subgroup = 'Female' and metric = 'brier'",
        compute_reference(test_scores.format("xgboost") + women, brier_score_loss),
    )
    assert_value_matches(
        "model_differences where model = 'risk-xgboost' and metric = 'auroc'",
        compute_reference(test_scores.format("xgboost")) - compute_reference(test_scores.format("logistic")),
    )
    assert_value_matches("cross_validated_metrics where metric = 'auroc'", compute_reference("cross_validated_scores"))


def test_report_shows_stored_associations_and_differences(guide_study, page):
    rows = read_table(find_subsection(page, "Associations"), "Crude and adjusted odds ratios")
    assert [row["Exposure"] for row in rows] == ["drug:A11", "drug:N05"]
    query = "select odds_ratio, lower, upper from associations where adjusted and exposure = 'drug:A11'"
    assert_numbers_match(rows[0]["Adjusted"], guide_study.sql(query).row(0))
    (row,) = read_table(find_subsection(page, "Telling cases from controls"), "Paired differences between models")
    query = "select value, lower, upper from model_differences where model = 'risk-logistic' and metric = 'auroc'"
    assert row["Models"] == "risk-logistic minus risk-xgboost"
    assert_numbers_match(row["AUROC"], guide_study.sql(query).row(0))


def test_standardised_difference_matches_its_definition(guide_study, page):
    case_share, control_share = guide_study.sql(
        """select count(feature) / count(*) from marts.cohort
        left join (from marts.features where feature = 'drug:N05') using (set_id, person_id)
        group by is_case order by is_case desc"""
    ).to_series()
    pooled_variance = (case_share * (1 - case_share) + control_share * (1 - control_share)) / 2
    rows = read_table(find_subsection(page, "The cohort"), "Cases beside controls")
    actual = {row["Characteristic"]: row["Standardised difference"] for row in rows}["drug:N05"]
    assert_numbers_match(actual, [(case_share - control_share) / pooled_variance**0.5])


def test_checklists_cite_only_results_that_the_study_has(page):
    subsection = find_subsection(page, "Reporting checklists")
    items = {row["Item"]: row for row in read_table(subsection, "TRIPOD+AI checklist")}
    assert len(items) == 52 and len(read_table(subsection, "RECORD checklist")) == 13
    assert "Paired differences between models" in items["12e"]["In this report"]
    assert (items["22"]["In this report"], items["22"]["Left to the author"]) == ("", "The author's to write")
