import pytest

from analytics import Study, UserError
from warehouse.settings import parse_assignment, validate_settings


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("lag_day=3", "no setting lag_day. Did you mean lag_days"),
        ("lag_days=-1", "lag_days cannot be -1"),
        ("lag_days=4000", "leaves no history"),
        ("controls_per_case=2.5", "controls_per_case cannot be 2.5"),
        ("control_pool=everyone", "'risk_set' or 'never_case'"),
        ("test_fraction=0.95", "nobody to train on"),
        ("cases_from=03/04/2007", "YYYY-MM-DD"),
        ("outcome_icd9=162'); drop table raw.files; --", "not a code"),
        ('outcome_icd9="{{ env_var(1) }}"', "not a code"),
        ("prior_cancer_codes=208-140", "starts after it ends"),
        ("claims_columns={diagnoses: {icd: dx}}", "takes person_id"),
        ("outcome=strokes", "the named outcomes are lung_cancer, breast_cancer"),
        ("outcome_icd10=434", "434 is not a code"),
        ("outcome_concepts=K92.2", "not an OMOP concept id"),
        ("min_age=old", "min_age cannot be old"),
        ("required_code_lists=copd", "code_lists has no list copd"),
        ("code_lists={copd: {icd11: CA22}}", "icd11 is not a code system"),
        ("code_lists={copd: 496}", "copd must be a CSV file or codes by system"),
        ("cohorts={main: {lag_days: 1}}", "the name main is reserved"),
        ("cohorts={a: {lag_day: 1}}", "cohorts.a: there is no setting lag_day"),
        ("cohorts={a: {min_age: 70, max_age: 60}}", "cohorts.a: min_age is above max_age"),
        ("cohorts={a: {icd10_from: 2015-10-01}}", "icd10_from applies to the whole study"),
        ("cohorts={a: {outcome: stroke, outcome_icd9: 410}}", "outcome is stroke, which has none of ICD-9 410"),
        ("cohorts={a: {outcome_sites: C25, outcome_icd9: 410}}", "outcome_sites names a cancer"),
        ("lag_days", "NAME=VALUE"),
    ],
)
def test_init_rejects_invalid_setting_and_creates_nothing(tmp_path, text, message):
    with pytest.raises(UserError, match=message):
        Study.init(tmp_path / "study", **dict([parse_assignment(text)]))
    assert not (tmp_path / "study").exists()


def test_init_writes_preset_and_overrides_with_codes_as_strings(tmp_path):
    overrides = dict(map(parse_assignment, ["excluded_codes=010-018,V10", "outcome_icd9=174", "cases_to=null"]))
    settings = Study.init(tmp_path, "paper", **overrides).directory.read_settings()
    assert (settings.excluded_codes, settings.outcome_icd9) == (["010-018", "V10"], ["174"])
    assert (settings.control_pool, str(settings.cases_from), settings.cases_to) == ("never_case", "2000-01-01", None)


def test_validation_allows_unknown_vars_but_rejects_misspelled_settings():
    assert validate_settings({"my_region": "north"}, "here", allow_unknown=True).lag_days == 90
    with pytest.raises(UserError, match="Did you mean washout_days"):
        validate_settings({"washout_day": 0}, "here", allow_unknown=True)


def test_init_does_not_overwrite_files(tmp_path):
    (tmp_path / "profiles.yml").write_text("mine")
    with pytest.raises(UserError, match="already has a profiles.yml"):
        Study.init(tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
