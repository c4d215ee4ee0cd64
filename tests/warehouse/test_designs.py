from datetime import date

import pytest
import yaml

from analytics import Study, UserError
from warehouse.build_state import BuildState
from warehouse.code_lists import has_overlap, validate_codes
from warehouse.designs import get_design, read_designs, register_cutoff_cohort
from warehouse.outcomes import read_outcome_catalog, resolve_outcome
from warehouse.settings import FORMAT_1_DEFAULTS, PRESETS


@pytest.fixture
def configure_study(tmp_path):
    """configure_study(**settings) replaces the vars of one unbuilt study, and returns its directory."""
    directory = Study.init(tmp_path).directory

    def write_vars(**settings):
        (tmp_path / "dbt_project.yml").write_text(yaml.safe_dump({"vars": settings}))
        return directory

    return write_vars


def read_build_state(directory):
    with directory.connect() as connection:
        return BuildState(connection, directory.read_settings())


def test_new_study_spells_out_no_outcome_specific_list(tmp_path):
    Study.init(tmp_path, outcome_icd9="433-434,436")
    settings = yaml.safe_load((tmp_path / "dbt_project.yml").read_text())["vars"]
    assert {name: settings[name] for name in FORMAT_1_DEFAULTS if settings[name]} == {
        "outcome_icd9": ["433-434", "436"]
    }


@pytest.mark.parametrize(
    "settings",
    [
        {"outcome_icd9": "433-434,436"},
        {"outcome_icd10": "I63-I64"},
        {"outcome": "stroke"},
        FORMAT_1_DEFAULTS | {"outcome_icd9": ["433-434,436"]},
        FORMAT_1_DEFAULTS | {"outcome_icd10": "I63-I64"},
        PRESETS["paper"] | {"outcome": "stroke"},
    ],
)
def test_stroke_brings_its_counterparts_and_sequelae_and_no_cancer_rule(configure_study, settings):
    design = get_design(configure_study(**settings), "main")
    for system, code in (("icd9", "434.91"), ("icd9", "436"), ("icd10", "I63.9"), ("icd10", "I64")):
        assert has_overlap(design.outcome_codes, {system: [code]})
    assert design.earlier_disease_codes == {"icd9": ["438", "V12.54"], "icd10": ["I69", "Z86.73"]}
    assert (design.is_cancer, design.outcome_sites, design.workup_days) == (False, [], 0)
    assert not has_overlap(design.non_feature_codes, {"icd9": ["140-239"]})


@pytest.mark.parametrize("settings", [{"outcome_icd9": 157}, {"outcome_icd10": "C25"}, {"outcome_sites": "C25"}])
def test_any_one_setting_defines_a_cancer(configure_study, settings):
    design = get_design(configure_study(**FORMAT_1_DEFAULTS | settings), "main")
    assert (design.outcome_icd9, design.outcome_icd10, design.outcome_sites) == (["157"], ["C25"], ["C25"])
    assert has_overlap(design.earlier_disease_codes, {"icd9": ["162.9"]}) and design.workup_days == 90
    assert has_overlap(design.non_feature_codes, {"icd9": ["230.9"]})


def test_cancer_defined_by_histology_has_no_registry_site():
    lymphoma = resolve_outcome(codes={"icd9": ["200-202"]})
    assert lymphoma.is_cancer and lymphoma.sites == []


def test_concept_takes_its_rules_from_source_codes_or_a_named_outcome():
    infarction = resolve_outcome(codes={"concept": ["443454"]}, concept_source_codes={"icd10": ["I63.9"]})
    assert infarction.earlier_disease_codes["icd10"] == ["I69", "Z86.73"] and not infarction.is_cancer
    assert resolve_outcome(codes={"concept": ["4115276"]}).is_cancer


