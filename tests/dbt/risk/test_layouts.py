"""The same people, written in each layout, give the same cases, candidate controls and events."""

import gzip
import random
import zipfile
from dataclasses import replace
from datetime import date

import polars as pl
import pyreadstat
import pytest

from analytics import Study, UserError
from tests.claims_generator import HEADERS, Claims, generate_claims, write_csv

# Every layout can represent spells of whole calendar years, with no registry.
CLAIMS = generate_claims(7, 400, registry=False, whole_years=True)
ICD10_BY_ICD9 = {"486": "J18.9", "496": "J44.9", "250.00": "E11.9", "401.9": "I10", "162.9": "C34.90", "162.3": "C3411"}


def format_yyyymmdd(day):
    return day.strftime("%Y%m%d") if day else ""


def remove_dots(code):
    return code.replace(".", "")


def encode_fixed_width_record(length, fields):
    record = bytearray(b"\xa4" * length)  # Big5 bytes, which are not UTF-8
    for offset, (width, text) in fields.items():
        record[offset : offset + width] = text.ljust(width).encode()
    return bytes(record) + b"\r\n"


def write_synpuf(claims, directory):
    header = ["DESYNPUF_ID", "BENE_BIRTH_DT", "BENE_DEATH_DT", "BENE_SEX_IDENT_CD", "BENE_HI_CVRAGE_TOT_MONS"]
    for year in range(1990, 2060):
        rows = [
            (person, format_yyyymmdd(birth_date), format_yyyymmdd(death_date), "MF".index(sex) + 1, 12)
            for person, sex, birth_date, start, end, death_date in claims.persons
            if start.year <= year <= end.year
        ]
        write_csv(directory / f"DE1_0_{year}_Beneficiary_Summary_File.csv", header, rows)
    for setting, column in (("inpatient", "CLM_ADMSN_DT"), ("outpatient", "CLM_THRU_DT")):
        rows = [
            (person, format_yyyymmdd(day), "", "", remove_dots(code))
            for person, day, code, claim_setting in claims.diagnoses
            if claim_setting == setting
        ]
        write_csv(
            directory / f"{column}.csv",
            ["DESYNPUF_ID", "CLM_FROM_DT", column, "ICD9_DGNS_CD_1", "ICD9_DGNS_CD_2"],
            rows,
        )


def write_omop(claims, directory):
    people = {
        (person, 8507 if sex == "M" else 8532, birth_date.year, death_date)
        for person, sex, birth_date, _, _, death_date in claims.persons
    }
    write_csv(
        directory / "person.csv", ["person_id", "gender_concept_id", "year_of_birth"], [row[:3] for row in people]
    )
    write_csv(directory / "death.csv", ["person_id", "death_date"], [(row[0], row[3]) for row in people if row[3]])
    header = ["person_id", "observation_period_start_date", "observation_period_end_date"]
    write_csv(directory / "observation_period.csv", header, [(row[0], *row[3:5]) for row in claims.persons])
    header = ["PERSON_ID", "CONDITION_START_DATE", "CONDITION_SOURCE_VALUE", "VISIT_OCCURRENCE_ID"]
    write_csv(
        directory / "condition_occurrence.csv",
        header,
        [(*row[:3], index) for index, row in enumerate(claims.diagnoses)],
    )
    visits = [(index, 9201 if row[3] == "inpatient" else 9202) for index, row in enumerate(claims.diagnoses)]
    write_csv(directory / "visit_occurrence.csv", ["visit_occurrence_id", "visit_concept_id"], visits)
    write_csv(directory / "drug_exposure.csv", ["drug_exposure_id", "person_id"], [(1, claims.persons[0][0])])


