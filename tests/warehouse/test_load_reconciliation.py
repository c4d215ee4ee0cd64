"""A load stores every file, row and column that it is given, or names it, or is refused."""

import bz2
import gzip
import io
import lzma
import zipfile
from compression import zstd
from datetime import UTC, datetime
from decimal import Decimal
from unittest.mock import Mock

import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter
from PIL import Image

from analytics import UserError
from tests.manual import read_code_blocks
from warehouse.files import reading
from warehouse.loaders import tables

HEADER = "person_id,date,code\n"
GBD_HEADER = "measure,location,sex,age,metric,year,val"


@pytest.fixture(scope="module")
def shared_study(create_unbuilt_study):
    return create_unbuilt_study()


@pytest.fixture
def study(shared_study):
    yield shared_study
    with shared_study.directory.connect(write=True) as connection:
        connection.execute("delete from raw.diagnoses; delete from raw.gbd; delete from raw.files")


def write_file(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def read_rows(study, query):
    return study.directory.query_dataframe(f"{query} order by all").rows()


@pytest.mark.parametrize(
    ("name", "notes"),
    [("ditto.csv", ['"', "ok", '"']), ("inches.csv.gz", ['"COPD per GP', "ok", "height 5'10\""])],
)
def test_stray_quotes_that_enclose_rows_are_refused_with_line_numbers(study, tmp_path, name, notes):
    content = ("person_id,date,code,note\n" + "".join(f"1,2007-03-04,486,{note}\n" for note in notes)).encode()
    path = write_file(tmp_path / name, gzip.compress(content) if name.endswith(".gz") else content)
    with pytest.raises(UserError, match=f"{name} line 2 has a quote that is not closed until line 4"):
        study.load_claims(path)


def test_note_with_line_breaks_and_commas_is_one_row(study, tmp_path):
    content = 'person_id,date,code,note\n1,2007-03-04,486,"Seen.\nCough, fever, pain, fatigue"\n2,2007-03-04,486,\n'
    assert study.load_claims(write_file(tmp_path / "a.csv", content)).headline == "Loaded 2 rows from 1 file."


def test_rows_that_the_reader_loses_are_detected(study, tmp_path, monkeypatch):
    monkeypatch.setattr(tables, "build_rows_query", lambda batch: f"{reading.build_rows_query(batch)} limit 1")
    with pytest.raises(UserError, match="a.csv cannot be read as a table"):
        study.load_claims(write_file(tmp_path / "a.csv", HEADER + "1,2007-03-04,486\n2,2007-03-04,486\n"))


@pytest.mark.parametrize("line_ending", ["\n", "\r\n", "\r"])
def test_regular_file_is_counted_across_blocks_and_not_normalized(study, tmp_path, monkeypatch, line_ending):
    monkeypatch.setattr(reading, "COUNT_BLOCK_BYTES", 3)
    monkeypatch.delattr(tables, "normalize_csv")
    content = f"Title\n\n{HEADER}1,2007-03-04,486\n\n,,\n{HEADER}22,2007-03-04,486\n\n(2 rows affected)"
    summary = study.load_claims(write_file(tmp_path / "a.csv", content.replace("\n", line_ending)))
    assert summary.headline == "Loaded 2 rows from 1 file."
    assert summary.notes[0] == (
        "Ignored in a.csv: lines above the header (1); rows that repeat the header or are empty in the columns "
        "read (2); footer rows (1)."
    )


def test_workbook_with_line_breaks_in_title_and_header_loads_every_row(study, tmp_path):
    rows = [["Claims\nHospital A\n1 May\nConfidential"], ["Person\nID", "date", "code"]]
    rows += [[f"p{index}", "2007-03-04", "486"] for index in range(10)]
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as workbook:
        sheet = workbook.add_worksheet()
        for index, row in enumerate(rows):
            sheet.write_row(index, 0, row)
    study.load_claims(tmp_path / "a.xlsx")
    assert read_rows(study, "select person_id from raw.diagnoses") == [(f"p{index}",) for index in range(10)]


def test_guide_shows_real_output(unbuilt_study, run_command):
    guide, root = "docs/files.md", unbuilt_study.root
    write_file(root / "extract" / "visits.csv", *read_code_blocks(guide, "csv"))
    write_file(root / "extract" / "visits_2008", HEADER)
    write_file(root / "extract" / "persons.csv", "person_id,sex,birth_date\n0017,F,1950\n0018,M,1941\n")
    commands = "".join(read_code_blocks(guide)).splitlines()
    output = "".join(run_command(*command.split(), cwd=root).stdout for command in commands)
    assert all(block in output for block in read_code_blocks(guide, "text")), output
    assert unbuilt_study.sql("select name from raw.files").rows() == [("persons.csv",)]


@pytest.mark.parametrize("second_header", ["date,person_id,code", "Person_ID,Date,drug"])
def test_second_header_with_other_columns_is_refused(study, tmp_path, second_header):
    path = write_file(tmp_path / "a.csv", f"{HEADER}1,2007-03-04,486\n{second_header}\n2,2007-03-04,496\n")
    with pytest.raises(UserError, match="a.csv has a second header, with '(date|drug)' in the column"):
        study.load_claims(path)


def test_files_that_a_table_format_has_not_committed_are_never_loaded(study, tmp_path):
    write_file(tmp_path / "part-0.csv", f"{HEADER}1,2007-03-04,486\n")
    write_file(tmp_path / "_temporary" / "part-1.csv", f"{HEADER}2,2007-03-04,486\n")
    summary = study.load_claims(tmp_path)
    assert summary.headline == "Loaded 1 row from 1 file."
    assert "_temporary/part-1.csv" in str(summary)
    write_file(tmp_path / "_delta_log" / "0.json", "{}")
    with pytest.raises(UserError, match="is a Delta or Iceberg table"):
        study.load_claims(tmp_path)


@pytest.mark.parametrize("suffix", ["parquet", "dta"])
def test_id_that_a_float_has_rounded_is_stored_in_scientific_notation(study, tmp_path, suffix):
    """The build stops at that notation."""
    person_ids = pd.Series([123456789, None], dtype="float32")
    frame = pd.DataFrame({"person_id": person_ids, "date": "2007-03-04", "code": "486"})
    (frame.to_stata if suffix == "dta" else frame.to_parquet)(tmp_path / f"a.{suffix}")
    study.load_claims(tmp_path)
    assert read_rows(study, "select person_id from raw.diagnoses") == [("1.23456792e+08",), (None,)]


def test_irregular_files_of_different_layouts_need_one_retry(study, tmp_path, monkeypatch):
    for index in range(4):
        write_file(tmp_path / f"{index}.csv", f'person_id,date,code,note{index}\n1,2007-03-04,486,"a\nb"\n')
    open_transaction = Mock(wraps=tables.open_load_transaction)
    monkeypatch.setattr(tables, "open_load_transaction", open_transaction)
    assert study.load_claims(tmp_path).headline == "Loaded 4 rows from 4 files."
    assert open_transaction.call_count == 2


def test_ignored_columns_are_named(study, tmp_path):
    path = write_file(tmp_path / "a.csv", "person_id,date,code,dx_other,,ward\n1,2007-03-04,486,496,x,3\n")
    assert study.load_claims(path).notes[0] == (
        "Ignored in a.csv: the columns dx_other, ward; columns with no header (1)."
    )
    assert read_rows(study, "select ignored_columns from raw.files") == [(["dx_other", "", "ward"],)]


def test_every_file_of_a_directory_is_read_or_named(study, tmp_path):
    def encode_row(person_id):
        return f"{HEADER}{person_id},2007-03-04,486\n".encode()

    directory = tmp_path / "extract"
    for suffix, module in {"bz2": bz2, "xz": lzma, "zst": zstd}.items():
        write_file(directory / f"a.csv.{suffix}", module.compress(encode_row(suffix)))
    pl.read_csv(io.BytesIO(encode_row("pq"))).write_parquet(directory / "a.pq")
    (directory / "link").symlink_to(write_file(tmp_path / "elsewhere" / "a.csv", encode_row("link")).parent)
    (directory / "cycle").symlink_to(directory)
    (directory / "broken.csv").symlink_to(tmp_path / "missing.csv")
    for name in ("no_suffix", ".hidden.csv", ".DS_Store"):
        write_file(directory / name, encode_row(name))
    with zipfile.ZipFile(directory / "a.zip", "w") as archive:
        archive.writestr("b.csv", encode_row("zip"))
        archive.writestr("b.rds", "")
    summary = study.load_claims(directory)
    expected = ["bz2", "link", "pq", "xz", "zip", "zst"]
    assert read_rows(study, "select person_id from raw.diagnoses") == [(name,) for name in expected]
    assert ": extract/.hidden.csv, extract/a.zip/b.rds, extract/broken.csv, extract/no_suffix. " in str(summary)


def test_image_load_names_other_files_sheets_columns_and_footers(unbuilt_study, tmp_path):
    Image.new("L", (4, 4)).save(tmp_path / "a.png")
    write_file(tmp_path / "b.pdf", "")
    assert "Not listed as images: b.pdf." in unbuilt_study.load_images(tmp_path, "directory").notes
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as workbook:
        workbook.add_worksheet("about").write(0, 0, "Scans of 2024")
        sheet = workbook.add_worksheet("list")
        for index, row in enumerate([["path", "grade"], ["a.png", "2"], ["Exported in May"]]):
            sheet.write_row(index, 0, row)
    assert unbuilt_study.load_images(tmp_path / "a.xlsx", "manifest").notes[:2] == [
        "Skipped a.xlsx [about], which lists no images.",
        "Ignored in a.xlsx [list]: the column grade; footer rows (1).",
    ]


def test_partition_directories_are_columns(study, tmp_path):
    claims = {"person_id": ["1"] * 2, "date": ["2007-03-04"] * 2, "code": ["486"] * 2}
    pq.write_to_dataset(pa.table(claims | {"setting": ["inpatient", None]}), tmp_path / "claims", ["setting"])
    write_file(tmp_path / "claims" / "date=2024-01-01" / "setting=outpatient" / "a.csv", f"{HEADER}2,2008-01-01,486")
    study.load_claims(tmp_path / "claims")
    assert read_rows(study, "select person_id, date, setting from raw.diagnoses") == [
        ("1", "2007-03-04", "inpatient"),
        ("1", "2007-03-04", None),
        ("2", "2008-01-01", "outpatient"),
    ]
    estimates = pl.read_csv(f"{GBD_HEADER}\nDeaths,Peru,Male,40-44,Number,1990,5".encode())
    estimates = estimates.join(pl.DataFrame({"cause": ["Breast", "Trachea/lung cancer"]}), how="cross")
    pq.write_to_dataset(estimates.to_arrow(), tmp_path / "gbd", ["cause", "year"])
    study.load_gbd(tmp_path / "gbd")
    assert read_rows(study, "select cause, year from raw.gbd") == [("Breast", "1990"), ("Trachea/lung cancer", "1990")]


def test_parquet_time_is_read_in_its_own_zone_and_decimal_id_as_integer(study, tmp_path):
    expected_times = {
        "-03:30": "2009-12-31 12:30:00",
        "America/Chicago": "2009-12-31 10:00:00",
        "Asia/Taipei": "2010-01-01 00:00:00",
        "UTC": "2009-12-31 16:00:00",
    }
    for index, zone in enumerate(expected_times):
        columns = {
            "person_id": pa.array([Decimal(100 + index)], pa.decimal128(38, 10)),
            "date": pa.array([datetime(2009, 12, 31, 16, tzinfo=UTC)], pa.timestamp("us", zone)),
            "code": pa.array([Decimal("250.00")], pa.decimal128(5, 2)),
        }
        pq.write_table(pa.table(columns), tmp_path / f"{index}.parquet")
    study.load_claims(tmp_path)
    assert read_rows(study, "select person_id, date, code from raw.diagnoses") == [
        (str(100 + index), time, "250.00") for index, time in enumerate(expected_times.values())
    ]


@pytest.mark.parametrize(
    ("column", "files", "is_refused"),
    [
        ("tumour_group", [[(1990, 5, "Lung"), (1991, 500, "Breast")]], True),
        ("tumour_group", [[(1990, 5, "Lung")], [(1991, 500, "Breast")]], True),
        ("stage", [[(1990, 5, "1"), (1990, 7, "2")]], True),
        ("provider", [[(1990, 5, "IHME"), (1991, 6, "IHME")]], False),
        ("sample_size", [[(1990, 5, "100"), (1991, 6, "120")]], False),
        ("remark", [[(1990, 5, "revised"), (1991, 6, ""), (1992, 6, "provisional")]], False),
    ],
)
def test_ignored_column_is_refused_only_if_it_separates_series(study, tmp_path, column, files, is_refused):
    for index, rows in enumerate(files):
        lines = [f"Deaths,Peru,Male,40-44,Number,{year},{value},{label}" for year, value, label in rows]
        write_file(tmp_path / f"{index}.csv", "\n".join([f"{GBD_HEADER},{column}", *lines]))
    if is_refused:
        with pytest.raises(UserError, match=f"has the column {column}, .* would be merged"):
            study.load_gbd(tmp_path)
    else:
        assert f"Ignored in 0.csv: the column {column}." in study.load_gbd(tmp_path).notes


@pytest.mark.parametrize(
    ("separator", "metric", "values", "is_refused"),
    [
        (";", "Number", ["950", "987", "1.012"], True),
        ("\t", "Rate", ["950", "1.012"], True),
        (";", "Number", ["1.012", "1.250"], True),
        (";", "Number", ["950,5", "1.012"], False),
        (",", "Number", ["950", "987.5", "1.012"], False),
        (";", "Rate", ["1.012", "12.250"], False),
    ],
)
def test_dot_that_may_separate_thousands_is_refused(study, tmp_path, separator, metric, values, is_refused):
    rows = [["Deaths", "Peru", "Male", "40-44", metric, str(year), value] for year, value in enumerate(values, 1990)]
    path = write_file(tmp_path / "a.csv", "\n".join(map(separator.join, [GBD_HEADER.split(","), *rows])))
    if is_refused:
        with pytest.raises(UserError, match="a.csv: the value 1.012 is ambiguous"):
            study.load_gbd(path)
    else:
        study.load_gbd(path)
    assert read_rows(study, "select value from raw.gbd") == ([] if is_refused else sorted(zip(values)))
