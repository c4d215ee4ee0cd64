"""One small study, written in seeded random forms, gives the same cohort or a refusal that names the cause.

All forms are in one warehouse, and share one build. Each has its own ids, and `match_on` keeps its controls its own.
"""

import bz2
import csv
import gzip
import io
import random
import zipfile
from datetime import date, time

import polars as pl
import pyreadstat
import pytest
import xlsxwriter

from analytics import UserError
from tests.claims_generator import HEADERS

SEED_COUNT = 24
# Every day is after the 12th, so each file shows its order of day and month.
START, END = date(2000, 1, 13), date(2012, 12, 31)
MALE_INDEX_DATE, FEMALE_INDEX_DATE = date(2008, 6, 15), date(2009, 3, 31)
PERSONS = [
    (0, "M", date(1950, 2, 13), START, None, None),
    (1, "M", date(1950, 12, 31), START, END, None),
    (2, "M", date(1950, 5, 14), START, MALE_INDEX_DATE, MALE_INDEX_DATE),
    (3, "M", date(1950, 5, 14), START, None, date(2008, 6, 14)),  # dies on the day before the index date
    (4, "F", date(1950, 2, 13), START, END, None),
    (5, "F", date(1950, 2, 13), START, None, None),
    (6, "F", date(1950, 2, 13), START, FEMALE_INDEX_DATE, None),
    (7, "F", date(1950, 2, 13), START, END, None),
]
DIAGNOSES = [
    (0, date(2008, 3, 16), "018.82", "outpatient"),  # the last day before lag_days
    (0, date(2008, 3, 17), "496", "outpatient"),
    (0, MALE_INDEX_DATE, "162.9", "inpatient"),
    (1, START, "250.00", "outpatient"),
    (2, date(2003, 4, 19), "V15.82", "inpatient"),
    (3, date(2003, 4, 19), "486", "outpatient"),
    (4, FEMALE_INDEX_DATE, "162.3", "outpatient"),
    (4, date(2009, 4, 30), "162.9", "outpatient"),  # confirms it after exactly 30 days
    (5, date(2005, 9, 21), "038.9", "inpatient"),
    (6, END, "162.9", "outpatient"),
    (7, date(2004, 7, 22), "153.9", "inpatient"),  # an earlier cancer
]
TABLES = {
    name: pl.DataFrame(rows, HEADERS[name], orient="row")
    for name, rows in (("persons", PERSONS), ("diagnoses", DIAGNOSES))
}
# The set, the person, the index date, the age and the diagnoses before that date.
EXPECTED_COHORT = [
    (0, 0, MALE_INDEX_DATE, 58, "icd9:018"),
    (0, 1, MALE_INDEX_DATE, 57, "icd9:250"),
    (0, 2, MALE_INDEX_DATE, 58, "icd9:V15"),
    (4, 4, FEMALE_INDEX_DATE, 59, None),
    (4, 5, FEMALE_INDEX_DATE, 59, "icd9:038"),
    (4, 6, FEMALE_INDEX_DATE, 59, None),
]
COHORT_QUERY = """
    select set_id, person_id, index_date, age, string_agg(feature, ' ' order by feature)
    from marts.cohort
    left join (from marts.features where feature like 'icd9:___') using (cohort, set_id, person_id)
    group by all
"""
ID_FORMATS = ["1{}", "1{}", "1{}", "00{}", "é{}", "-Kx{}", "O'Neil {}", "a,b;c{}"]
DATE_FORMATS = ["%Y-%m-%d", "%Y%m%d", "%d/%m/%Y", "%m/%d/%Y %H:%M", "%d%b%Y", "%d %B %Y", "%Y-%m-%dT23:30:00-08:00"]
SEX_LABELS = [["M", "F"], ["1", "2"], ["Male", "female"]]
PARTITION_COLUMNS = {"persons": "sex", "diagnoses": "setting"}
NOTES = ["", "seen", 'a 5" scar', "cough, fever; pain", "first line\nsecond line"]
TITLES = [[], [["Extract"], []], [['Extract of the "north"\nHospital A\n1 May']], [["Claims", "final"]]]
FOOTERS = [[], [[], ["Source: the insurer"]], [["(12 rows affected)"]]]
# Each fault changes the lines of a comma-separated file, and maps to the expected refusal.
FAULTS = {
    "quote that is not closed until": lambda lines: [lines[0] + ",note", *(line + ',"' for line in lines[1:])],
    "cells, but the header has": lambda lines: [*lines[:2], lines[2] + ",extra", *lines[3:]],
    "has two columns for": lambda lines: [lines[0] + ",Person ID", *lines[1:]],
    "could have the day or the month first": lambda lines: [*lines, "9,03/04/2007,486,outpatient"],
}


def build_grid(rng, frame):
    """Return the rows of a sheet: a title, the header, the data with empty rows and repeated headers, and a footer."""
    format_header = rng.choice([str, str.upper, lambda name: name.replace("_", " ").title()])
    header = list(map(format_header, frame.columns))
    rows = []
    for row in frame.rows():
        rows += [row, *rng.choice([[], [], [], [[]], [[""] * len(header)], [header]])]
    return [*rng.choice(TITLES), header, *rows, *rng.choice(FOOTERS)]


