"""Each zipped workbook format loads, and is refused before it is read if a value lies far from its table."""

import struct
import zipfile

import pytest
import xlsxwriter

from analytics import UserError

ROWS = [["person_id", "date", "code"], ["1", "2007-03-04", "01882"]]
LAST_ROW_INDEX = 2**20 - 1
LAST_COLUMN_INDEX = 2**14 - 1


def write_archive(path, members):
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)


def write_xlsx(path, last_value):
    """Write ROWS, and a last cell that is only formatted if `last_value` is None. The declared dimension omits it."""
    with xlsxwriter.Workbook(path) as workbook:
        sheet = workbook.add_worksheet()
        for index, row in enumerate(ROWS):
            sheet.write_row(index, 0, row)
        sheet.write(LAST_ROW_INDEX, LAST_COLUMN_INDEX, last_value, workbook.add_format({"bold": True}))
        if last_value:
            sheet._write_dimension = lambda: sheet._xml_empty_tag("dimension", [("ref", "A1:C2")])


def write_ods(path, last_value):
    def format_row(values, prefix=""):
        cell = '<table:table-cell office:value-type="string"><text:p>{}</text:p></table:table-cell>'
        cells = "".join(cell.format(value) if value else "<table:table-cell/>" for value in values)
        return f"<table:table-row>{prefix}{cells}</table:table-row>"

    rows = [
        *map(format_row, ROWS),
        f'<table:table-row table:number-rows-repeated="{LAST_ROW_INDEX - len(ROWS)}"></table:table-row>',
        format_row([last_value], f'<table:table-cell table:number-columns-repeated="{LAST_COLUMN_INDEX}"/>'),
    ]
    namespaces = " ".join(
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"' for name in ("office", "table", "text")
    )
    table = f'<table:table table:name="Sheet1">{"".join(rows)}</table:table>'
    members = {
        "mimetype": "application/vnd.oasis.opendocument.spreadsheet",
        "META-INF/manifest.xml": "<manifest/>",
        "content.xml": f"<office:document-content {namespaces}>{table}</office:document-content>",
    }
    write_archive(path, members)


def encode_record(record_type, data=b""):
    type_bytes = [record_type] if record_type < 128 else [record_type % 128 + 128, record_type // 128]
    return bytes([*type_bytes, len(data)]) + data


def encode_string(text):
    return struct.pack("<I", len(text)) + text.encode("utf-16-le")


def write_xlsb(path, last_value):
    """The numbers are the record types of [MS-XLSB]."""

    def encode_row(row_index, values, first_column_index=0):
        return encode_record(0, struct.pack("<I", row_index) + bytes(13)) + b"".join(
            encode_record(6 if value else 1, struct.pack("<II", index, 0) + (encode_string(value) if value else b""))
            for index, value in enumerate(values, first_column_index)
        )

    sheet_records = [
        encode_record(148, struct.pack("<4I", 0, LAST_ROW_INDEX, 0, LAST_COLUMN_INDEX)),
        encode_record(145),
        *(encode_row(index, row) for index, row in enumerate(ROWS)),
        encode_row(LAST_ROW_INDEX, [last_value], LAST_COLUMN_INDEX),
        encode_record(146),
    ]
    sheet_entry = encode_record(156, bytes(8) + encode_string("rId1") + encode_string("Sheet1"))
    relationship = '<Relationships><Relationship Id="rId1" Type="{}" Target="{}"/></Relationships>'
    schema = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
    members = {
        "_rels/.rels": relationship.format(f"{schema}/officeDocument", "xl/workbook.bin"),
        "xl/workbook.bin": sheet_entry + encode_record(144) + encode_record(132),
        "xl/_rels/workbook.bin.rels": relationship.format(f"{schema}/worksheet", "worksheets/sheet1.bin"),
        "xl/worksheets/sheet1.bin": b"".join(sheet_records),
    }
    write_archive(path, members)


@pytest.mark.parametrize(("suffix", "write_workbook"), [("xlsx", write_xlsx), ("ods", write_ods), ("xlsb", write_xlsb)])
def test_workbook_is_refused_for_a_distant_value_but_not_for_a_distant_format(
    unbuilt_study, tmp_path, suffix, write_workbook
):
    path = tmp_path / f"claims.{suffix}"
    write_workbook(path, "x")
    with pytest.raises(UserError, match=f"{path.name} has a sheet of 7 values that extends to the cell XFD1048576"):
        unbuilt_study.load_claims(path)
    write_workbook(path, None)
    unbuilt_study.load_claims(path)
    assert unbuilt_study.sql("select person_id, date, code from raw.diagnoses").rows() == [tuple(ROWS[1])]


@pytest.mark.parametrize(
    ("name", "members"), [("a.ods", {"content.xml": "<table"}), ("a.xlsb", {"xl/worksheets/sheet1.bin": b"\0\x11\0"})]
)
def test_truncated_sheet_raises_user_error(unbuilt_study, tmp_path, name, members):
    write_archive(tmp_path / name, members)
    with pytest.raises(UserError, match=f"{name} is not a readable workbook"):
        unbuilt_study.load_claims(tmp_path / name)
