"""Files of each layout give the expected people, spells and events. One study holds every case."""

import re
from datetime import date, datetime

import polars as pl
import pytest

from analytics import Study, UserError
from tests.claims_generator import write_csv
from warehouse.loaders.claims.column_records import validate_loaded_columns

PERSON_HEADER = "person_id,sex,birth_date,enrolled_from,enrolled_to"
OPEN_END = "2299-12-31"

# A diagnosis as a file spells it, and every name that it has.
IDENTITIES_BY_SPELLING = {
    "162": "icd9:162",
    "38.9": "icd9:0389",
    "v10.11": "icd9:V1011",
    "C34": "icd10:C34 icd9:162",
    "C16": "icd10:C16 icd9:151",
    "C34.9": "icd10:C349 icd9:1629",
    "D45": "icd10:D45 icd9:2384",
    "I10": "icd10:I10 icd9:401",
    "I10X": "icd10:I10 icd9:401",
    "J44": "icd10:J44 icd9:496",
    "J44.-": "icd10:J44 icd9:496",
    "J44.1": "icd10:J441 icd9:49121",
    "J44.89": "icd10:J4489 icd9:496",
    "N18.30": "icd10:N1830 icd9:5853",
    "R05.9": "icd10:R059 icd9:7862",
    "E11.610": "icd10:E11610 icd9:25060 icd9:7135",
    "E11.9†": "icd10:E119 icd9:25000",
    "I48.0*": "icd10:I480 icd9:42731",
    "C7A.090": "icd10:C7A090 icd9:20921",
    "E14.9": "icd10:E149 icd9:250",
    "I64": "icd10:I64 icd9:436",
    "C50.9": "icd10:C509",
    "U07.1": "icd10:U071",
    "C34..00": "read:C34..00",
    "C109.": "read:C109.",
}
DAYS_BY_SPELLING = {
    "14 March 2007 10:30": "2007-03-14",
    "March 15, 2007 10:30": "2007-03-15",
    "Mar 16 2007 10:30AM": "2007-03-16",
    "17OCT2007:10:30:00": "2007-10-17",
    "2007-03-18T23:30:00Z": "2007-03-18",
    "19/3/2007 9:05": "2007-03-19",
    "2146-03-05": "2146-03-05",
}

SIMPLE_FILES = {
    "persons": f"""{PERSON_HEADER},death_date,observable,Smoking Status
        codes,F,1950,2000-01-01,,,,
        dates,F,2081-04-02,2140-01-01,2152-12-31,2204-06-01,,
        twice,M,1941,2005-01-01,2008-12-31,2008-03-01,,none
        twice,M,1941,2009-01-01,2013-12-31,2013-11-20,no,current
        9990.0,M,1950,2000-01-01,2010-12-31,,,
        9991,M,1950,2000-01-01,2010-12-31,,,""",
    "older_persons": f"{PERSON_HEADER}\n9991,M,1950,2000-01-01,",
    "diagnoses": """person_id,date,code,code_system
        9990,2005-01-01,496,
        9991.0,2005-01-01,13645005,SNOMED CT""",
    "prescriptions": "person_id,date,drug\ntwice,2006-01-01,r03bb04\ntwice,2006-01-02,00247037252",
    "procedures": "person_id,date,procedure,setting\ntwice,2006-01-03,33.24,inpatient",
    "measurements": """person_id,date,name,value
        twice,2006-01-04,BMI,27.5
        twice,2006-01-05,bmi,"27,25"
        twice,2006-01-06,bmi,refused""",
    "registry": """person_id,date,site,histology,behaviour
        twice,2010-01-01,C34.1,8140,2
        twice,2010-01-02,349,M-9699/3,
        twice,2010-01-03,C44.3,?,Malignant""",
    "patients": "patient_id,date_of_birth,sex,date_of_death\nehrql,1950-07-01,female,",
    "practice_registrations": """patient_id,start_date,end_date,practice_pseudo_id
        ehrql,2005-01-01,2011-03-04,11
        ehrql,2011-01-02,,12
        nobody,2011-01-02,,12""",
    "DE1_0_2008_Beneficiary": """DESYNPUF_ID,BENE_BIRTH_DT,BENE_DEATH_DT,BENE_SEX_IDENT_CD,BENE_HMO_CVRAGE_TOT_MONS
        synpuf,19300101,,1,3""",
    "synpuf_claims": """DESYNPUF_ID,CLM_FROM_DT,ICD9_DGNS_CD_1,ICD9_PRCDR_CD_1,HCPCS_CD_1
        synpuf,20080101,496,3324,
        synpuf,20080102,,,31628""",
    "synpuf_drugs": "DESYNPUF_ID,PDE_ID,SRVC_DT,PROD_SRVC_ID\nsynpuf,1,20080103,00223039502",
}

