"""The stroke study of the risk guide, created by the guide's own commands, against the simulation's truth."""

import json
import re

import polars as pl
import pytest

from analytics import Study
from tests.manual import read_code_blocks


@pytest.fixture
def guide_directory(copy_cached_directory, run_command):
    def run_guide(directory):
        directory.mkdir()
        process = run_command("bash", "-ec", "".join(read_code_blocks("docs/risk.md")[1:]), cwd=directory)
        (directory / "output.txt").write_text(process.stdout)
        (directory / "claims" / "diagnoses.csv").unlink()  # it would slow down each copy

    return copy_cached_directory("risk-guide", run_guide)


@pytest.fixture
def stroke_study(guide_directory):
    return Study(guide_directory / "stroke")


def test_guide_shows_what_its_commands_print(guide_directory):
    def normalize_line(line):
        return " ".join(re.sub(r"\d\.\d{4,}", lambda match: f"{float(match[0]):.2f}", line).split())

    actual = set(map(normalize_line, (guide_directory / "output.txt").read_text().splitlines()))
    expected = set(map(normalize_line, "".join(read_code_blocks("docs/risk.md", "text")).splitlines())) - {"..."}
    assert len(expected) > 20 and expected - actual == set()


def test_cohorts_have_first_strokes_within_age_limits_and_planted_factors(guide_directory, stroke_study):
    truth = json.loads((guide_directory / "claims" / "truth.json").read_text())
    members = stroke_study.sql("from marts.cohort")
    earlier_strokes = stroke_study.sql(f"from raw.diagnoses where code = '{truth['earlier_disease']['code']}'")
    assert earlier_strokes["person_id"].n_unique() > 1000
    assert members.join(earlier_strokes, on="person_id").is_empty()
    assert (members["age"].min(), members["age"].max()) == (55, 75)
    cancers = stroke_study.sql("select person_id, date::date as date from raw.registry")
    assert members.join(cancers, on="person_id").filter("is_case", pl.col("date") < pl.col("index_date")).height > 20
    main_cases, long_lag_cases = (
        set(members.filter("is_case", cohort=name).select("person_id", "index_date").rows())
        for name in ("main", "long_lag")
    )
    assert main_cases == long_lag_cases

    for name in ("main", "long_lag"):
        factors = stroke_study.sql(f"from factors where cohort = '{name}'")
        assert truth["feature_hazard_ratios"].keys() <= set(factors.filter("selected")["feature"])
        assert factors["selected"].sum() <= len(truth["feature_hazard_ratios"]) + 2
        assert (factors.filter("selected")["adjusted_p"] <= 0.05 * factors["selected"].sum() / factors.height).all()
        assert not factors["feature"].str.contains("icd9:43[48]").any()


def test_selection_outdates_only_descendants_of_its_cohort_and_recipe(stroke_study):
    stale_query = "select cohort, model from runs where not is_current order by model"
    stroke_study.select(recipe="paper")
    assert stroke_study.sql(stale_query).is_empty()
    stroke_study.select(keep="427.31")
    assert stroke_study.sql(stale_query).rows() == [("main", "risk-dnn")]
    factors = stroke_study.sql("from factors where cohort = 'main' and starts_with(icd9, '427')")
    assert factors.select("icd9", "kept", "selected", "stability").rows() == [("427.31", True, True, None)]
