"""`analytics sql --output`: write a query's rows to a file, without replacing a file that Epimart did not write."""

import gzip
import hashlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from analytics.querying import connect_for_query, write_rows
from analytics.run_history import require_stored_runs
from analytics.summary import Summary
from warehouse.atomic_write import write_atomically
from warehouse.database import Connection
from warehouse.errors import UserError
from warehouse.files.discovery import (
    DECOMPRESSORS,
    SAS_STATA_SUFFIXES,
    WORKBOOK_SUFFIXES,
    compute_file_digest,
    get_format_suffix,
)
from warehouse.loaders.replacement import FileIdentity
from warehouse.run_storage import has_finished_runs
from warehouse.study_directory import StudyDirectory

FORMATS = ("table", "csv", "tsv", "json", "parquet")
FORMATS_BY_SUFFIX = {f".{name}": name for name in FORMATS} | {".tab": "tsv", ".txt": "csv", "": "csv"}
# A program that opens one of these expects a binary format, so --format cannot put text in them.
BINARY_SUFFIXES = (*WORKBOOK_SUFFIXES, *SAS_STATA_SUFFIXES, ".sav", ".rds", ".rdata", ".feather", ".arrow", ".zip")
OPENERS: dict[str, Callable[..., Any]] = {".gz": gzip.open, **DECOMPRESSORS}


def export_query(
    study: StudyDirectory, query: str, output: Path, output_format: str | None, write: bool, overwrite: bool
) -> Summary:
    """Write the rows to `output` atomically. By default the suffix of `output` determines `output_format`."""
    if study.is_protected_path(resolved_output := output.expanduser().resolve()):
        raise UserError(f"{resolved_output} is part of the study. Name another file for --output.")
    output_format = _choose_format(output, output_format)
    open_file = OPENERS.get(output.suffix.lower(), open)
    output = resolved_output
    if has_finished_runs(study):  # a file, unlike the terminal, would not show the notice of a pending run
        require_stored_runs(study)
    is_replaced = output.exists()
    notes = []
    with connect_for_query(study, query, write) as connection:
        if is_replaced:
            _validate_replaceable(study, connection, output, overwrite)
        with write_atomically(output) as temporary_path:
            if output_format == "parquet":
                connection.sql(query).write_parquet(str(temporary_path))
            else:
                with open_file(temporary_path, "wt", encoding="utf-8", newline="") as stream:
                    notes = write_rows(connection.execute(query), output_format, stream, limit=None)
            with suppress(OSError):  # a read-only study can be queried, but cannot record its exports
                marker_path = _get_marker_path(study, output, temporary_path)
                marker_path.parent.mkdir(parents=True, exist_ok=True)
                marker_path.touch()
    return Summary(f"{'Replaced' if is_replaced else 'Wrote'} {output}.", notes=notes)


def _choose_format(output: Path, output_format: str | None) -> str:
    """Return `output_format` or the format of the suffix. Raise `UserError` if `output` would be misnamed."""
    suffix = get_format_suffix(output.name)
    chosen_format = output_format or FORMATS_BY_SUFFIX.get(suffix)
    if output_format and output_format not in FORMATS:
        raise UserError(f"There is no format {output_format}. The formats are {', '.join(FORMATS)}.")
    if suffix in BINARY_SUFFIXES or not chosen_format:
        raise UserError(
            f"--output cannot write {suffix} files. Name a .csv, .tsv, .json or .parquet file"
            + ("." if suffix in BINARY_SUFFIXES else ", or pass --format.")
        )
    if suffix == ".parquet" and chosen_format != "parquet":
        raise UserError(f"{output.name} would hold {chosen_format} and not Parquet. Omit --format, or rename it.")
    if chosen_format == "parquet" and output.suffix.lower() in OPENERS:
        raise UserError(f"Parquet is already compressed. Remove {output.suffix} from the name {output.name}.")
    return chosen_format


def _validate_replaceable(study: StudyDirectory, connection: Connection, output: Path, overwrite: bool) -> None:
    if not output.is_file():
        raise UserError(f"{output} is not a regular file. Name a file for --output.")
    rows = connection.execute("select raw_table, name, origin, digest from raw.files").fetchall()
    loaded_files = [FileIdentity(*row) for row in rows]
    if any(not file.is_missing and file.path.samefile(output) for file in loaded_files):
        raise UserError(f"{output} is loaded in this study, and would be lost. Name another file for --output.")
    if not overwrite and output.stat().st_size and not _get_marker_path(study, output, output).exists():
        raise UserError(
            f"{output} exists, and is not an unchanged export of this study. Name another file for --output, or "
            "pass --overwrite to replace it."
        )


def _get_marker_path(study: StudyDirectory, output: Path, content_path: Path) -> Path:
    """Return the empty file that records an export named like `output`, with the content of `content_path`."""
    key = f"{output.name}\n{compute_file_digest(content_path)}"
    return study.work_directory / "exports" / hashlib.sha256(key.encode(errors="replace")).hexdigest()
