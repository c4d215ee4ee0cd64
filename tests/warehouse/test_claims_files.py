"""Every supported file format loads the same rows, and an invalid file raises an error that gives the cause."""

import gzip
import zipfile
from datetime import date

import polars as pl
import pyreadstat
import pytest

from analytics import UserError
from tests.claims_generator import write_csv
from warehouse.files import limits

HEADER = ["person_id", "date", "code"]
ROWS = [("007", "2007-03-04", "01882"), ("é2", "2008-12-31", "250.00"), ("3", "2009-01-15", "V10.1")]
CLEAN_CSV = "person_id,date,code\n" + "".join(",".join(row) + "\n" for row in ROWS)
FRAME = pl.DataFrame(ROWS, HEADER, orient="row")


@pytest.fixture(scope="module")
def shared_study(create_unbuilt_study):
    return create_unbuilt_study()


@pytest.fixture
def load_rows(shared_study, tmp_path):
    """load_rows(content) loads a file and returns its raw rows. `content` is text, bytes or a function of the path."""

    def load_file(content, name="diagnoses.csv", **options):
        path = tmp_path / name
        if callable(content):
            content(path)
        else:
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
        try:
            shared_study.load_claims(path, **options)
            return shared_study.sql("select trim(columns('person_id|date|^code$')) from raw.diagnoses").rows()
        finally:
            shared_study.sql("delete from raw.diagnoses; delete from raw.files", write=True)

    return load_file


def write_zip(path, member_name="nested directory/diagnoses.csv", content=CLEAN_CSV):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(member_name, content)
        archive.writestr("__MACOSX/._diagnoses.csv", b"\0\5")


CSV_VARIANTS = {
    "semicolons": CLEAN_CSV.replace(",", ";"),
    "tabs": CLEAN_CSV.replace(",", "\t"),
    "pipes": CLEAN_CSV.replace(",", "|"),
    "byte-order mark": "\ufeff" + CLEAN_CSV,
    "CRLF": CLEAN_CSV.replace("\n", "\r\n"),
    "CR": CLEAN_CSV.replace("\n", "\r"),
    "mixed line endings": CLEAN_CSV.replace("\n", "\r\n", 2),
    "CRCRLF": CLEAN_CSV.replace("\n", "\r\r\n"),
    "no final newline": CLEAN_CSV.rstrip(),
    "title": 'Claims; by date, "final"\n\n,,\n' + CLEAN_CSV,
    "title with an open quote": 'Claims on 3.5" disk\n' + CLEAN_CSV,
    "title as long as an NHIRD record": "x" * 106 + "\n" + CLEAN_CSV,
    "Excel's sep line": "sep=;\n" + CLEAN_CSV.replace(",", ";"),
    "footer": CLEAN_CSV + "\nSource: the insurer\n(3 rows affected)\n",
    "footer with commas": CLEAN_CSV + "Exported by the insurer, March 2010, all rights reserved, page 1\n",
    "empty rows": CLEAN_CSV.replace("\n", "\n\n,,\n , ,\n"),
    "empty columns": "".join(f",{line},,\n" for line in CLEAN_CSV.splitlines()),
    "trailing separators": "person_id,date,code\n" + "".join(",".join(row) + ",,\n" for row in ROWS),
    "header case": CLEAN_CSV.replace("person_id,date,code", "Person ID, DATE ,Code"),
    "header order": "code,person_id,date\n" + "".join(f"{code},{person},{day}\n" for person, day, code in ROWS),
    "spaces": CLEAN_CSV.replace(",", " , "),
    "quotes": "".join('"' + line.replace(",", '", "') + '"\n' for line in CLEAN_CSV.splitlines()),
    "line break in a note": "".join(
        f'{line},"a\nnote"\n' if index else f"{line},note\n" for index, line in enumerate(CLEAN_CSV.splitlines())
    ),
    "header repeated by cat": CLEAN_CSV.replace("3,2009", "person_id,date,code\n3,2009"),
}