@pytest.mark.parametrize("name", read_outcome_catalog()["outcomes"])
def test_named_outcome_has_valid_codes_that_agree_with_the_equivalence_mappings(name):
    outcome = resolve_outcome(name)
    for codes in (outcome.codes, outcome.earlier_disease_codes, outcome.excluded_codes, {"site": outcome.sites}):
        for system, ranges in codes.items():
            validate_codes(ranges, system)
    assert outcome.is_cancer == name.endswith("_cancer") == bool(outcome.sites)
    derived_codes = resolve_outcome(codes={"icd9": outcome.codes["icd9"]}).codes
    assert has_overlap({"icd10": derived_codes["icd10"]}, outcome.codes)


def test_cohort_inherits_settings_and_replaces_the_outcome(configure_study):
    changes = {"outcome_icd9": "410", "min_age": "null", "lag_days": "730"}
    designs = read_designs(configure_study(outcome="stroke", min_age=55, seed=7, cohorts={"infarction": changes}))
    infarction = designs["infarction"]
    assert (infarction.outcome, infarction.outcome_icd9) == (None, ["410"])
    assert (infarction.min_age, infarction.lag_days, infarction.seed) == (None, 730, 7)
    assert (designs["main"].min_age, designs["main"].lag_days) == (55, 90)


def test_cutoff_cohorts_are_stored_once_and_follow_their_base(configure_study):
    directory = configure_study(cohorts={"short": {"data_through": "2005-01-01"}})
    for base in ("main", "main", "short"):
        assert register_cutoff_cohort(directory, base, date(2008, 12, 31)) == f"{base}_through_2008_12_31"
    cutoffs = {name: str(design.data_through) for name, design in read_designs(directory).items() if design.base_cohort}
    assert cutoffs == {"main_through_2008_12_31": "2008-12-31", "short_through_2008_12_31": "2005-01-01"}
    with pytest.raises(UserError, match="no cohort short. The cohorts are main, main_through_2008_12_31;"):
        get_design(configure_study(), "short")


def test_code_lists_are_read_from_csv_files_as_text(configure_study, tmp_path):
    (tmp_path / "lists.csv").write_text("List,System,Code\ntb,ICD-9-CM,011.90\ntb,atc,J04A\nother,icd9,496\n")
    (tmp_path / "codes.csv").write_text("code,term\nJ44,COPD\n")
    directory = configure_study(code_lists={"tb": "lists.csv", "copd": {"icd10": "codes.csv", "icd9": 496}})
    assert get_design(directory, "main").resolved_code_lists == {
        "tb": {"icd9": ["011.90"], "drug": ["J04A"]},
        "copd": {"icd9": ["496"], "icd10": ["J44"]},
    }
    fingerprint = read_build_state(directory).compute_cohort_fingerprint("main")
    (tmp_path / "codes.csv").write_text("code,term\nJ44,COPD\n44,typo\n")
    assert read_build_state(directory).compute_cohort_fingerprint("main") != fingerprint
    with pytest.raises(UserError, match="code_lists.copd cannot be read from .*codes.csv: line 3: 44 is not a code"):
        read_designs(directory)
    (tmp_path / "codes.csv").unlink()
    with pytest.raises(UserError, match="codes.csv: No such file"):
        read_designs(directory)


def test_cohort_fingerprint_ignores_other_cohorts_and_format_1_defaults(configure_study):
    plain = read_build_state(configure_study())
    format_1 = read_build_state(configure_study(**FORMAT_1_DEFAULTS))
    with_cohort = read_build_state(configure_study(cohorts={"long_lag": {"lag_days": 730}}))
    fingerprint = plain.compute_input_fingerprint(["claims"])
    assert format_1.compute_input_fingerprint(["claims"]) == fingerprint
    assert with_cohort.compute_cohort_fingerprint("main") == fingerprint
    assert with_cohort.compute_cohort_fingerprint("long_lag") != fingerprint
    assert with_cohort.compute_input_fingerprint(["claims"]) != fingerprint