def write_nhird(claims, directory):
    """Distribute the records over the fixed-width eras and the delimited files. A death ends enrolment."""
    files = {}
    for person, sex, birth_date, start, end, death_date in claims.persons:
        era = int(person[1:]) % 2
        end = min(end, death_date or end)
        if start > end:
            start = end = date(1980, 1, 1)  # a person who was never at risk is still in the data
        fields = {
            0: (32, person),
            71: (8, format_yyyymmdd(birth_date)[:6]),
            79: (1, sex),
            88: (10, ""),
            89 + era: (8, format_yyyymmdd(start)),
        }
        files.setdefault(f"ID{era}.DAT", []).append(
            encode_fixed_width_record(106, fields | {98: (8, format_yyyymmdd(end))})
        )
    eras = {
        "outpatient": [(299, 91, 67, 130, 5, 3), (300, 91, 67, 131, 5, 3), (377, 91, 67, 131, 15, 3)],
        "inpatient": [
            (492, 56, 103, 189, 5, 5),
            (493, 56, 104, 190, 5, 5),
            (494, 57, 105, 191, 5, 5),
            (633, 57, 105, 211, 15, 5),
        ],
    }
    delimited = {"inpatient": [], "outpatient": []}
    for number, (person, day, code, setting) in enumerate(claims.diagnoses):
        if number % 5 == 0:
            delimited[setting].append((person, format_yyyymmdd(day), "", remove_dots(code)))
            continue
        length, id_offset, date_offset, codes_offset, width, count = eras[setting][number % len(eras[setting])]
        codes = {
            codes_offset + index * width: (width, remove_dots(code) if index == number % count else "")
            for index in range(count)
        }
        files.setdefault(f"{length}.DAT", []).append(
            encode_fixed_width_record(length, {id_offset: (32, person), date_offset: (8, format_yyyymmdd(day))} | codes)
        )
    write_csv(directory / "H_NHI_OPDTE.csv", ["ID", "FUNC_DATE", "ICD9CM_1", "ICD9CM_2"], delimited["outpatient"])
    write_csv(directory / "H_NHI_IPDTE.csv", ["ID", "IN_DATE", "ICD9CM_1", "ICD9CM_2"], delimited["inpatient"])
    for name, records in files.items():
        (directory / name).write_bytes(b"".join(records))


CUSTOM_COLUMNS = {
    "persons": {"person_id": "Member No", "sex": "gender"},
    "diagnoses": {"person_id": "Member No", "date": "seen", "code": ["dx1", "dx2"], "setting": "place"},
}


def write_custom_extract_with_icd10_transition(claims, directory):
    write_csv(directory / "members.csv", ["Member No", "gender", *HEADERS["persons"][2:]], claims.persons)
    rows = [
        (person, day, "", ICD10_BY_ICD9.get(code, code) if day.year >= 2005 else code, setting)
        for person, day, code, setting in claims.diagnoses
    ]
    write_csv(directory / "visits.csv", ["Member No", "seen", "dx1", "dx2", "place"], rows)


def write_mixed_formats(claims, directory):
    """Distribute the rows over files that differ in file format and in the formats of dates, sexes and codes."""
    formats = [
        ("%d/%m/%Y", {"M": "1", "F": "2"}, remove_dots),
        ("%m/%d/%Y %H:%M", {"M": "Male", "F": "female"}, str.lower),
        ("%d%b%Y", {"M": " m ", "F": " f "}, " {} ".format),
        ("%Y%m%d", {"M": "M", "F": "F"}, str),
        ("%Y-%m-%dT%H:%M:%S", {"M": "M", "F": "F"}, lambda code: code.replace(".", ",")),
    ]
    for name, rows in claims.get_tables().items():
        for format_index, (date_format, sex_labels, format_code) in enumerate(formats):
            formatted_rows = [
                [
                    cell.strftime(date_format)
                    if isinstance(cell, date)
                    else format_code(cell)
                    if column == "code"
                    else sex_labels.get(cell, cell)
                    for column, cell in zip(HEADERS[name], row, strict=True)
                ]
                for row in rows[format_index :: len(formats)]
            ]
            padded = [[f" {row[0]} ", *row[1:]] for row in formatted_rows]
            path = write_csv(
                directory / f"{name} é [{format_index}].csv", HEADERS[name], padded, delimiter=";\t|,;"[format_index]
            )
            frame = pl.DataFrame(formatted_rows, HEADERS[name], orient="row", infer_schema_length=None)
            if format_index == 0:
                path.write_text(f"\ufeffClaims, final\n\n{path.read_text()};;\n\nSource: made up\n")
            elif format_index == 1:
                with zipfile.ZipFile(path.with_suffix(".zip"), "w") as archive:
                    archive.write(path, path.name)
            elif format_index == 2:
                frame.write_excel(path.with_suffix(".xlsx"))
            elif format_index == 3:
                pyreadstat.write_dta(frame.fill_null(""), path.with_suffix(".dta"))
            else:
                path.with_suffix(".csv.gz").write_bytes(gzip.compress(path.read_bytes()))
            if format_index:
                path.unlink()


