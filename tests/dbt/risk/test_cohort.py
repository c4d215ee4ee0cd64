import random
from collections import Counter, defaultdict
from datetime import date, timedelta

import duckdb
import pytest
import yaml
from scipy.stats import chisquare

from analytics import Study
from tests.claims_generator import (
    EARLIER_STROKES,
    EXTENDED_CODES,
    EXTENDED_SETTINGS,
    STROKES,
    Claims,
    generate_extended_claims,
    write_csv,
)
from tests.dbt.risk.reference_cohort import EARLIER_STROKE_CODES, ReferenceCohort
from warehouse.dbt_package import PACKAGE_DIRECTORY
from warehouse.designs import register_cutoff_cohort

CUTOFF_DAY = date(2007, 3, 15)
CUTOFF_COHORTS = {"main_through_2007_03_15": "main", "stroke_through_2007_03_15": "stroke"}
COHORTS = ["main", *EXTENDED_SETTINGS["cohorts"], *CUTOFF_COHORTS]
LANDMARK = date(2006, 1, 1)
SPLITS = ["train", "validation", "test"]
MARTS_DIRECTORY = PACKAGE_DIRECTORY / "models" / "marts" / "claims"
GRAINS = {
    "cohort": "set_id, person_id",
    "features": "set_id, person_id, feature",
    "feature_catalog": "feature",
    "cohort_history": "set_id, person_id, icd9",
    "cohort_attrition": "step",
    "cohort_characteristics": "characteristic, level",
    "cohort_means": "variable",
    "cohort_follow_up": "split",
    "cohort_designs": "cohort",
    "source_coverage": "source",
    "cases_by_quarter": "quarter",
    "follow_up_period": "cohort",
}


def generate_study_claims():
    return generate_extended_claims(1, 1500)


@pytest.fixture(scope="module")
def create_designed_study(create_empty_study, set_vars):
    def create_study():
        study = create_empty_study()
        set_vars(study, **EXTENDED_SETTINGS)
        for base in CUTOFF_COHORTS.values():
            register_cutoff_cohort(study.directory, base, CUTOFF_DAY)
        return study

    return create_study


@pytest.fixture(scope="module")
def built_study(copy_cached_directory, create_designed_study):
    """One build of all COHORTS."""

    def build_study(directory):
        study = create_designed_study()
        study.load_claims(generate_study_claims().write(directory / "data"))
        study.build()
        study.root.rename(directory / "study")

    return Study(copy_cached_directory("designs", build_study) / "study")


@pytest.fixture(scope="module")
def references(built_study):
    claims = generate_study_claims()
    settings = built_study.directory.read_settings().get_cohort_settings()
    for name, base in CUTOFF_COHORTS.items():
        settings[name] = settings[base].model_copy(update={"data_through": CUTOFF_DAY})
    return {name: ReferenceCohort(claims, settings[name]) for name in COHORTS}


def read_mart(study, mart, cohort):
    return study.directory.query_dataframe(f"from marts.{mart} where cohort = ? order by all", [cohort])


def group_features(rows):
    features = defaultdict(dict)
    for _, set_id, person, feature, value, years_before, *_ in rows.rows():
        features[set_id, person][feature] = value, years_before
    return features


def read_landmark_features(study, cohort):
    """Return the features of everyone who is at risk on LANDMARK, by person."""
    arguments = [cohort, [LANDMARK], 1, SPLITS]
    people = study.directory.query_dataframe("from marts.people_at_risk(?, ?, ?, ?)", arguments)["person_id"]
    names = read_mart(study, "feature_catalog", cohort)["feature"].to_list()
    rows = study.directory.query_dataframe("from marts.features_at_risk(?, ?, ?, ?, ?)", [*arguments, names])
    features = group_features(rows)
    return {person: features[LANDMARK, person] for person in people}


def test_claims_dbt_unit_tests_pass(run_dbt_unit_tests):
    run_dbt_unit_tests("claims")