@pytest.mark.parametrize("variant", CSV_VARIANTS)
def test_csv_variant_loads_same_rows(load_rows, variant):
    assert load_rows(CSV_VARIANTS[variant]) == ROWS


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("it's dé [1] *.CSV", CLEAN_CSV),
        ("diagnoses.csv.gz", gzip.compress(CLEAN_CSV.encode())),
        ("claims.zip", write_zip),
        ("claims.parquet", FRAME.with_columns(pl.col("date").str.to_date()).write_parquet),
        ("claims.xlsx", lambda path: FRAME.write_excel(path, position="B3")),
        ("claims.dta", lambda path: pyreadstat.write_dta(FRAME, path)),
        ("claims.xpt", lambda path: pyreadstat.write_xport(FRAME, path)),
    ],
)
def test_file_format_loads_same_rows(load_rows, name, content):
    assert load_rows(content, name) == ROWS


@pytest.mark.parametrize("suffix", ["parquet", "dta", "xpt", "xlsx"])
def test_numeric_ids_and_typed_dates_are_converted_to_text(load_rows, suffix):
    frame = pl.DataFrame({"person_id": [17.0, 123456789012.0], "date": [date(2007, 3, 4)] * 2, "code": ["486"] * 2})
    writers = {
        "parquet": pl.DataFrame.write_parquet,
        "xlsx": pl.DataFrame.write_excel,
        "dta": pyreadstat.write_dta,
        "xpt": pyreadstat.write_xport,
    }
    rows = load_rows(lambda path: writers[suffix](frame, path), f"claims.{suffix}")
    assert [(person, day[:10]) for person, day, _ in rows] == [("17", "2007-03-04"), ("123456789012", "2007-03-04")]


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le"])
def test_non_utf8_file_requires_encoding_option(load_rows, encoding):
    with pytest.raises(UserError, match="diagnoses.csv.*--encoding"):
        load_rows(CLEAN_CSV.encode(encoding))
    assert load_rows(CLEAN_CSV.encode(encoding), encoding=encoding) == ROWS


def test_invalid_byte_late_in_file_raises_encoding_error(load_rows):
    with pytest.raises(UserError, match="--encoding"):
        load_rows(b"person_id,date,code\n" + b"1,2007-03-04,486\n" * 5000 + "é,2007-03-04,486\n".encode("cp1252"))


@pytest.mark.parametrize(
    ("dates", "date_format", "day_first"),
    [
        (["03/04/2007", "13/04/2007"], None, True),
        (["03/04/2007 10:00", "4/13/2007 9:30"], None, False),
        (["03.04.2007"], "day-first", True),
        (["03/04/2007"], "%m/%d/%Y", False),
        (["04/04/2007"], None, False),
    ],
)
def test_date_order_is_inferred_per_file(unbuilt_study, tmp_path, dates, date_format, day_first):
    unbuilt_study.load_claims(
        write_csv(tmp_path / "d.csv", HEADER, [(1, day, 486) for day in dates]), date_format=date_format
    )
    assert unbuilt_study.sql("select day_first from raw.files").item() is day_first


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("person_id,date,code\n1,03/04/2007,486\n", "diagnoses.csv: 03/04/2007 could .* --date-format"),
        ("person_id,date,code\n1,13/04/2007,486\n1,04/13/2007,486\n", "both 13/04/2007 and 04/13/2007"),
        ("person_id,date,code\n1,13/04/07,486\n", "13/04/07 does not give its century"),
        ("person_id,date,code\n1,39145,486\n", "39145 is a count of days"),
        ("person_id,code\n1,486\n", "diagnoses.csv has no column date"),
        ("person_id,sex,enrolled_from,enrolled_to,death_date\n", "has no column birth_date"),
        ("person_id,diagnosis_date,site,death_date\n", "has no column date"),
        ("person_id,date,code,code\n", "two columns for code"),
        ("a,b,c\n1,2,3\n", "no known layout"),
        ("", "no known layout"),
        (CLEAN_CSV + "4,2007-03-04,250,00\n" + CLEAN_CSV[20:], "line 5 has 4 cells"),
        (CLEAN_CSV + '4,"2007-03-04,250\n5,2007-03-04,486\n', "line 5 has a quote that is not closed"),
        (
            "person_id,date,code\n1,2007-03-04,7070\n1,2007-03-04,1190\n1,2007-03-04,845\n1,2007-03-04,42\n",
            "leading zeros",
        ),
        ("person_id,date,code" + ",x" * limits.MAX_COLUMN_COUNT, "limit of 5,000 columns"),
        (CLEAN_CSV * 30 + "x" * (limits.MAX_LINE_LENGTH + 10), "exceeds the limit of 1,000,000 characters"),
    ],
    ids=lambda value: value[:30],
)
def test_invalid_file_raises_user_error(load_rows, content, message):
    with pytest.raises(UserError, match=message):
        load_rows(content)


