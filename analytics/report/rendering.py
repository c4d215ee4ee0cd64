"""Rendering a `Page` as HTML, and its figures and tables as files."""

import base64
import csv
import hashlib
import io
import re
from collections.abc import Iterable, Iterator, Mapping
from datetime import date
from importlib import metadata
from itertools import chain
from pathlib import Path

import jinja2
import polars as pl

from analytics.querying import escape_spreadsheet_cell
from analytics.report import plotting
from analytics.report.blocks import (
    HIDDEN,
    OUT_OF_DATE,
    SIMULATED,
    Cell,
    Figure,
    Note,
    Number,
    StatusLabels,
    Table,
    format_full_title,
)
from analytics.report.coverage import format_month
from analytics.report.methods import get_base_name
from analytics.report.page import Page

TEMPLATE_DIRECTORY = Path(__file__).with_name("templates")
MAX_HTML_TABLE_ROWS = 700  # enough for GBD's 204 countries by sex, with their regions
MIN_FILTERED_TABLE_ROWS = 40
MAX_FILE_STEM_LENGTH = 90
FIGURE_DATA_SIGNIFICANT_DIGITS = 7


def render_html(page: Page, exports: Mapping[str, bytes] | None = None) -> str:
    """Render `page`. A figure whose SVG is in `exports` is not drawn again."""

    def get_svg(figure: Figure, file_stem: str) -> str:
        return exports[f"{file_stem}.svg"].decode() if exports else plotting.render_svg(figure)

    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(TEMPLATE_DIRECTORY),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "get_svg": get_svg,
        "render_figure_csv": render_figure_csv,
        "render_csv": render_csv,
        "get_base_name": get_base_name,
        "format_month": format_month,
    }
    environment.tests |= {
        "figure_block": lambda block: isinstance(block, Figure),
        "note_block": lambda block: isinstance(block, Note),
        "number_cell": lambda cell: isinstance(cell, Number),
    }
    script = (TEMPLATE_DIRECTORY / "downloads.js").read_text(encoding="utf-8")
    script += (TEMPLATE_DIRECTORY / "navigation.js").read_text(encoding="utf-8")
    block_numbers = {id(block): number for number, block in page.enumerate_blocks()}
    return environment.get_template("page.html").render(
        page=page,
        get_block_number=lambda block: block_numbers[id(block)],
        format_file_stem=format_file_stem,
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        today=date.today(),
        version=metadata.version("epimart"),
        HIDDEN=HIDDEN,
        OUT_OF_DATE=OUT_OF_DATE,
        SIMULATED=SIMULATED,
        MIN_FILTERED_TABLE_ROWS=MIN_FILTERED_TABLE_ROWS,
        MAX_HTML_TABLE_ROWS=MAX_HTML_TABLE_ROWS,
    )


def render_exports(page: Page) -> Iterator[tuple[str, bytes]]:
    """Yield the name and content of each file that `--export` writes."""
    from analytics.report import office  # python-docx and XlsxWriter are slow to import

    tables = {}
    for number, block in page.enumerate_blocks():
        stem = format_file_stem(number, block)
        if isinstance(block, Table):
            tables[number] = block
            text = render_csv(block)
        else:
            yield from ((f"{stem}.{suffix}", content) for suffix, content in plotting.render_figure(block).items())
            text = render_figure_csv(block)
        if text:
            yield f"{stem}.csv", text.encode("utf-8-sig")  # Excel misreads UTF-8 without a byte order mark
    if tables:
        yield "tables.docx", office.render_word_document(tables)
        yield "tables.xlsx", office.render_excel_workbook(tables)


def format_file_stem(number: int, block: Figure | Table) -> str:
    words = re.findall(r"[a-z0-9]+", format_full_title(block).lower())
    return "-".join([type(block).__name__.lower(), f"{number:02}", *words])[:MAX_FILE_STEM_LENGTH].rstrip("-")


def render_csv(table: Table) -> str:
    """Render `table` at the page's precision. An interval adds two columns, and status labels add the column `Note`."""
    interval_mask = [
        any(isinstance(cell, Number) and cell.interval_text for cell in column)
        for column in zip(table.columns, *table.rows, strict=True)
    ]
    header = []
    for name, has_interval in zip(table.columns, interval_mask, strict=True):
        header += [name, f"{name}, lower", f"{name}, upper"] if has_interval else [name]
    rows = (chain(*map(_format_csv_fields, row, interval_mask, strict=True)) for row in table.rows)
    return _write_csv(header, rows, table.status_labels)


def render_figure_csv(figure: Figure) -> str:
    """Render the values that `figure` plots, or nothing if it has no `data`."""
    if figure.data is None:
        return ""
    data = figure.data.with_columns(pl.selectors.float().round_sig_figs(FIGURE_DATA_SIGNIFICANT_DIGITS))
    return _write_csv(data.columns, data.iter_rows(), figure.status_labels)


def _write_csv(header: Iterable[str], rows: Iterable[Iterable[object]], status_labels: StatusLabels) -> str:
    buffer = io.StringIO()
    writer = csv.writer(buffer)
    note_header, note_fields = (["Note"], ["; ".join(status_labels)]) if status_labels else ([], [])
    writer.writerow(map(escape_spreadsheet_cell, [*header, *note_header]))
    writer.writerows(map(escape_spreadsheet_cell, [*row, *note_fields]) for row in rows)
    return buffer.getvalue()


def _format_csv_fields(cell: Cell, has_interval: bool) -> list[str | int | None]:
    """Return the value of `cell`, followed by its lower and upper bounds if its column has intervals."""
    fields: list[str | int | None]
    if isinstance(cell, Number):
        values = (cell.value, cell.lower, cell.upper)
        fields = [None if value is None else f"{value:z.{cell.digits}f}" for value in values]
    else:
        fields = [cell, None, None]
    return fields if has_interval else fields[:1]