def write_text(rng, frame, path, encoding):
    stream = io.StringIO()
    quoting = rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
    writer = csv.writer(
        stream, delimiter=rng.choice(",;\t|"), lineterminator=rng.choice(["\n", "\r\n", "\r"]), quoting=quoting
    )
    dates = pl.col(pl.Date).cast(pl.Datetime).dt.strftime(rng.choice(DATE_FORMATS))
    writer.writerows(build_grid(rng, frame.with_columns(dates)))
    content = stream.getvalue().encode(encoding or rng.choice(["utf-8", "utf-8-sig"]))
    suffix = rng.choice([".csv", ".CSV", ".tsv", ".csv.gz", ".csv.bz2", ".zip"])
    if suffix == ".zip":
        with zipfile.ZipFile(path.with_suffix(suffix), "w") as archive:
            archive.writestr("export/table.csv", content)
    else:
        compress = {".csv.gz": gzip.compress, ".csv.bz2": bz2.compress}.get(suffix, bytes)
        path.with_suffix(suffix).write_bytes(compress(content))


def write_parquet(rng, frame, path):
    """The time of day and the zone put the date in UTC on another day."""
    hour, zone = rng.choice([(0, "Asia/Taipei"), (23, "America/Los_Angeles"), (12, None)])
    frame = frame.with_columns(pl.col(pl.Date).dt.combine(time(hour)).dt.replace_time_zone(zone))
    frame.with_columns(pl.col(pl.Int64).cast(pl.Decimal(38, 10))).write_parquet(path.with_suffix(".parquet"))


def write_table(rng, frame, path, encoding):
    frame = frame.with_columns(remark=pl.Series(rng.choices(NOTES, k=frame.height)))
    if "code" in frame.columns and rng.random() < 0.5:
        frame = frame.with_columns(pl.col("code").str.replace(".", "", literal=True))
    if frame["person_id"].str.contains(r"^1\d+$").all():
        frame = frame.cast({"person_id": rng.choice([pl.String, pl.Int64, pl.Float64])})
    frame = frame.select(rng.sample(frame.columns, frame.width))
    path.parent.mkdir(parents=True, exist_ok=True)
    match rng.choice(["text", "text", "text", "parquet", "xlsx", "dta"]):
        case "parquet":
            write_parquet(rng, frame, path)
        case "xlsx":
            with xlsxwriter.Workbook(path.with_suffix(".xlsx"), {"default_date_format": "dd/mm/yy"}) as workbook:
                sheet = workbook.add_worksheet()
                first_column = rng.randrange(3)
                for index, row in enumerate(build_grid(rng, frame)):
                    sheet.write_row(index, first_column, row)
        case "dta" if not encoding:
            pyreadstat.write_dta(frame.fill_null(""), path.with_suffix(".dta"))
        case _:
            write_text(rng, frame, path, encoding)


def list_person_ids(seed):
    return [ID_FORMATS[seed % len(ID_FORMATS)].format(f"{seed:02}{index}") for index in range(len(PERSONS))]


def write_form(seed, directory):
    """Write TABLES in the form that `seed` selects, and return its encoding."""
    rng = random.Random(seed)
    encoding = rng.choice([None, None, None, "cp1252", "utf-16"])
    for name, frame in TABLES.items():
        frame = frame.with_columns(person_id=pl.Series(list_person_ids(seed)).gather(frame["person_id"]))
        if name == "persons":
            sexes = pl.col("sex").replace(["M", "F"], rng.choice(SEX_LABELS))
            frame = frame.with_columns(sexes, form=pl.lit(f"form {seed}"))
        frame = frame.sample(fraction=1, shuffle=True, seed=seed)
        column = PARTITION_COLUMNS[name]
        match rng.choice(["whole", "parts", "partitions"]):
            case "whole":
                parts = {name: frame}
            case "parts":
                parts = {f"{name}_{index}": part for index, part in enumerate(frame.iter_slices(6))}
            case _:
                groups = frame.partition_by(column, as_dict=True, include_key=False)
                parts = {f"{name}/{column}={value}/part": part for (value,), part in groups.items()}
        for relative_path, part in parts.items():
            write_table(rng, part, directory / relative_path, encoding)
    return encoding


def test_every_form_gives_same_cohort(study, set_vars, tmp_path):
    directories_by_encoding = {}
    for seed in range(SEED_COUNT):
        directory = tmp_path / str(seed)
        directories_by_encoding.setdefault(write_form(seed, directory), []).append(directory)
    for encoding, directories in directories_by_encoding.items():
        study.load_claims(*directories, encoding=encoding)
    set_vars(study, match_on="form", controls_per_case=3, validation_fraction=1e-6, test_fraction=0)
    study.build()

    expected_rows = [
        (person_ids[set_index], person_ids[person_index], *values)
        for person_ids in map(list_person_ids, range(SEED_COUNT))
        for set_index, person_index, *values in EXPECTED_COHORT
    ]
    assert sorted(study.sql(COHORT_QUERY).rows()) == sorted(expected_rows)
    assert study.sql("from marts.rejected_rows").rows() == []
    row_counts = study.sql("select (select count(*) from raw.persons), (select count(*) from raw.diagnoses)").row(0)
    assert row_counts == (SEED_COUNT * len(PERSONS), SEED_COUNT * len(DIAGNOSES))


@pytest.mark.parametrize(("seed", "message"), list(enumerate(FAULTS)))
def test_form_with_fault_is_refused_with_its_cause(unbuilt_study, tmp_path, seed, message):
    encoding = write_form(seed, tmp_path)
    lines = FAULTS[message](TABLES["diagnoses"].write_csv().splitlines())
    (tmp_path / "faulty.csv").write_text("\n".join(lines), encoding or "utf-8")
    with pytest.raises(UserError, match=f"faulty.csv.*{message}"):
        unbuilt_study.load_claims(tmp_path, encoding=encoding)
    assert unbuilt_study.sql("from raw.files").is_empty()