@pytest.mark.parametrize(
    "name",
    ["truncated.csv.gz", "truncated.zip", "truncated.parquet", "truncated.xlsx", "truncated.dta", "truncated.sas7bdat"],
)
def test_truncated_file_error_includes_file_name(load_rows, name):
    with pytest.raises(UserError, match=name):
        load_rows(gzip.compress(CLEAN_CSV.encode())[:-12], name)


def test_archive_above_max_compression_ratio_is_rejected(load_rows, monkeypatch):
    monkeypatch.setattr(limits, "MAX_UNCHECKED_BYTES", 30_000_000)
    large_csv = CLEAN_CSV + "1,2007-03-04,486\n" * 2_000_000
    with pytest.raises(UserError, match="exceeds the maximum compression ratio"):
        load_rows(lambda path: write_zip(path, content=large_csv), "large.zip")
    with pytest.raises(UserError, match="exceeds the maximum compression ratio"):
        load_rows(gzip.compress(large_csv.encode()), "large.csv.gz")


def test_missing_leading_zeros_are_rejected_unless_codes_are_whole(load_rows, shared_data):
    codes = pl.read_csv(shared_data / "claims" / "reference" / "mimic4_demo_zeros_stripped.csv", infer_schema=False)
    rows = codes.select(person_id="subject_id", date=pl.lit("2010-01-01"), code="icd_code", code_system="icd_version")
    with pytest.raises(UserError, match="lost the leading zeros"):
        load_rows(rows.write_csv)
    assert len(load_rows(rows.write_csv, codes_are_whole=True)) == rows.height


def test_replacing_zip_deletes_renamed_members(unbuilt_study, tmp_path):
    write_zip(path := tmp_path / "claims.zip")
    unbuilt_study.load_claims(path)
    write_zip(path, "corrected.csv", CLEAN_CSV.replace("01882", "486"))
    with pytest.raises(UserError, match="--replace"):
        unbuilt_study.load_claims(path)
    unbuilt_study.load_claims(path, replace=True)
    assert unbuilt_study.sql("select code from raw.diagnoses where person_id = '007'")["code"].to_list() == ["486"]


def test_load_is_atomic_and_idempotent_until_replace_or_unload(unbuilt_study, tmp_path):
    def read_loaded_codes():
        return unbuilt_study.sql(
            "select name, code from raw.diagnoses join raw.files using (file_id) order by all"
        ).rows()

    first_path = write_csv(tmp_path / "a.csv", HEADER, ROWS[:1])
    invalid_path = write_csv(tmp_path / "b.csv", HEADER, [(1, "03/04/2007", 486)])
    with pytest.raises(UserError):
        unbuilt_study.load_claims(first_path, invalid_path)
    assert read_loaded_codes() == []
    unbuilt_study.load_claims(first_path, write_csv(tmp_path / "b.csv", HEADER, ROWS[1:2]))
    assert (
        "Nothing new"
        in unbuilt_study.load_claims(first_path, write_csv(tmp_path / "copy.csv", HEADER, ROWS[:1])).headline
    )
    with pytest.raises(UserError, match="--replace"):
        unbuilt_study.load_claims(write_csv(first_path, HEADER, ROWS[2:]))
    assert read_loaded_codes() == [("a.csv", "01882"), ("b.csv", "250.00")]
    unbuilt_study.load_claims(write_csv(tmp_path / "corrected" / "a.csv", HEADER, ROWS[2:]), replace=True)
    assert read_loaded_codes() == [("a.csv", "V10.1"), ("b.csv", "250.00")]
    unbuilt_study.unload("claims", "b.csv")
    assert read_loaded_codes() == [("a.csv", "V10.1")]
    assert unbuilt_study.sql("select count(*) from raw.diagnoses").item() == 1


def test_one_kept_leading_zero_does_not_disable_validation(load_rows):
    damaged_csv = "person_id,date,code\n" + "".join(f"1,2007-03-04,{code}\n" for code in ("8881", "5410", "1623"))
    with pytest.raises(UserError, match="lost the leading zeros"):
        load_rows(damaged_csv + "1,2007-03-04,0389\n")
    whole_codes = "".join(f"1,2007-03-04,0{number}\n" for number in range(100, 120))
    assert len(load_rows(damaged_csv + whole_codes)) == 23