# The visit, the type and the status of a condition, and its care setting and whether it is provisional.
OMOP_CONDITIONS = {
    "float_visit": ("77.0", 32817, 0, "inpatient", False),
    "critical_care": (78, 32817, 0, "inpatient", False),
    "cardiac_care": (79, 32817, 0, "inpatient", False),
    "inside_stay": ("", 32817, 0, "inpatient", False),
    "after_stay": ("", 32817, 0, "outpatient", False),
    "claim_header": ("", 32855, 0, "inpatient", False),
    "unknown_visit": (80, 38000200, 0, "inpatient", False),
    "office": (81, 32817, 0, "outpatient", False),
    "admitting": (77, 32817, 4203942, "inpatient", True),
    "preliminary": (77, 32817, 32899, "inpatient", True),
}
OMOP_FILES = {
    "PERSON": "person_id,gender_concept_id,year_of_birth\n"
    + "\n".join(f"{person},8532.0,1950" for person in [*OMOP_CONDITIONS, "omop"]),
    "CONDITION_OCCURRENCE": "person_id,condition_start_date,condition_concept_id,condition_source_value,"
    "visit_occurrence_id,condition_type_concept_id,condition_status_concept_id\n"
    + "".join(
        f"{person},2012-06-12,0,162.9,{visit},{type_id},{status}\n"
        for person, (visit, type_id, status, *_) in OMOP_CONDITIONS.items()
    )
    + "omop,2010-01-01,255573,13645005,,,\nomop,2010-01-02,255573,J44.9,,,\nomop,2010-01-03,0,13645005,,,",
    "VISIT_OCCURRENCE": """visit_occurrence_id,person_id,visit_concept_id,visit_start_date,visit_end_date
        77,float_visit,9201,2012-06-12,2012-06-12
        78,critical_care,581379,2012-06-12,2012-06-12
        79,cardiac_care,581383,2012-06-12,2012-06-12
        80,unknown_visit,0,2012-06-12,2012-06-12
        81,office,9202,2012-06-12,2012-06-12
        82,inside_stay,9201,2012-06-10,2012-06-12
        83,after_stay,9201,2012-06-10,2012-06-11""",
    "DRUG_EXPOSURE": """person_id,drug_exposure_start_date,drug_concept_id,drug_source_value
        omop,2010-01-04,1118088,133""",
    "PROCEDURE_OCCURRENCE": """person_id,procedure_date,procedure_concept_id,procedure_source_value
        omop,2010-01-05,0,3324""",
    "MEASUREMENT": "person_id,measurement_date,measurement_concept_id,value_as_number\nomop,2010-01-06,3025315,48.1",
    "OBSERVATION": """person_id,observation_date,observation_concept_id,observation_source_value
        omop,2010-01-07,4058,V15.82
        omop,2010-01-08,4059,G8427""",
    "CONCEPT": 'concept_id\tconcept_name\tvocabulary_id\n255573\t"Chronic" obstructive lung disease\tSNOMED',
    "FACT_RELATIONSHIP": "domain_concept_id_1,fact_id_1,domain_concept_id_2,fact_id_2",
    "SOURCE_TO_CONCEPT_MAP": "source_code,source_concept_id,source_vocabulary_id,target_concept_id",
    "NOTE": "",
}