# The letter of a layout starts its ids, so that one study and one build serve all layouts.
WRITERS_BY_LETTER = {
    "S": Claims.write,
    "D": write_synpuf,
    "O": write_omop,
    "N": write_nhird,
    "C": write_custom_extract_with_icd10_transition,
    "M": write_mixed_formats,
}
# These determine the cohort and its features, except for the seeded hash of the id that samples and splits.
COHORT_INPUT_QUERIES = {
    "cases": "select person_id, sex, birth_year, index_date, failed_criterion from intermediate.int_cases",
    "candidates": """
        select person_id, sex, birth_year, eligible_from, eligible_to, outcome_date, ever_has_disease
        from intermediate.int_eligibility where eligible_from <= eligible_to
    """,
    "events": """
        select person_id, day, care_setting, left(code, 3)
        from intermediate.int_events join intermediate.int_code_identities using (code_id) where system = 'icd9'
    """,
}


@pytest.fixture(scope="module")
def layout_study(copy_cached_directory, create_empty_study, set_vars):
    def create_study(directory):
        study = Study(create_empty_study().root.rename(directory))
        for letter, write_layout in WRITERS_BY_LETTER.items():
            tables = CLAIMS.get_tables().items()
            claims = replace(
                CLAIMS, **{name: [(letter + row[0][1:], *row[1:]) for row in rows] for name, rows in tables}
            )
            write_layout(claims, directory / letter)
        study.load_claims(*(directory / letter for letter in WRITERS_BY_LETTER if letter != "C"))
        set_vars(study, claims_columns=CUSTOM_COLUMNS)
        study.load_claims(directory / "C")
        study.build()

    return Study(copy_cached_directory("layouts", create_study))


@pytest.mark.parametrize("name", COHORT_INPUT_QUERIES)
def test_every_layout_gives_same_cohort_inputs_as_simple_layout(layout_study, name):
    rows_by_letter = {letter: [] for letter in WRITERS_BY_LETTER}
    for person_id, *values in layout_study.sql(f"{COHORT_INPUT_QUERIES[name]} order by all").rows():
        rows_by_letter[person_id[0]].append((person_id[1:], *values))
    assert len(rows_by_letter["S"]) > 50
    for letter, rows in rows_by_letter.items():
        assert rows == rows_by_letter["S"], WRITERS_BY_LETTER[letter].__name__


def test_every_layout_gives_birth_dates_at_its_precision_and_no_rejections(layout_study):
    birth_dates = layout_study.sql(
        "select distinct left(person_id, 1), strftime(birth_date, '%m-%d') from intermediate.int_persons"
    )
    assert sorted(birth_dates.rows()) == sorted((dict.fromkeys(WRITERS_BY_LETTER, "07-01") | {"N": "07-15"}).items())
    assert layout_study.sql("from marts.rejected_rows").rows() == []