@pytest.mark.parametrize("cohort", COHORTS)
def test_cohort_matches_reference_implementation(built_study, references, cohort):
    reference = references[cohort]
    controls_per_case = reference.settings.controls_per_case
    risk_sets = {case: reference.find_risk_set(case) for case in reference.find_cases()}
    matched_sets = defaultdict(set)
    for member in read_mart(built_study, "cohort", cohort).to_dicts():
        case, person, day = member["set_id"], member["person_id"], member["index_date"]
        matched_sets[case].add(person)
        assert (day, member["is_case"]) == (reference.outcomes[case], person == case)
        assert (member["sex"], member["birth_year"], member["split"]) == reference.strata[person][:3]
        assert member["age"] == reference.compute_age(person, day)
        assert member["observed_years"] == pytest.approx(reference.compute_observed_years(person, day))

    assert matched_sets.keys() == {case for case, risk_set in risk_sets.items() if risk_set}
    for case, members in matched_sets.items():
        assert members - {case} <= risk_sets[case]
        assert len(members) - 1 == min(controls_per_case, len(risk_sets[case]))
    incomplete_count = sum(0 < len(risk_set) < controls_per_case for risk_set in risk_sets.values())
    dropped_count = len(risk_sets) - len(matched_sets)
    assert len(matched_sets) > incomplete_count > 0  # the data must produce both complete and incomplete sets
    attrition = read_mart(built_study, "cohort_attrition", cohort)["persons"].to_list()
    assert attrition[:2] == [len(reference.people), sum(map(bool, reference.outcomes.values()))]
    assert attrition[-5:-1] == [len(risk_sets), len(matched_sets), dropped_count, incomplete_count]
    design = read_mart(built_study, "cohort_designs", cohort).row(0, named=True)
    assert (design["claims_from"], design["claims_to"]) == reference.claims_period
    assert (design["registry_from"], design["registry_to"]) == reference.registry_period
    assert design["case_source"] == ("registry" if reference.is_cancer else "claims")
    quarters = read_mart(built_study, "cases_by_quarter", cohort)
    index_dates = map(reference.outcomes.get, matched_sets)
    assert Counter(dict(quarters.select("quarter", "cases").rows())) == Counter(
        date(day.year, (day.month - 1) // 3 * 3 + 1, 1) for day in index_dates
    )


@pytest.mark.parametrize("cohort", COHORTS)
def test_features_of_matched_sets_and_landmarks_match_reference_implementation(built_study, references, cohort):
    reference = references[cohort]
    features = group_features(read_mart(built_study, "features", cohort))
    expected_history = []
    for case, person, day in (
        read_mart(built_study, "cohort", cohort).select("set_id", "person_id", "index_date").rows()
    ):
        expected_features = reference.compute_features(person, day)
        assert features[case, person] == expected_features
        expected_history += [
            (cohort, case, person, name.removeprefix("icd9:"), years_before)
            for name, (_, years_before) in expected_features.items()
            if name.startswith("icd9:") and "." not in name
        ]
    assert read_mart(built_study, "cohort_history", cohort).rows() == sorted(expected_history) != []
    assert read_landmark_features(built_study, cohort) == {
        person: reference.compute_features(person, LANDMARK)
        for person in reference.people
        if reference.is_at_risk(person, LANDMARK)
    }


def test_stroke_cohort_excludes_planted_earlier_strokes_but_not_cancers(built_study, references):
    members = read_mart(built_study, "cohort", "stroke")
    reference = references["stroke"]

    def has_earlier_stroke(person, day):
        return any(earlier_day < day for earlier_day, _ in reference.find_claims(person, EARLIER_STROKE_CODES))

    assert sum(has_earlier_stroke(person, day) for person, day in reference.outcomes.items() if day) > 50
    assert not any(has_earlier_stroke(*member) for member in members.select("person_id", "index_date").rows())
    outcome_ages = {reference.compute_age(person, day) for person, day in reference.outcomes.items() if day}
    assert {54, 76} <= outcome_ages and members["age"].is_between(55, 75).all()
    features = set(read_mart(built_study, "features", "stroke")["feature"])
    assert {"icd9:162", "icd9:435"} <= features
    assert features.isdisjoint({"icd9:434", "icd9:436", "icd9:438", "icd9:V12", "icd10:I63", "icd10:I69"})


@pytest.mark.parametrize(("cohort", "long_lag_cohort"), [("main", "long_lag"), ("stroke", "stroke_long_lag")])
def test_lag_days_changes_features_but_not_members(built_study, cohort, long_lag_cohort):
    members, long_lag_members = (read_mart(built_study, "cohort", name) for name in (cohort, long_lag_cohort))
    assert members.drop("cohort").equals(long_lag_members.drop("cohort"))
    assert read_mart(built_study, "features", long_lag_cohort)["years_before"].min() == 3
    assert read_mart(built_study, "features", cohort)["years_before"].min() == 1


def test_no_event_after_index_date_less_lag_changes_any_feature(built_study, create_designed_study, tmp_path):
    """Each person's events are replaced by random ones from the first day that the cohort long_lag may not read."""
    rng, claims = random.Random(0), generate_study_claims()
    members = read_mart(built_study, "cohort", "long_lag")
    last_index_dates = {row[0]: LANDMARK for row in claims.persons}
    for person, day in members.select("person_id", "index_date").rows():
        last_index_dates[person] = max(last_index_dates[person], day)
    first_hidden_days = {person: day - timedelta(730) for person, day in last_index_dates.items()}
    cancer_prefixes = ("15", "16", "V10")  # these decide who is a member, and so which rows can be compared
    for rows, draw_columns in (
        (claims.diagnoses, lambda: (rng.choice([*EXTENDED_CODES, *STROKES, *EARLIER_STROKES, "042"]), "inpatient")),
        (claims.prescriptions, lambda: (rng.choice(["R03BB04", "C10AA05"]),)),
        (claims.procedures, lambda: ("31628",)),
        (claims.measurements, lambda: ("bmi", 99)),
    ):
        rows[:] = [row for row in rows if row[1] < first_hidden_days[row[0]] or row[2].startswith(cancer_prefixes)]
        for person, day in first_hidden_days.items():
            rows += [(person, day + timedelta(offset), *draw_columns()) for offset in (0, rng.randrange(3000))]
    changed_study = create_designed_study()
    changed_study.load_claims(claims.write(tmp_path))
    changed_study.build()

    changed_members = read_mart(changed_study, "cohort", "long_lag")
    shared_keys = members.join(changed_members, on=["set_id", "person_id"]).select("set_id", "person_id").rows()
    features, changed_features = (
        group_features(read_mart(study, "features", "long_lag")) for study in (built_study, changed_study)
    )
    assert len(shared_keys) > 100
    assert [changed_features[key] for key in shared_keys] == [features[key] for key in shared_keys]
    assert read_landmark_features(changed_study, "long_lag") == read_landmark_features(built_study, "long_lag")
    assert read_landmark_features(changed_study, "main") != read_landmark_features(built_study, "main")


def test_feature_catalog_gives_titles_parents_and_overlaps(built_study):
    catalog = {row["feature"]: row for row in read_mart(built_study, "feature_catalog", "main").to_dicts()}
    assert [catalog["icd9:305.1"][name] for name in ("title", "icd9", "parent_feature")] == [
        "Tobacco use disorder",
        "305.1",
        "icd9:305",
    ]
    assert catalog["drug:R03BB04"]["parent_feature"] == "drug:R03BB"
    assert catalog["icd9:496"]["overlapping_features"] == ["icd10:J44", "icd10:J44.9", "list:lung's {{ list }}"]
    numeric_features = {name for name, row in catalog.items() if row["is_numeric"]}
    assert numeric_features == {"care:visits", "care:inpatient_days", "measurement:bmi", "score:charlson"}


def test_every_claims_mart_states_and_keeps_its_grain_and_describes_every_column(built_study):
    models = {model["name"]: model for model in yaml.safe_load((MARTS_DIRECTORY / "claims.yml").read_text())["models"]}
    assert models.keys() == {path.stem for path in MARTS_DIRECTORY.glob("*.sql")}
    arguments = "'main', [date '2006-01-01'], 1, ['train']"
    calls = {"people_at_risk": f"({arguments})", "features_at_risk": f"({arguments}, ['icd9:496'])"}
    for name, model in models.items():
        rows = built_study.sql(f"from marts.{name}{calls.get(name, '')}")
        assert model["description"].startswith("One row per")
        assert [column["name"] for column in model["columns"] if column["description"]] == rows.columns
        if name not in calls:
            keys = rows.select(*{"cohort", *GRAINS[name].split(", ")})
            assert keys.is_unique().all() and keys.drop_nulls().height == rows.height > 0, name


def test_marts_are_independent_of_row_order_file_order_and_thread_count(built_study, create_designed_study, tmp_path):
    claims, shuffled_study = generate_study_claims(), create_designed_study()
    for name, rows in claims.get_tables().items():
        random.Random(0).shuffle(rows)
        for part in range(3):
            write_csv(tmp_path / f"part{part}" / f"{name}.csv", claims.headers[name], rows[part::3])
    for part in (2, 0, 1):
        shuffled_study.load_claims(tmp_path / f"part{part}")
    profiles = yaml.safe_load((shuffled_study.root / "profiles.yml").read_text())
    profiles["epimart"]["outputs"]["duckdb"] |= {"threads": 3, "settings": {"threads": 5}}
    (shuffled_study.root / "profiles.yml").write_text(yaml.safe_dump(profiles))
    shuffled_study.build()
    for mart in GRAINS:
        query = f"from marts.{mart} order by all"
        assert shuffled_study.sql(query).equals(built_study.sql(query)), mart


def test_control_sampling_is_uniform_in_dense_and_sparse_risk_sets(study, set_vars, tmp_path):
    """The share at risk is nearly 100% of the men, 5% of the women born in 1950, and 1% of those born in 1951."""
    claims = Claims([], [], [])
    day = date(2005, 7, 1)
    for sex, year, disenrolled_count, exit_year in (
        ("M", 1950, 0, 2001),
        ("F", 1950, 800, 2001),
        ("F", 1951, 4000, 2005),
    ):
        for kind, count, end in (
            ("case", 300, day),
            ("control", 40, day),
            ("gone", disenrolled_count, date(exit_year, 2, 1)),
        ):
            people = [f"{kind} {sex}{year} {number}" for number in range(count)]
            claims.persons += [(person, sex, date(year, 1, 1), date(1995, 1, 1), end, None) for person in people]
            claims.diagnoses += [(person, day, "162.9", "inpatient") for person in people if kind == "case"]
    set_vars(study, washout_days=0)
    study.load_claims(claims.write(tmp_path))
    study.build()
    with duckdb.connect(study.directory.warehouse_path, read_only=True) as connection:
        controls = connection.sql(
            "select sex, birth_year, set_id, person_id from marts.cohort where not is_case and split = 'train'"
        ).fetchall()
    assert set(Counter(set_id for _, _, set_id, _ in controls).values()) == {4}
    for stratum in (("M", 1950), ("F", 1950), ("F", 1951)):
        draws = Counter(person for *person_stratum, _, person in controls if tuple(person_stratum) == stratum)
        assert len(draws) > 20
        assert chisquare(list(draws.values())).pvalue > 0.001
