"""Loading GBD downloads as they are, and the tables of registries after reshaping."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from warehouse.errors import UserError
from warehouse.files.conversion import convert_to_utf8_text, open_text
from warehouse.files.discovery import SourceFile, find_files
from warehouse.files.headers import SourceTable, detect_table
from warehouse.files.kinds import normalize_header
from warehouse.loaders.file_registry import FileRecord, LoadResult, LoadTransaction
from warehouse.loaders.gbd.detection import LayoutMatch, detect_layout
from warehouse.loaders.gbd.reshaping import ReshapedTable, reshape_table
from warehouse.loaders.gbd.sdi import read_sdi_table
from warehouse.loaders.gbd.validation import (
    validate_ages_are_not_codes,
    validate_decimal_points,
    validate_series_are_distinct,
)
from warehouse.loaders.omissions import format_names
from warehouse.loaders.options import GbdLoadOptions
from warehouse.loaders.tables import load_tables
from warehouse.raw.gbd import ESTIMATES
from warehouse.study_directory import StudyDirectory

UNKNOWN_ROUND = "unknown"
# A year in a file name is as often the last year of the data as the round, so the prefix `GBD` is required.
FILE_NAME_ROUND_PATTERN = re.compile(r"GBD[\W_]?(?:SDI_)?(20\d\d)(?!\d)", re.IGNORECASE)
CITATION_ROUND_PATTERN = re.compile(r"Global Burden of Disease (?:\(GBD\) )?Study (20\d\d)")
CITATION_SEARCH_LENGTH = 4096  # characters at each end of a file
READ_BLOCK_LENGTH = 2**20


def load_gbd(study: StudyDirectory, paths: Iterable[str | Path], options: GbdLoadOptions) -> LoadResult:
    with study.create_temporary_directory() as temporary_directory:
        files = [
            file
            for original_file in find_files(paths, temporary_directory)
            for file in convert_to_utf8_text(original_file, temporary_directory, options.encoding)
        ]
        tables = []
        skipped_files = []
        detected_rounds = {}
        reading_notes = {}
        for file in files:
            table = read_sdi_table(file, options, temporary_directory) or _detect_format(file, options)
            if table is None:
                skipped_files += [] if "citation" in file.path.name.lower() else [file]
                continue
            detected_rounds[file.origin] = _detect_round(table.table.file if isinstance(table, ReshapedTable) else file)
            if isinstance(table, LayoutMatch):
                table = reshape_table(file, table, options, temporary_directory, is_only_file=len(files) == 1)
            if isinstance(table, ReshapedTable):
                reading_notes[file.origin] = table.note
                table = table.table
            round_name = str(options.round or detected_rounds[file.origin] or UNKNOWN_ROUND)
            tables.append(replace(table, constants={"round": round_name}))
        if not tables or any(file.is_explicit for file in skipped_files):
            names = ", ".join(file.name for file in skipped_files if file.is_explicit or not tables) or "A citation"
            raise UserError(
                f"{names} holds no yearly estimates. A GBD file has the columns measure, location, sex, age, year "
                "and val. A registry's table has a year, an age, and columns such as cases, deaths and population, "
                "or it has ages or years across. A table of SDI has the columns location, year and sdi."
            )
        validate_series_are_distinct(tables, temporary_directory)
        before_commit = partial(_check_new_rows, tables)
        result = load_tables(study, "gbd", tables, temporary_directory, options, before_commit=before_commit)
    result.notes += [reading_notes[record.origin] for record in result.added_records if record.origin in reading_notes]
    result.notes += [f"Skipped {file.name}, which holds no yearly estimates." for file in skipped_files]
    gbd_records = [record for record in result.added_records if record.origin not in reading_notes]
    result.notes += _build_round_notes(gbd_records, detected_rounds, options)
    return result


def _detect_format(file: SourceFile, options: GbdLoadOptions) -> SourceTable | LayoutMatch | None:
    """Return the table of a file that is stored as it is, or the layout of one that needs reshaping."""
    try:
        table = detect_table(file, [ESTIMATES])
    except UserError:
        match = detect_layout(file)
        if match is None or _is_incomplete_download(match, options):
            raise
        return match
    if table is None:
        return detect_layout(file)
    fills_missing_column = bool(options.labels.keys() - table.column_mapping.keys())
    if fills_missing_column or options.changes_cells:
        return detect_layout(file) or table
    return table


def _is_incomplete_download(match: LayoutMatch, options: GbdLoadOptions) -> bool:
    """Return whether a table has GBD's `measure` and `val`, and lacks an age or a sex, which then have no default."""
    value_header = normalize_header(match.header.names[match.values[0].index])
    is_download = value_header == "val" and "measure" in match.label_indices
    return is_download and not {"age", "sex"} <= {*match.label_indices, *options.labels}


def _detect_round(file: SourceFile) -> str | None:
    """Return the round in a citation in `file` or its zip archive, or else in the name of either."""
    texts = []
    citation_path = file.path.with_name("citation.txt")
    if file.is_zip_member and citation_path.exists():  # in a directory, the citation may belong to another download
        texts.append(citation_path.read_text(errors="replace"))
    if file.suffix != ".parquet":
        with open_text(file) as stream:
            head = tail = stream.read(CITATION_SEARCH_LENGTH)
            while block := stream.read(READ_BLOCK_LENGTH):
                tail = tail[-CITATION_SEARCH_LENGTH:] + block
        texts += [head, tail[-CITATION_SEARCH_LENGTH:]]
    matches = [
        *map(CITATION_ROUND_PATTERN.search, texts),
        *map(FILE_NAME_ROUND_PATTERN.search, reversed(file.name.split("/"))),
    ]
    return next((match[1] for match in matches if match), None)


def _check_new_rows(tables: Sequence[SourceTable], transaction: LoadTransaction) -> None:
    text_origins = {table.file.origin for table in tables if table.separator and not table.file.is_converted}
    text_records = [record for record in transaction.result.added_records if record.origin in text_origins]
    validate_decimal_points(transaction.connection, text_records)
    validate_ages_are_not_codes(transaction.connection, transaction.result.added_records)
    _add_no_series_notes(transaction)


def _add_no_series_notes(transaction: LoadTransaction) -> None:
    """Add a note for each new file in which no row is an estimate for a year or a period."""
    rows = transaction.connection.execute(
        "select distinct file_id from raw.gbd where year_end is null and not regexp_matches(measure, '(?i)change')"
    ).fetchall()
    yearly_file_ids = {file_id for (file_id,) in rows}
    for record in transaction.result.added_records:
        if record.file_id not in yearly_file_ids:
            content = "only changes between two years" if record.row_count else "only a header"
            transaction.result.notes.append(
                f"{record.name} holds no yearly estimates, {content}, so it adds no series."
            )


def _build_round_notes(
    records: Sequence[FileRecord], detected_rounds: Mapping[str, str | None], options: GbdLoadOptions
) -> list[str]:
    """Return notes on the `records` whose detected round is overridden by --round, or whose round is unknown."""
    if options.round:
        return [
            f"{record.name} states GBD {detected_rounds[record.origin]}, but is loaded with --round {options.round}."
            for record in records
            if detected_rounds[record.origin] not in (None, str(options.round))
        ]
    names = [record.name for record in records if detected_rounds[record.origin] is None]
    if not names:
        return []
    return [
        f"The round of {format_names(names)} is `{UNKNOWN_ROUND}`, and is kept separate from known rounds. "
        "To set it, load again with --round YEAR --replace."
    ]
