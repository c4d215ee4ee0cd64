"""Detecting a file's header row, which determines the file's kind and separator."""

import csv
import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from warehouse.errors import UserError
from warehouse.files import limits
from warehouse.files.conversion import convert_to_utf8_text, open_text, read_lines
from warehouse.files.discovery import SourceFile, find_files
from warehouse.files.kinds import FileKind, normalize_header
from warehouse.files.parquet import read_parquet_columns

SEPARATORS = ",;\t|"
# A header with at least this count and this fraction of a kind's required columns is a partial match.
MIN_PARTIAL_MATCH_COUNT = 2
MIN_PARTIAL_MATCH_FRACTION = 0.5
MAX_COLUMNS_IN_MESSAGE = 20

csv.field_size_limit(max(csv.field_size_limit(), limits.MAX_LINE_LENGTH))


@dataclass(frozen=True)
class SourceTable:
    """A file whose header has been detected."""

    file: SourceFile
    kind: FileKind
    header: tuple[str, ...]  # the file's own columns, followed by the keys of `partitions`
    separator: str  # empty for Parquet
    header_line_number: int  # of the header's last line, counted from 1, or 0 if the file has no line to skip
    constants: Mapping[str, str | None] = field(default_factory=dict)  # the values of `kind.constant_columns`
    partitions: Mapping[str, str | None] = field(default_factory=dict)  # the columns from directory names
    title_line_count: int = 0  # the lines above the header that have text
    footer_row_count: int = 0  # the rows that `normalize_csv` has removed

    @property
    def stored_column_count(self) -> int:
        return len(self.header) - len(self.partitions)

    @property
    def column_mapping(self) -> dict[str, list[str]]:
        """The headers from which each column of the kind is read."""
        return {
            column: [self.header[index] for index in indices]
            for column, indices in self.kind.find_column_indices(self.header).items()
        }

    @property
    def ignored_columns(self) -> list[str]:
        """The headers that no column of the kind is read from."""
        used_indices = set().union(*self.kind.find_column_indices(self.header).values())
        return [name for index, name in enumerate(self.header) if index not in used_indices]


class _HeaderCandidate(NamedTuple):
    cells: list[str]
    separator: str = ""
    last_line_number: int = 0
    title_line_count: int = 0


def find_tables(
    paths: Iterable[str | Path], kinds: Sequence[FileKind], temporary_directory: Path, encoding: str | None = None
) -> Iterator[tuple[SourceFile, SourceTable | None]]:
    """Yield each file or sheet under `paths` with its table, or with None if it matches none of `kinds`."""
    for original_file in find_files(paths, temporary_directory):
        for file in convert_to_utf8_text(original_file, temporary_directory, encoding):
            yield file, detect_table(file, kinds)


def detect_table(file: SourceFile, kinds: Sequence[FileKind]) -> SourceTable | None:
    """Return the table whose header is the first row with all required columns of a kind. Earlier kinds win ties.

    If there is only a partial match, raise `UserError` with the missing columns of the best one.
    """
    best_partial_match = None
    best_fraction = 0.0
    for cells, separator, line_number, title_line_count in _read_candidate_headers(file):
        if len(cells) > limits.MAX_COLUMN_COUNT:
            raise UserError(
                f"{file.name} exceeds the limit of {limits.MAX_COLUMN_COUNT:,} columns. Remove unused columns."
            )
        for kind in kinds:
            if not kind.find_column_indices(cells):
                continue
            table = SourceTable(file, kind, tuple(cells), separator, line_number, title_line_count=title_line_count)
            table = _add_partition_columns(table)
            column_indices = kind.find_column_indices(table.header)
            match_count = len(kind.required.keys() & column_indices)
            if match_count == len(kind.required):
                for column, indices in column_indices.items():
                    if len(indices) > 1 and column not in kind.list_columns:
                        raise UserError(f"{file.name} has two columns for {column}. Remove or rename one.")
                return table
            fraction = match_count / len(kind.required)
            is_partial_match = match_count >= MIN_PARTIAL_MATCH_COUNT and fraction >= MIN_PARTIAL_MATCH_FRACTION
            if is_partial_match and fraction > best_fraction:
                best_partial_match = table
                best_fraction = fraction
    if best_partial_match:
        raise UserError(_format_missing_columns(best_partial_match))
    return None


def _add_partition_columns(table: SourceTable) -> SourceTable:
    """Append the file's partitions to the header, except those that the file has as columns of its own."""
    stored_names = set(map(normalize_header, table.header))
    stored_columns = table.kind.find_column_indices(table.header).keys()
    partitions = {
        name: value
        for name, value in table.file.partitions.items()
        if normalize_header(name) not in stored_names
        and stored_columns.isdisjoint(table.kind.find_column_indices([name]))
    }
    return replace(table, header=(*table.header, *partitions), partitions=partitions)


def _format_missing_columns(table: SourceTable) -> str:
    column_indices = table.kind.find_column_indices(table.header)
    missing_columns = [column for column in table.kind.required if column not in column_indices]
    return (
        f"{table.file.name} has no column {' and no column '.join(missing_columns)}. Its columns are "
        f"{', '.join(table.header[:MAX_COLUMNS_IN_MESSAGE])}. Add or rename what is missing."
    )


def _read_candidate_headers(file: SourceFile) -> Iterator[_HeaderCandidate]:
    """Yield the record that starts on each leading line, split at its most frequent separator first."""
    if file.suffix == ".parquet":
        yield _HeaderCandidate([column.name for column in read_parquet_columns(file)])
        return
    title_line_count = 0
    with open_text(file) as stream:
        (lines,) = itertools.tee(itertools.islice(read_lines(file, stream), limits.MAX_LINES_ABOVE_HEADER + 1), 1)
        for line_index, line in enumerate(lines):
            if "\0" in line:
                raise UnicodeError  # UTF-16 without a byte-order mark, or binary data
            separators = sorted(filter(line.__contains__, SEPARATORS), key=line.count, reverse=True)
            for separator in separators or [","]:
                (next_lines,) = itertools.tee(lines, 1)  # reading this copy does not advance `lines`
                cells, line_count = _parse_record(line, next_lines, separator)
                yield _HeaderCandidate(cells, separator, line_index + line_count, title_line_count)
            title_line_count += bool(line.strip(f'{SEPARATORS}" \n'))


def _parse_record(line: str, next_lines: Iterable[str], separator: str) -> tuple[list[str], int]:
    """Return the cells of the record that starts on `line`, and its line count. A quoted cell can span lines."""
    reader = csv.reader(itertools.chain([line], next_lines), delimiter=separator, skipinitialspace=True, strict=True)
    try:
        cells = next(reader, [])
        if not any(cell.partition("\n")[2].count(separator) > 1 for cell in cells):  # otherwise a cell holds data rows
            return cells, reader.line_num
    except csv.Error:
        pass
    return next(csv.reader([line], delimiter=separator, skipinitialspace=True), []), 1