MEDS_ROWS = [
    (None, "GENDER//F", None),
    (None, "RACE//ASIAN", None),
    (datetime(1950, 3, 1), "MEDS_BIRTH", None),
    (datetime(2016, 2, 1), "DIAGNOSIS//ICD//9//496", None),
    (datetime(2017, 2, 1), "LAB//50912", 1.5),
    (datetime(2017, 2, 2), "ATC/R03BB04", None),
    (datetime(2018, 6, 10, 9), "HOSPITAL_ADMISSION//URGENT", None),
    (datetime(2018, 6, 11, 9), "DIAGNOSIS//ICD//10//C3490", None),
    (datetime(2018, 6, 12, 9), "HOSPITAL_DISCHARGE//HOME", None),
    (datetime(2019, 2, 1), "ICD10CM//J44.9", None),
    (datetime(2019, 6, 1), "MEDS_DEATH", None),
]

# Each extract has its own mapping, and gives its person an outpatient 496 and then an inpatient 162.9.
MAPPED_EXTRACTS = {
    "by_date": (
        {"person_id": "BENE_ID", "code": ["DX1", "DX2"], "admission_date": "ADMITTED"},
        {
            "carrier": "BENE_ID,date,DX1\nby_date,2017-01-01,496",
            "facility": "BENE_ID,date,ADMITTED,DX1,DX2\nby_date,2019-01-01,2019-01-01,,1629",
        },
    ),
    "by_value": (
        {"person_id": "member", "setting": "claim_type", "inpatient_values": "Institutional"},
        {
            "claims": """member,date,code,claim_type
                by_value,2017-01-01,496,professional
                by_value,2019-01-01,1629,institutional"""
        },
    ),
    "by_file": (
        {"person_id": "subscriber", "inpatient_files": "ip_*.csv"},
        {
            "op_2017": "subscriber,date,code\nby_file,2017-01-01,496",
            "IP_2019": "subscriber,date,code\nby_file,2019-01-01,1629",
        },
    ),
}
EVENT_MODEL = "select 9990 as person_id, date '2006-01-01' as date, 'measurement' as kind, 'fev1' as code, 2.5 as value"


def write_files(directory, contents_by_name):
    directory.mkdir(parents=True, exist_ok=True)
    for name, content in contents_by_name.items():
        (directory / f"{name}.csv").write_text("".join(f"{line.strip()}\n" for line in content.splitlines()))
    return directory


def write_meds(directory):
    for name in ("data", "metadata"):
        (directory / name).mkdir(parents=True)
    events = pl.DataFrame(MEDS_ROWS, ["time", "code", "numeric_value"], orient="row").with_columns(subject_id=1)
    events.write_parquet(directory / "data" / "0.parquet")
    pl.DataFrame({"subject_id": [1], "split": ["train"]}).write_parquet(directory / "metadata/subject_splits.parquet")


@pytest.fixture(scope="module")
def built_study(copy_cached_directory, set_vars):
    def create_study(directory):
        study = Study.init(directory)
        data_directory = write_files(directory / "data", SIMPLE_FILES)
        write_files(data_directory / "cdm", OMOP_FILES)
        write_meds(data_directory / "meds")
        rows = [("codes", date(2020, 1, 1 + index), code) for index, code in enumerate(IDENTITIES_BY_SPELLING)]
        rows += [("dates", day, "496") for day in DAYS_BY_SPELLING]
        write_csv(data_directory / "spellings.csv", ["person_id", "date", "code"], rows)
        members = "".join(f"\n{name},F,1950,2000-01-01," for name in MAPPED_EXTRACTS)
        study.load_claims(write_files(data_directory, {"members": PERSON_HEADER + members}))
        for name, (mapping, files) in MAPPED_EXTRACTS.items():
            set_vars(study, claims_columns={"diagnoses": mapping})
            study.load_claims(write_files(directory / name, files))
        (directory / "models" / "spirometry.sql").write_text(EVENT_MODEL)
        set_vars(study, event_models="spirometry")
        study.build()

    return Study(copy_cached_directory("events", create_study))


