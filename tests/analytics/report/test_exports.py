import io
import zipfile

import docx
import fastexcel
import polars as pl
import pytest
from PIL import Image

from analytics import UserError
from analytics.report.blocks import HIDDEN, SIMULATED, Figure, Number, Table
from analytics.report.exports import MANIFEST_NAME, replace_exports
from analytics.report.office import render_excel_workbook, render_word_document
from analytics.report.plotting import render_figure
from analytics.report.rendering import render_figure_csv

TABLE = Table(
    "Rates <b>",
    ["=Name", "Rate", "Change"],
    [
        ["=1+1", Number(12.34, 10.1, 14.8, digits=1), Number(-0.12345)],
        ["1-4", HIDDEN, 1200],
        ["007 肺\x07", None, Number(float("inf"))],
    ],
    "Per 100,000.",
    status_labels=(SIMULATED,),
    heading_rows={0},
)


def read_files(directory):
    return {path.name: path.read_bytes() for path in directory.iterdir() if path.name != MANIFEST_NAME}


def test_earlier_exports_are_replaced_and_other_files_are_kept(tmp_path):
    user_files = {"figure-01-design.png": b"user", "notes.txt": b"user"}
    for name, content in user_files.items():
        (tmp_path / name).write_bytes(content)
    replace_exports(tmp_path, dict.fromkeys(["figure-01-a.png", "figure-02-patients.png", "table-01-b.csv"], b"old"))
    (tmp_path / "table-01-b.csv").write_bytes(b"edited")
    assert replace_exports(tmp_path, {"figure-01-a.png": b"new"}) == ["figure-01-design.png", "table-01-b.csv"]
    assert read_files(tmp_path) == user_files | {"figure-01-a.png": b"new", "table-01-b.csv": b"edited"}


def test_name_conflict_is_rejected_before_any_change(tmp_path):
    replace_exports(tmp_path, {"figure-01-a.png": b"old"})
    (tmp_path / "figure-02-b.png").write_bytes(b"user")
    with pytest.raises(UserError, match=r"figure-02-b\.png would be overwritten"):
        replace_exports(tmp_path, {"figure-01-a.png": b"new", "figure-02-b.png": b"new"})
    assert read_files(tmp_path) == {"figure-01-a.png": b"old", "figure-02-b.png": b"user"}


def test_word_table_is_formatted_for_print():
    document = docx.Document(io.BytesIO(render_word_document({3: TABLE})))
    assert [paragraph.text for paragraph in document.paragraphs] == [
        "Table 3. Rates <b>",
        "Simulated data. Per 100,000.",
    ]
    rows = document.tables[0].rows
    assert [[cell.text for cell in row.cells] for row in rows] == [
        ["=Name", "Rate", "Change"],
        ["=1+1", "12.3 (10.1 to 14.8)", "−0.12"],
        ["1-4", "hidden", "1,200"],
        ["007 肺 ", "", "inf"],
    ]
    assert [row.cells[0].paragraphs[0].runs[0].bold for row in rows] == [True, True, None, None]


def test_excel_keeps_text_as_text_and_rounds_numbers():
    content = render_excel_workbook({3: TABLE})
    sheet = fastexcel.read_excel(content).load_sheet("Table 3", header_row=2, dtypes="string").to_polars()
    assert sheet.to_dict(as_series=False) == {
        "=Name": ["=1+1", "1-4", "007 肺 "],
        "Rate": ["12.3 (10.1 to 14.8)", "hidden", None],
        "Change": ["-0.12", "1200", "inf"],
    }
    sheet_xml = zipfile.ZipFile(io.BytesIO(content)).read("xl/worksheets/sheet1.xml")
    assert b"<f>" not in sheet_xml
    assert b"<v>-0.12</v>" in sheet_xml


def test_figure_exports_in_journal_formats_with_data():
    data = pl.DataFrame({"name": ["=cmd()"], "value": [1 / 3]})
    figure = Figure("", lambda canvas: canvas.subplots().set_title("Title"), status_labels=(SIMULATED,), data=data)
    files = render_figure(figure)
    assert Image.open(io.BytesIO(files["png"])).info["dpi"] == pytest.approx((300, 300), abs=0.01)
    assert b"/FontFile2" in files["pdf"]
    assert b"/Type3" not in files["pdf"]
    assert b">Title</text>" in files["svg"]
    assert render_figure_csv(figure).splitlines() == ["name,value,Note", "'=cmd(),0.3333333,Simulated data"]