def test_icd10_codes_are_mapped_and_ambiguous_codes_are_rejected(study, tmp_path):
    header = ["person_id", "date", "code", "code_system"]
    files = {
        "crossing": [
            ("2010-01-01", "250.00", ""),
            ("2009-01-01", "E8809", ""),
            ("2016-02-01", "J449", ""),
            ("2017-01-01", "E8809", ""),
        ],
        "overlapping": [
            ("2012-01-01", "I10", ""),
            ("2014-01-01", "4019", ""),
            ("2013-01-01", "E8809", ""),
            ("2013-01-02", "E88.09", ""),
        ],
        "with_system": [
            ("2011-01-01", "E8809", "ICD-10-CM"),
            ("2011-01-02", "E8809", "9"),
            ("2011-01-03", "U07.1", "10"),
            ("2011-01-04", "C34", "10"),
        ],
    }
    for name, rows in files.items():
        write_csv(tmp_path / f"{name}.csv", header, [("P", *row) for row in rows])
    write_csv(tmp_path / "persons.csv", HEADERS["persons"], [("P", "M", "1950", "2000-01-01", "", "")])
    write_csv(
        tmp_path / "H_NHI_ENROL.csv",
        ["ID", "ID_S", "ID_BIRTH_Y", "PREM_YM"],
        [("T", 2, 1950, 200101), ("T", 2, 1950, 200102)],
    )
    write_csv(
        tmp_path / "H_NHI_OPDTE.csv",
        ["ID", "FUNC_DATE", "ICD9CM_1", "ICD9CM_2"],
        [("T", 20010199, "A323", "486"), ("T", 20160101, "E785", "")],
    )
    write_csv(tmp_path / "registry.csv", ["ID", "SEX", "DIAG_DT", "CASITE"], [("T", 2, 20179999, "C341")])
    (tmp_path / "HV.DAT").write_bytes(
        encode_fixed_width_record(
            317, {0: (32, "P"), 32: (5, "1629"), 37: (2, "01"), 48: (8, "20050607"), 293: (8, "20060101")}
        )
    )
    study.load_claims(tmp_path)
    study.build()
    assert dict(study.sql(
        """
        select day::varchar, left(code, case when code like 'E%' then 4 else 3 end)
        from intermediate.int_events left join intermediate.int_code_identities using (code_id) where system = 'icd9'
        """
    ).rows()) == {
        "2009-01-01": "E880", "2010-01-01": "250", "2016-02-01": "496", "2017-01-01": "273",
        "2012-01-01": "401", "2014-01-01": "401", "2013-01-02": "273",
        "2011-01-01": "273", "2011-01-02": "E880", "2011-01-04": "162", "2001-01-15": "486",
        "2016-01-01": "272",
    }  # fmt: skip
    assert study.sql("select file, scope, left(reason, 22) from marts.rejected_rows order by file").rows() == [
        ("H_NHI_OPDTE.csv", "code", "an A-code, which is no"),
        ("overlapping.csv", "row", "the code is in both IC"),
    ]
    assert study.sql(
        """
        select any_value(death_date)::varchar, max(spell_to)::varchar, any_value(day)::varchar
        from intermediate.int_persons
        join intermediate.int_person_spells using (person_id)
        join intermediate.int_registry_tumours using (person_id)
        group by person_id order by person_id
        """
    ).rows() == [
        ("2006-01-01", "2299-12-31", "2005-06-07"),
        (None, "2001-02-28", "2017-07-01"),
    ]