def read_events(study, person_id, *columns):
    """Return `columns` of the person's events in date order. `names` is every identity of the event's code."""
    return study.sql(
        f"""
        select {", ".join(columns)} from intermediate.int_events
        join intermediate.int_codes using (code_id)
        join (
            select code_id, string_agg(system || ':' || code, ' ' order by system, code) as names
            from intermediate.int_code_identities group by code_id
        ) using (code_id)
        where person_id = '{person_id}' order by day, names
        """
    ).rows()


def read_person_rows(study, table, person_id, columns):
    query = f"select columns('{columns}')::varchar from intermediate.{table} where person_id = '{person_id}'"
    return study.sql(f"{query} order by all").rows()


def test_diagnosis_has_its_own_code_and_its_icd9_equivalents(built_study):
    actual_names = [names for (names,) in read_events(built_study, "codes", "names")]
    assert dict(zip(IDENTITIES_BY_SPELLING, actual_names, strict=True)) == IDENTITIES_BY_SPELLING


def test_dates_with_times_and_shifted_dates_are_parsed(built_study):
    assert read_events(built_study, "dates", "day::varchar") == [(day,) for day in sorted(DAYS_BY_SPELLING.values())]
    assert read_person_rows(built_study, "int_persons", "dates", "death_date") == [("2204-06-01",)]


def test_simple_layout_reads_drugs_procedures_and_measurements(built_study):
    assert read_events(built_study, "twice", "kind", "names", "care_setting", "value") == [
        ("drug", "drug:R03BB04", "outpatient", None),
        ("drug", "drug:00247037252", "outpatient", None),
        ("procedure", "procedure:3324", "inpatient", None),
        ("measurement", "measurement:bmi", "outpatient", 27.5),
        ("measurement", "measurement:bmi", "outpatient", 27.25),
        ("measurement", "measurement:bmi", "outpatient", None),
    ]


def test_ids_saved_as_floats_are_repaired_and_event_models_are_read(built_study):
    assert read_person_rows(built_study, "int_persons", "9990", "sex") == [("M",)]
    assert read_events(built_study, "9990", "names", "value") == [("icd9:496", None), ("measurement:fev1", 2.5)]
    assert read_events(built_study, "9991", "names") == [("snomed:13645005",)]


def test_conflicts_resolve_to_latest_death_and_stated_end(built_study):
    assert read_person_rows(built_study, "int_persons", "twice", "death_date") == [("2013-11-20",)]
    assert read_person_rows(built_study, "int_person_spells", "9991", "spell_to") == [("2010-12-31",)]


def test_rejected_rows_lists_conflicts_and_unused_values_and_nothing_else(built_study):
    assert built_study.sql("select file, scope, content from marts.rejected_rows order by file").rows() == [
        ("measurements.csv", "value", "twice, 2006-01-06, bmi, refused"),
        ("older_persons.csv", "value", "9991, 2000-01-01"),
        ("persons.csv", "value", "twice, 2008-03-01, 2013-11-20"),
        ("practice_registrations.csv", "surplus row", "nobody"),
        ("registry.csv", "value", "twice, 2010-01-03, C443, ?, MALIGNANT"),
    ]


def test_attribute_comes_from_earliest_spell(built_study):
    attributes = read_person_rows(built_study, "int_person_attributes", "twice", "name|value")
    assert attributes == [("smoking_status", "none")]


