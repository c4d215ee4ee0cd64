"""The outcome's rules and the Charlson index on small tables of people, and the builds that must stop."""

from datetime import date

import pytest

from analytics import Study, UserError
from tests.claims_generator import HEADERS, write_csv

# The codes of one person in each revision, and the score from R's comorbidity 1.1.0:
# score(comorbidity(x, "id", "code", "charlson_icd9_quan", assign0 = TRUE), weights = "charlson", assign0 = TRUE),
# and the same with charlson_icd10_quan.
CHARLSON_EXAMPLES = [
    ("410.71 428.0 443.9", "I21.4 I50.9 I73.9", 3),
    ("250.00 250.60 571.2 456.0", "E11.9 E11.40 K70.30 I85.00", 5),
    ("185 197.7 042", "C61 C78.7 B20", 12),
    ("403.91 342.90 290.0 714.0 531.90 496 434.91", "N18.30 G81.90 F03.90 M05.9 K25.9 J44.89 I63.9", 9),
    ("401.9 173.9", "I10 C44.91", 0),
]
DIAGNOSES = [
    ("background", "2000-03-01", "401.9", "outpatient"),
    ("background", "2014-03-01", "401.9", "outpatient"),
    ("ruled out, then admitted", "2002-05-01", "162.9", "outpatient"),
    ("ruled out, then admitted", "2012-06-10", "162.9", "inpatient"),
    ("ruled out twice", "2002-05-01", "162.9", "outpatient"),
    ("ruled out twice", "2013-05-01", "162.9", "outpatient"),
    ("bare ICD-9", "2010-01-01", "162", "inpatient"),
    ("bare ICD-10", "2010-01-01", "C34", "inpatient"),
    ("bare stomach", "2010-01-01", "C16", "inpatient"),
    ("cardia", "2010-01-01", "C16.0", "inpatient"),
    ("shortened stroke", "2003-01-01", "434.9", "outpatient"),
    *(
        row
        for person, day, code in [
            ("colon", "2009-01-10", "153.9"),
            ("history", "2005-01-10", "V10.05"),
            ("carcinoid", "2005-01-10", "C7A.090"),
            ("WHO breast", "2005-01-10", "C50.9"),
            ("polycythaemia", "2005-01-10", "D45"),
            ("work-up", "2010-05-10", "197.0"),
        ]
        for row in [(person, day, code, "outpatient"), (person, "2010-06-10", "162.9", "inpatient")]
    ),
    *(
        (f"charlson {index} {revision}", "2004-01-01", code, "outpatient")
        for index, example in enumerate(CHARLSON_EXAMPLES)
        for revision in (0, 1)
        for code in example[revision].split()
    ),
]
COHORTS = {
    "long_lag": {"lag_days": 730},
    "no_confirmation": {"require_confirmation": False},
    "cardia": {"outcome_icd9": "151.0"},
    "infarction": {"outcome_icd10": "I63"},
    "appendicitis": {"outcome_icd9": "540"},
}


def write_claims(directory, diagnoses):
    people = dict.fromkeys(row[0] for row in diagnoses)
    persons = [(person, "M", "1940-12-20", "1990-01-01", "2014-12-31", None) for person in people]
    write_csv(directory / "persons.csv", HEADERS["persons"], persons)
    write_csv(directory / "diagnoses.csv", HEADERS["diagnoses"], diagnoses)
    return directory


@pytest.fixture(scope="module")
def built_study(copy_cached_directory, create_empty_study, set_vars, run_command):
    def build_study(directory):
        study = create_empty_study()
        set_vars(study, validation_fraction=0.0001, test_fraction=0.0001, cohorts=COHORTS)
        study.load_claims(write_claims(directory / "data", DIAGNOSES))
        process = run_command("dbt", "build", "--select", "tag:claims", cwd=study.root)
        (study.root / "build.txt").write_text(process.stdout)
        study.root.rename(directory / "study")

    return Study(copy_cached_directory("outcome_rules", build_study) / "study")


