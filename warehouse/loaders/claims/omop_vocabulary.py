"""OMOP's concept table as Athena delivers it: tab-separated, with quotes that are part of the names."""

from dataclasses import replace
from pathlib import Path

import polars as pl

from warehouse.errors import UserError
from warehouse.files.conversion import create_csv_path, open_text
from warehouse.files.discovery import TEXT_SUFFIXES, SourceFile

ATHENA_HEADER_PREFIX = "concept_id\tconcept_name\t"


def convert_athena_concepts(file: SourceFile, temporary_directory: Path) -> SourceFile | None:
    """Write `file` as a CSV file with standard quoting. Return None if it is not Athena's concept table."""
    if file.suffix not in TEXT_SUFFIXES:
        return None
    with open_text(file, "latin-1") as stream:
        if stream.read(len(ATHENA_HEADER_PREFIX)).lower() != ATHENA_HEADER_PREFIX:
            return None
    csv_path = create_csv_path(temporary_directory)
    concepts = pl.scan_csv(
        file.path, separator="\t", quote_char=None, infer_schema=False, encoding="utf8-lossy", glob=False
    )
    try:
        concepts.sink_csv(csv_path)
    except pl.exceptions.ComputeError:
        raise UserError(f"{file.name} has a row with more cells than its header. Download it again.") from None
    return replace(file, path=csv_path)