@pytest.mark.parametrize(
    ("person_id", "expected_spells"),
    [
        ("twice", [("2005-01-01", "2008-12-31", "true"), ("2009-01-01", "2013-12-31", "false")]),
        ("synpuf", [("2008-01-01", "2008-12-31", "false")]),
        ("ehrql", [("2005-01-01", "2011-03-04", "true"), ("2011-01-02", OPEN_END, "true")]),
        ("1", [("2016-02-01", "2019-06-01", "true")]),
    ],
)
def test_spells_have_expected_bounds_and_observability(built_study, person_id, expected_spells):
    assert read_person_rows(built_study, "int_person_spells", person_id, "spell|observable") == expected_spells


def test_registry_has_behaviour_and_histology(built_study):
    assert read_person_rows(built_study, "int_registry_tumours", "twice", "site|behaviour|histology") == [
        ("C341", "2", "8140"),
        ("C349", "3", "9699"),
        ("C443", "3", None),
    ]


def test_synpuf_procedures_and_drugs_are_events(built_study):
    expected_names = ["icd9:496", "procedure:3324", "procedure:31628", "drug:00223039502"]
    assert read_events(built_study, "synpuf", "names") == [(name,) for name in expected_names]


@pytest.mark.parametrize("person_id", OMOP_CONDITIONS)
def test_omop_condition_has_expected_setting_and_status(built_study, person_id):
    actual_events = read_events(built_study, person_id, "names", "care_setting", "is_provisional")
    assert actual_events == [("icd9:1629", *OMOP_CONDITIONS[person_id][3:])]


def test_omop_events_have_concepts_source_codes_and_titles(built_study):
    title = '"Chronic" obstructive lung disease'
    assert read_events(built_study, "omop", "kind", "names", "title", "value") == [
        ("diagnosis", "concept:255573", title, None),
        ("diagnosis", "concept:255573 icd10:J449 icd9:496", title, None),
        ("diagnosis", "snomed:13645005", None, None),
        ("drug", "concept:1118088", None, None),
        ("procedure", "procedure:3324", None, None),
        ("measurement", "concept:3025315", None, 48.1),
        ("diagnosis", "concept:4058 icd9:V1582", None, None),
        ("diagnosis", "concept:4059", None, None),
    ]


def test_meds_gives_person_attributes_and_events(built_study):
    assert read_person_rows(built_study, "int_persons", "1", "sex|date") == [("F", "1950-03-01", "2019-06-01")]
    assert read_person_rows(built_study, "int_person_attributes", "1", "name|value") == [("race", "ASIAN")]
    assert read_events(built_study, "1", "names", "care_setting", "value") == [
        ("icd9:496", "outpatient", None),
        ("measurement:lab//50912", "outpatient", 1.5),
        ("drug:R03BB04", "outpatient", None),
        ("procedure:HOSPITAL_ADMISSION//URGENT", "inpatient", None),
        ("icd10:C3490 icd9:1629", "inpatient", None),
        ("procedure:HOSPITAL_DISCHARGE//HOME", "inpatient", None),
        ("icd10:J449 icd9:496", "outpatient", None),
    ]


@pytest.mark.parametrize("person_id", MAPPED_EXTRACTS)
def test_claims_columns_marks_inpatient_claims(built_study, person_id):
    actual_events = read_events(built_study, person_id, "names", "care_setting")
    assert actual_events == [("icd9:496", "outpatient"), ("icd9:1629", "inpatient")]


def test_changed_claims_columns_stops_build_until_files_are_loaded_again(study, set_vars, tmp_path):
    write_files(tmp_path, {"persons": f"{PERSON_HEADER},death_dt\n1,M,1940,2000-01-01,,2006-01-01"})
    study.load_claims(tmp_path)
    mapping = {"persons": {"death_date": ["death_dt"]}}
    set_vars(study, claims_columns=mapping)
    with pytest.raises(UserError, match="claims_columns has changed since the load of persons.csv"):
        study.build()
    study.load_claims(tmp_path, replace=True)
    assert study.sql("select death_date from raw.persons").rows() == [("2006-01-01",)]
    with study.directory.connect() as connection:
        validate_loaded_columns(connection, mapping)


