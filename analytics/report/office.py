"""All tables as one Word document and one Excel workbook, formatted as papers print them."""

import io
import re
from collections.abc import Mapping

import docx
import xlsxwriter
from docx.enum.section import WD_ORIENT
from docx.enum.style import WD_STYLE_TYPE
from docx.enum.text import WD_ALIGN_PARAGRAPH
from docx.oxml import OxmlElement
from docx.oxml.ns import qn
from docx.shared import Mm, Pt
from docx.table import _Row
from xlsxwriter.format import Format

from analytics.report.blocks import Cell, Number, Table, format_full_title

XML_ILLEGAL_CHARACTERS = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
PAGE_SIZE = (Mm(297), Mm(210))  # A4, landscape
PAGE_MARGIN = Mm(15)
TABLE_FONT_SIZE = Pt(8)
MAX_COLUMN_CHARACTERS = 50
HEADER_ROW_INDEX = 2  # of a worksheet, below its title and its caption


def render_word_document(tables: Mapping[int, Table]) -> bytes:
    """Render `tables`, keyed by their numbers, with rules above and below the header and below the last row."""
    document = docx.Document()
    document.core_properties.author = document.core_properties.comments = ""
    section = document.sections[0]
    section.orientation = WD_ORIENT.LANDSCAPE
    section.page_width, section.page_height = PAGE_SIZE
    section.left_margin = section.right_margin = section.top_margin = section.bottom_margin = PAGE_MARGIN
    cell_style = document.styles.add_style("Table Text", WD_STYLE_TYPE.PARAGRAPH)
    cell_style.font.size = TABLE_FONT_SIZE
    cell_style.paragraph_format.space_before = cell_style.paragraph_format.space_after = Pt(1)
    for number, table in tables.items():
        title = document.add_paragraph()
        title.add_run(_format_cell(f"Table {number}. {format_full_title(table)}")).bold = True
        title.paragraph_format.keep_with_next = True
        title.paragraph_format.space_before = Pt(18)
        word_rows = list(document.add_table(len(table.rows) + 1, len(table.columns)).rows)
        for row_index, (word_row, row) in enumerate(zip(word_rows, [table.columns, *table.rows], strict=True), -1):
            for column_index, (word_cell, cell) in enumerate(zip(word_row.cells, row, strict=True)):
                paragraph = word_cell.paragraphs[0]
                paragraph._p.style = cell_style.style_id  # `paragraph.style` searches all styles for each cell
                paragraph.add_run(_format_cell(cell)).bold = row_index < 0 or row_index in table.heading_rows or None
                if column_index >= table.label_column_count:
                    paragraph.alignment = WD_ALIGN_PARAGRAPH.RIGHT
        word_rows[0]._tr.get_or_add_trPr().append(OxmlElement("w:tblHeader"))  # repeats the header on each page
        _add_borders(word_rows[0], "top", "bottom")
        if table.rows:
            _add_borders(word_rows[-1], "bottom")
        document.add_paragraph(_format_note(table), cell_style.name)
    buffer = io.BytesIO()
    document.save(buffer)
    return buffer.getvalue()


def render_excel_workbook(tables: Mapping[int, Table]) -> bytes:
    """Render a worksheet per table. Text is written as strings, so that Excel never reads it as a formula or a date."""
    buffer = io.BytesIO()
    with xlsxwriter.Workbook(buffer, {"in_memory": True}) as workbook:
        formats: dict[str, Format] = {}

        def get_format(**properties: object) -> Format:
            if (key := str(properties)) not in formats:
                formats[key] = workbook.add_format({"num_format": "@", **properties})
            return formats[key]

        for number, table in tables.items():
            sheet = workbook.add_worksheet(f"Table {number}")
            sheet.write_string(0, 0, _format_cell(f"Table {number}. {format_full_title(table)}"), get_format(bold=True))
            sheet.write_string(1, 0, _format_note(table))
            sheet.freeze_panes(HEADER_ROW_INDEX + 1, 0)
            for column_index, (name, *cells) in enumerate(zip(table.columns, *table.rows, strict=True)):
                align = "left" if column_index < table.label_column_count else "right"
                header_format = get_format(align=align, bold=True, top=1, bottom=1)
                sheet.write_string(HEADER_ROW_INDEX, column_index, _format_cell(name), header_format)
                width = max(len(_format_cell(cell)) for cell in [name, *cells])
                sheet.set_column(column_index, column_index, min(width, MAX_COLUMN_CHARACTERS) + 2)
                for row_index, cell in enumerate(cells):
                    position = (HEADER_ROW_INDEX + 1 + row_index, column_index)
                    style = {"align": align, "bold": row_index in table.heading_rows}
                    estimate = Number(cell, digits=0) if isinstance(cell, int) else cell
                    if isinstance(estimate, Number) and estimate.is_finite and not estimate.interval_text:
                        pattern = f"#,##0.{'0' * estimate.digits}".rstrip(".")
                        value = round(estimate.value or 0, estimate.digits)  # further digits could undo suppression
                        sheet.write_number(*position, value, get_format(**style, num_format=pattern))
                    elif text := _format_cell(cell):
                        sheet.write_string(*position, text, get_format(**style))
    return buffer.getvalue()


def _format_cell(cell: Cell) -> str:
    text = f"{cell:,}" if isinstance(cell, int) else "" if cell is None else str(cell)
    return XML_ILLEGAL_CHARACTERS.sub(" ", text)


def _format_note(table: Table) -> str:
    return _format_cell(" ".join([*(f"{label}." for label in table.status_labels), table.caption]).strip())


def _add_borders(row: _Row, *edges: str) -> None:
    for cell in row.cells:
        borders = OxmlElement("w:tcBorders")
        borders.extend(OxmlElement(f"w:{edge}", {qn("w:val"): "single", qn("w:sz"): "6"}) for edge in edges)
        cell._tc.get_or_add_tcPr().append(borders)