def find_unreconciled_files(study):
    """Return the files whose row count differs from their rejected rows plus an independent count of used rows."""
    return study.sql(
        """
        with known as (select person_id from intermediate.int_persons),
        events as (
            select file_id, row_id from staging.stg_event_rows as claims
            semi join known using (person_id)
            join intermediate.int_code_eras as eras using (file_id, date)
            join intermediate.int_claim_codes as codes
                on (claims.kind, claims.code, claims.code_system, claims.concept_id, claims.setting)
                is not distinct from (codes.kind, raw_code, codes.code_system, codes.concept_id, codes.setting)
            where day is not null and rejection_reason is null and (not is_ambiguous or codes.system = eras.system)
        ),
        used as (
            select file_id from events where row_id is null
            union all select file_id from (select distinct * from events where row_id is not null)
            union all select file_id from intermediate.int_person_rows semi join known using (person_id)
                where rejection_reason is null
            union all select file_id from intermediate.int_registry_rows where rejection_reason is null
        )
        select name from raw.files
        where raw_table not in ('omop_concept', 'omop_visit_occurrence')
            and row_count <> (select count(*) from used where used.file_id = files.file_id) + (
                select count(*) from intermediate.rejected_claims as rejected
                where rejected.file_id = files.file_id and scope like '%row'
            )
        """
    )["name"].to_list()


def test_row_counts_reconcile_and_excess_rejections_fail_build(study, set_vars, tmp_path):
    expected_row_counts = {}
    for seed in range(8):
        rng = random.Random(seed)
        claims = generate_claims(seed, 60)
        for name, rows in claims.get_tables().items():
            rows = [[f"{seed}{row[0]}", *row[1:]] for row in rows]
            for row in rng.sample(rows, len(rows) // 5):
                row[rng.randrange(len(row))] = rng.choice(["", "?", "42", "2007-02-30", "1800-01-01", "OTHER", "F"])
            header = HEADERS[name]
            if name == "diagnoses" and seed % 2:
                header = [*header, "dx2"]
                rows = [[*row, rng.choice(["", "486", "XX000"])] for row in rows]
            expected_row_counts[write_csv(tmp_path / f"{name}{seed}.csv", header, rows).name] = len(rows)
    set_vars(study, claims_columns={"diagnoses": {"code": ["code", "dx2"]}})
    study.load_claims(tmp_path)
    with pytest.raises(UserError, match=r"rows of \S+ were rejected.*most common reason"):
        study.build()
    assert dict(study.sql("select name, row_count from raw.files").rows()) == expected_row_counts
    assert find_unreconciled_files(study) == []
    with pytest.raises(UserError, match="failed or did not finish"):
        study.select()


def test_public_files_load_with_reconciled_row_counts(study, shared_data):
    directories = [shared_data / "claims" / name for name in ("omop_50", "synpuf_500", "nhird_layout")]
    study.load_claims(*directories)
    study.build()
    assert find_unreconciled_files(study) == []
    assert study.sql("select count(*) from intermediate.int_persons").item() == 550
    assert study.sql("select count(*) from marts.rejected_rows where file like 'CD_2004%'").item() == 5
    # The number of lines in the Prescription_Drug_Events file, without its header.
    drug_events = "intermediate.int_events join intermediate.int_codes using (code_id) where kind = 'drug'"
    assert study.sql(f"select count(*) from {drug_events}").item() == 22_474


@pytest.mark.parametrize(
    ("name", "person_count", "surplus_spell_count", "concept", "title"),
    [
        ("gibleed", 2694, 2649, "4027663", "Peptic ulcer"),
        ("Synthea27Nj_5.4.zip", 28, 0, "372328", "Otitis media"),
    ],
)
def test_whole_omop_export_builds(study, shared_data, name, person_count, surplus_spell_count, concept, title):
    study.load_claims(shared_data / "claims" / name)
    study.build()
    assert find_unreconciled_files(study) == []
    assert study.sql("select count(*) from intermediate.int_persons").item() == person_count
    assert study.sql("select scope from marts.rejected_rows").rows() == [("surplus row",)] * surplus_spell_count
    assert study.sql(f"select title from intermediate.int_codes where code = '{concept}'").item() == title
    assert study.sql("select count(distinct kind) from intermediate.int_codes").item() == 4