def test_tables_that_do_not_reconcile_fail_build_with_examples(study, set_vars, tmp_path):
    read_codes = ["C10..", "H33..", "G30..", "B22..", "C109.", "C1092"]
    files = {
        "people": "person_id,sex,birth_date\n0017,F,1950\n9.87654E+11,F,1950",
        "zeros": "person_id,date,code\n17,2005-01-01,496",
        "scientific": "person_id,date,code\n1.23457E+11,2005-01-01,496",
        "unknown": "person_id,date,code" + "\nX9,2005-01-01,496" * 20 + "\n0017,2005-01-01,496" * 980,
        "trace": "person_id,date,code" + "\nX8,2005-01-01,496" * 19,
        "weeks": "person_id,date,code" + "\n0017,week 9,486" * 25,
        "general_practice": "person_id,date,code" + "".join(f"\n0017,2005-01-01,{code}" for code in read_codes),
    }
    study.load_claims(write_files(tmp_path, files))
    (study.root / "models" / "undated.sql").write_text(
        "select '0017' as person_id, 'soon' as date, '496' as code from range(20)"
    )
    set_vars(study, event_models="undated")
    with pytest.raises(UserError) as error:
        study.build()
    message = " ".join(str(error.value).split())
    assert "zeros.csv has the id 17 where the files of people have 0017" in message
    assert "1 of 1 rows of scientific.csv were rejected because their people are in no file" in message
    assert "ids such as 9.87654E+11, which were rounded" in message
    assert "20 of 1000 rows of unknown.csv" in message
    assert "ids such as X9, and the files of people have ids such as 0017" in message
    assert "trace.csv" not in message
    assert re.search("25 of 25 rows of weeks.csv were rejected.*the date is not a date", message)
    assert "C1092 could be a Read code or ICD-10" in message
    assert "20 of 20 rows of model number 1 in event_models" in message
    assert "no enrolment spell" in message


def test_rejections_of_outcome_year_or_setting_fail_build_below_max_rejected_share(study, set_vars, tmp_path):
    persons = [(person_id, "F", 1950, "2000-01-01", "") for person_id in range(10)]
    rows = [(0, "2005-01-01", "496", "outpatient")] * 1000
    rows += [(0, "2005-01-01", "434.91", "inpatient")]
    rows += [(person_id, "unknown", "434.91", "inpatient") for person_id in range(4)]
    rows += [(5, "2005-01-01", "496", "hospital")] * 20
    rows += [(6, "2006-W09", "496", "outpatient")] * 20
    rows += [(7, "2007-W09", "496", "outpatient")] * 19
    write_csv(tmp_path / "persons.csv", PERSON_HEADER.split(","), persons)
    write_csv(tmp_path / "diagnoses.csv", ["person_id", "date", "code", "setting"], rows)
    tumours = [(0, "2005-01-01", "C34.1", "8140/3"), (1, "2005-01-01", "C34.1", "8140/3")]
    tumours += [(person_id, "unknown", "C34", "") for person_id in (0, 4, 5)]
    tumours += [(6, "2005-01-01", "C34,1", ""), ("X9", "2005-01-01", "C34.1", "")]
    # None of these rejected rows is a lung cancer.
    tumours += [(7, "unknown", "C18.9", ""), (8, "unknown", "C34.1", "8140/2"), (9, "unknown", "C34.1", "9699/3")]
    write_csv(tmp_path / "registry.csv", ["person_id", "date", "site", "histology"], tumours)
    set_vars(study, cohorts={"stroke": {"outcome": "stroke"}})
    study.load_claims(tmp_path)
    with pytest.raises(UserError) as error:
        study.build()
    message = " ".join(str(error.value).split())
    assert "cohort main, 4 people have the outcome in rejected rows, beside the 2 who" in message
    assert "cohort stroke, 3 people have the outcome in rejected rows, beside the 1 who" in message
    assert "20 of the 20 events with the setting hospital" in message
    assert "20 of the 20 events of the year 2006" in message
    assert "2007" not in message
    assert "more than max_rejected_share allows" not in message