def read_cases(study, cohort):
    return dict(study.sql(f"select set_id, index_date::varchar from marts.cohort where cohort = '{cohort}'").rows())


@pytest.mark.parametrize("cohort", ["main", "long_lag"])
def test_cases_are_confirmed_first_cancers_at_any_lag(built_study, cohort):
    assert read_cases(built_study, cohort) == {
        "ruled out, then admitted": "2012-06-10",
        "bare ICD-9": "2010-01-01",
        "bare ICD-10": "2010-01-01",
        "polycythaemia": "2010-06-10",
        "work-up": "2010-06-10",
    }


def test_first_claim_is_index_date_without_confirmation(built_study):
    assert read_cases(built_study, "no_confirmation")["ruled out twice"] == "2002-05-01"


def test_shortened_code_is_not_a_narrower_outcome_nor_a_feature_of_it(built_study):
    assert read_cases(built_study, "cardia") == {"cardia": "2010-01-01"}
    catalog = built_study.sql("select cohort, feature from marts.feature_catalog").rows()
    assert ("main", "icd9:434") in catalog and ("infarction", "icd9:434") not in catalog


def test_cancer_is_never_a_feature_of_a_cancer(built_study):
    query = "select cohort from marts.feature_catalog where feature in ('icd10:C7A', 'icd9:209', 'icd9:162')"
    assert set(built_study.sql(query)["cohort"]) == {"infarction", "appendicitis"}


def test_washout_counts_from_first_claim_not_from_earlier_enrolment(built_study):
    days = "[date '2001-02-28', date '2001-03-01']"
    query = f"select distinct index_date from marts.people_at_risk('main', {days}, 1, ['train'])"
    assert built_study.sql(query).rows() == [(date(2001, 3, 1),)]


def test_charlson_index_matches_r_comorbidity(built_study):
    arguments = "'appendicitis', [date '2006-01-01'], 1, ['train'], ['score:charlson']"
    scores = dict(built_study.sql(f"select person_id, value from marts.features_at_risk({arguments})").rows())
    for index, (*_, expected_score) in enumerate(CHARLSON_EXAMPLES):
        assert [scores.get(f"charlson {index} {revision}", 0) for revision in (0, 1)] == [expected_score] * 2


def test_dbt_build_prints_derived_rules_cover_and_cases_by_quarter(built_study):
    output = (built_study.root / "build.txt").read_text()
    assert "Cohort infarction: ICD-10 I63\n" in output
    assert "Earlier disease: ICD-9 438, V12.54; ICD-10 I69, Z86.73\n" in output
    assert "Cover of diagnosis records: 2000-03-01 to 2014-03-01\n" in output
    assert "Latest cases by quarter: 2012Q2 1, 2012Q3 0," in output


def test_build_stops_on_missing_inpatient_claims_and_missing_columns(study, set_vars, tmp_path):
    set_vars(study, cohorts={"adjusted": {"covariates": "smoking", "require_confirmation": False}})
    study.load_claims(write_claims(tmp_path, [("a", "2010-01-01", "162.9", "outpatient")]))
    with pytest.raises(UserError, match="No claim is marked as inpatient, and the cohort main needs one") as error:
        study.build()
    assert "covariates of the cohort adjusted names smoking" in str(error.value)
    assert "the cohort adjusted needs one" not in str(error.value)


def test_gibleed_has_a_cohort_for_its_concept_with_peptic_ulcer_as_a_feature(study, set_vars, shared_data):
    set_vars(study, outcome_concepts=192671)
    study.load_claims(shared_data / "claims" / "gibleed")
    study.build()
    assert study.sql("select persons from marts.cohort_attrition where step = 2").item() == 479
    assert study.sql("select count(*) from marts.cohort where is_case").item() > 400
    ulcer = study.sql("from marts.cohort_characteristics where feature = 'concept:4027663'").row(0, named=True)
    assert ulcer["title"] == "Peptic ulcer" and ulcer["case_share"] > 2 * ulcer["control_share"] > 0
    assert study.sql("from marts.feature_catalog where feature in ('concept:192671', 'icd10:K92')").is_empty()
