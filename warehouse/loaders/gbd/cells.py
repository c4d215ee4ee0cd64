"""Reading the cells of a registry's table, apart from its title and notes."""

import csv
import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass

import polars as pl

from warehouse.errors import UserError
from warehouse.files import limits
from warehouse.files.conversion import open_text, read_lines
from warehouse.files.discovery import SourceFile
from warehouse.files.headers import SEPARATORS
from warehouse.files.parquet import read_parquet_columns

WHITESPACE = " "  # as a separator, any run of spaces and tabs
ROW_BATCH_SIZE = 50_000


@dataclass(frozen=True)
class Header:
    """A line that may be the header of a table."""

    names: tuple[str, ...]
    separator: str = ""  # empty for Parquet
    line_number: int = 0
    title_lines: tuple[str, ...] = ()


def read_candidate_headers(file: SourceFile) -> Iterator[Header]:
    """Yield each leading line of `file`, split at its most frequent separator."""
    if file.suffix == ".parquet":
        yield Header(tuple(column.name for column in read_parquet_columns(file)))
        return
    with open_text(file) as stream:
        lines = list(itertools.islice(read_lines(file, stream), limits.MAX_LINES_ABOVE_HEADER + 1))
    title_lines: list[str] = []
    for line_number, (line, next_line) in enumerate(itertools.pairwise([*lines, ""]), 1):
        separator = max(SEPARATORS, key=line.count) if any(map(line.__contains__, SEPARATORS)) else WHITESPACE
        names = _split_line(line, separator)
        next_cells = _split_line(next_line, separator)
        if len(next_cells) == len(names) + 1 and next_cells[-1]:
            names.insert(0, "")  # R writes no header above row names
        # Prose also splits at spaces, so such a header needs a row of numbers below it.
        has_row = len(next_cells) == len(names) and any(re.fullmatch(r"[\d.]+", cell) for cell in next_cells[1:])
        if len(names) > 1 and (separator != WHITESPACE or has_row):
            yield Header(tuple(names), separator, line_number, tuple(title_lines))
        if text := line.strip(f'{SEPARATORS}" \n'):
            title_lines.append(text)


def read_cells(file: SourceFile, header: Header) -> tuple[pl.DataFrame, list[str]]:
    """Return the rows below `header`, with columns named by their index and null for a blank, and the notes.

    A note is a line with text in its first cell alone.
    """
    schema = {str(index): pl.String for index in range(len(header.names))}
    notes: list[str] = []
    if header.separator:
        batches = itertools.batched(_read_rows(file, header, notes), ROW_BATCH_SIZE, strict=False)
        frames = [pl.DataFrame(batch, schema=schema, orient="row") for batch in batches]
        rows = pl.concat([pl.DataFrame(schema=schema), *frames])
    else:
        rows = (
            pl.read_parquet(file.path, glob=False).cast(pl.String).rename(dict(zip(header.names, schema, strict=True)))
        )
    return rows.select(pl.all().str.strip_chars().replace("", None)), notes


def _read_rows(file: SourceFile, header: Header, notes: list[str]) -> Iterator[list[str]]:
    """Yield the data rows, padded to the width of `header`, and append the text of the other lines to `notes`."""
    column_count = len(header.names)
    with open_text(file) as stream:
        lines = itertools.islice(read_lines(file, stream), header.line_number, None)
        for line_number, line in enumerate(lines, header.line_number + 1):
            cells = _split_line(line, header.separator)
            if not any(cells[1:]):
                notes += filter(None, cells[:1])
            elif any(cells[column_count:]):
                raise UserError(
                    f"{file.name} line {line_number} has {len(cells)} cells, but the header has {column_count}. "
                    f"Put quotes around any cell that contains {header.separator!r}."
                )
            elif (row := (cells + [""] * column_count)[:column_count]) != list(header.names):
                yield row


def _split_line(line: str, separator: str) -> list[str]:
    """Return the cells of `line`. Each line is parsed alone, so a stray quote cannot hide the rows after it."""
    if separator == WHITESPACE:
        line = re.sub(r"\s+", WHITESPACE, line.strip())
    return [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])]
