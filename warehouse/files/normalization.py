"""Rewriting a text file that DuckDB's strict reader rejects or miscounts. Its lenient mode can drop rows silently."""

import csv
import itertools
import re
from dataclasses import replace
from pathlib import Path

from warehouse.errors import UserError
from warehouse.files.conversion import create_csv_path, open_text, read_lines
from warehouse.files.headers import SourceTable


def normalize_csv(table: SourceTable, temporary_directory: Path) -> SourceTable:
    """Copy the data rows of `table`, one per line, with uniform line endings.

    A malformed row raises `UserError` with its line number. A Parquet table is returned unchanged.
    """
    if not table.separator:
        return table
    file = table.file
    column_count = table.stored_column_count
    csv_path = create_csv_path(temporary_directory)
    footer_row_count = 0
    with open_text(file) as stream, csv_path.open("w", encoding="utf-8", newline="") as target:
        parsed_lines, lines = itertools.tee(itertools.islice(read_lines(file, stream), table.header_line_number, None))
        reader = csv.reader(parsed_lines, delimiter=table.separator, skipinitialspace=True, strict=True)
        writer = csv.writer(target, delimiter=table.separator, lineterminator="\n")
        line_number = table.header_line_number + 1
        extra_cells_error = None
        try:
            for row in reader:
                next_line_number = table.header_line_number + reader.line_num + 1
                row_lines = list(itertools.islice(lines, next_line_number - line_number))
                if len(row_lines) > 1:
                    _validate_single_row(table, row_lines, line_number)
                    row = [cell.replace("\n", " ") for cell in row]
                if len(row) > column_count and "".join(row[column_count:]).strip():
                    extra_cells_error = extra_cells_error or UserError(
                        f"{file.name} line {line_number} has {len(row)} cells, but the header has {column_count}. "
                        f"Put quotes around any cell that contains {table.separator!r}."
                    )
                    # A row of free text may be a footer, so its error is deferred until a data row follows it.
                    if not all(" " in cell.strip() for cell in row[:2]):
                        raise extra_cells_error
                    footer_row_count += 1
                elif extra_cells_error and any(row[1:]):
                    raise extra_cells_error
                elif any(row):
                    writer.writerow(row[:column_count])
                line_number = next_line_number
        except csv.Error:
            raise UserError(f"{file.name} line {line_number} has a quote that is not closed. Fix that line.") from None
    return replace(table, file=replace(file, path=csv_path), header_line_number=0, footer_row_count=footer_row_count)


def _validate_single_row(table: SourceTable, lines: list[str], line_number: int) -> None:
    """Raise `UserError` if several of the `lines` of one record have the cells of a row.

    Two stray quotes, such as ditto marks, are valid CSV for one cell that contains every row between them.
    """
    if table.file.is_converted:
        return
    column_indices = table.kind.find_column_indices(table.header)
    required_indices = [column_indices[column][0] for column in table.kind.required]
    min_separator_count = max([1, *(index for index in required_indices if index < table.stored_column_count)])
    has_spaced_cells = lines[0].partition(table.separator)[2].startswith(" ")
    # A comma that precedes a space is punctuation, unless the file separates its cells that way.
    separator_pattern = re.escape(table.separator) + ("" if has_spaced_cells else "(?! )")
    if sum(len(re.findall(separator_pattern, line)) >= min_separator_count for line in lines) > 1:
        raise UserError(
            f"{table.file.name} line {line_number} has a quote that is not closed until line "
            f"{line_number + len(lines) - 1}, so those rows would be read as one. Remove or close the quote. "
            "If the lines are one cell, remove its line breaks."
        )
