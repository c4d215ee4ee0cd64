"""The validation that the loaders apply to a file, applied to the header and the profile of a Spark table."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import duckdb

from warehouse.build_state import SPARK_ORIGIN_PREFIX
from warehouse.errors import UserError
from warehouse.files.dates import is_day_first, parse_date_order
from warehouse.files.discovery import SIMULATED_MARKER_FILE
from warehouse.files.kinds import FileKind
from warehouse.loaders.claims.icd import validate_leading_zeros
from warehouse.loaders.file_registry import FileRecord, LoadTransaction
from warehouse.raw.claims import SIMPLE_KINDS, WIDE_DIAGNOSES, build_custom_file_kinds
from warehouse.settings import Settings
from warehouse.spark.request import SparkBuildRequest

MAX_LISTED_COLUMNS = 20  # in an error message


@dataclass(frozen=True)
class TableProfile:
    """The summary of a source table that validation needs."""

    row_count: int
    digest: str
    dates: Sequence[str]  # the distinct dates that could be day-first or month-first
    codes: Sequence[str]


def get_table_kinds(settings: Settings) -> list[FileKind]:
    """Return the kinds of the source tables, with the column names from claims_columns where it sets any."""
    custom_kinds = {kind.table: kind for kind in build_custom_file_kinds(settings.claims_columns)}
    if WIDE_DIAGNOSES.table in custom_kinds:
        raise UserError(
            "On Spark, diagnoses must have one code per row, and a setting of inpatient or outpatient. Make a view "
            "that unpivots the code columns and derives the setting."
        )
    return [custom_kinds.get(kind.table, kind) for kind in SIMPLE_KINDS]


def find_column_indices(kind: FileKind, header: Sequence[str]) -> dict[str, int]:
    """Return the index in `header` of each column of `kind` that is present, except its list columns."""
    indices_by_name = {
        name: indices for name, indices in kind.find_column_indices(header).items() if name not in kind.list_columns
    }
    if missing_columns := [name for name in kind.required if name not in indices_by_name]:
        raise UserError(
            f"{kind.table} has no column {' and no column '.join(missing_columns)}. "
            f"Its columns are {', '.join(header[:MAX_LISTED_COLUMNS])}. "
            "Add what is missing, or give its name in the setting claims_columns."
        )
    if duplicate_columns := [name for name, indices in indices_by_name.items() if len(indices) > 1]:
        raise UserError(f"{kind.table} has two columns for {duplicate_columns[0]}. Remove or rename one.")
    return {name: indices[0] for name, indices in indices_by_name.items()}


def validate_source_table(
    request: SparkBuildRequest, table_name: str, profile: TableProfile, code_lists_path: Path
) -> FileRecord:
    """Validate `profile`, and return the table's record for raw.files.

    A table that is unchanged since the previous build needs neither `date_format` nor `codes_are_whole` again.
    """
    previous_record = request.validated_tables.get(profile.digest)
    record = FileRecord(
        table_name,
        table_name,
        SPARK_ORIGIN_PREFIX + request.source,
        profile.digest,
        row_count=profile.row_count,
        file_id=0,
    )
    record.simulated = (
        request.source.startswith("file:")
        and Path(request.source.removeprefix("file:"), SIMULATED_MARKER_FILE).exists()
    )
    if previous_record and request.date_format is None:
        record.day_first = previous_record.day_first
    else:
        record.day_first = is_day_first(table_name, profile.dates, parse_date_order(request.date_format))
    if profile.codes and not (previous_record or request.codes_are_whole):
        with duckdb.connect(code_lists_path) as connection:
            connection.execute(
                f"create or replace table raw.{table_name} as "
                "select 0 as file_id, unnest(string_split(?, chr(10))) as code",
                ["\n".join(profile.codes)],
            )
            load = LoadTransaction(connection, "claims", replace=False)
            load.result.added_records.append(record)
            validate_leading_zeros(load)
    return record
