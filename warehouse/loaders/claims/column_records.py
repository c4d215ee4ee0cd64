"""`raw.claims_headers`: which columns of each file were read, so that a changed `claims_columns` is detected."""

import json
from collections.abc import Mapping, Sequence
from fnmatch import fnmatch
from pathlib import PurePosixPath
from typing import TYPE_CHECKING

from warehouse.column_mapping import ColumnMapping
from warehouse.database import Connection
from warehouse.errors import UserError
from warehouse.files.kinds import FileKind
from warehouse.raw.claims import (
    ATTRIBUTE_COLUMN,
    LAYOUTS,
    WIDE_DIAGNOSES,
    build_custom_file_kinds,
    get_attribute_names,
)

if TYPE_CHECKING:  # every dbt command imports this module, and needs no file reader
    from warehouse.files.headers import SourceTable
    from warehouse.loaders.file_registry import LoadTransaction


def build_inpatient_constants(file_name: str, mapping: ColumnMapping) -> dict[str, str]:
    """Return the constant columns of raw.wide_diagnoses that apply the inpatient rules of `mapping` to a file."""
    rules = mapping.get("diagnoses", {})
    constants = {}
    if values := rules.get("inpatient_values"):
        constants["inpatient_values"] = "\n".join(value.strip().lower() for value in values)
    path = PurePosixPath(file_name.lower())
    patterns = [pattern.lower() for pattern in rules.get("inpatient_files", ())]
    if any(fnmatch(name, pattern) for name in (path.name, str(path)) for pattern in patterns):
        constants["file_setting"] = "inpatient"
    return constants


def compute_column_signature(kind: FileKind, header: Sequence[str], constants: Mapping[str, str | None]) -> str:
    """Return a string that differs between any two ways of reading a file with `header`."""
    column_indices = {
        column: indices for column, indices in kind.find_column_indices(header).items() if column != ATTRIBUTE_COLUMN
    }
    return json.dumps([kind.table, column_indices, dict(constants)], sort_keys=True)


def record_columns(transaction: LoadTransaction, tables: Sequence[SourceTable]) -> None:
    """Insert a row of raw.claims_headers for each of `tables` that `transaction` added."""
    tables_by_origin = {table.file.origin: table for table in tables}
    rows = []
    for record in transaction.result.added_records:
        table = tables_by_origin[record.origin]
        signature = compute_column_signature(table.kind, table.header, table.constants)
        rows.append([record.file_id, list(table.header), get_attribute_names(table.kind, table.header), signature])
    if rows:
        transaction.connection.executemany("insert into raw.claims_headers values (?, ?, ?, ?)", rows)


def find_files_without_record(connection: Connection, names: Sequence[str]) -> list[str]:
    """Return those of the loaded claims files `names` that format 1 loaded."""
    rows = connection.execute(
        "select distinct name from raw.files anti join raw.claims_headers using (file_id) "
        "where source = 'claims' and list_contains(?, name) order by name",
        [list(names)],
    )
    return [name for (name,) in rows.fetchall()]


def validate_loaded_columns(connection: Connection, mapping: ColumnMapping) -> None:
    """Raise `UserError` if `mapping` reads a loaded file differently from the mapping that it was loaded with.

    A file that `mapping` does not fit at all belongs to another extract, and stays as it was loaded.
    """
    kinds = [*build_custom_file_kinds(mapping), *LAYOUTS["simple"]]
    rows = connection.execute(
        "select name, header, column_signature from raw.files join raw.claims_headers using (file_id) "
        "where list_contains(?, raw_table) order by file_id",
        [[WIDE_DIAGNOSES.table, *(kind.table for kind in kinds)]],
    )
    changed_names = []
    for name, header, signature in rows.fetchall():
        if kind := next(
            (kind for kind in kinds if kind.required.keys() <= kind.find_column_indices(header).keys()), None
        ):
            constants = build_inpatient_constants(name, mapping) if kind.table == WIDE_DIAGNOSES.table else {}
            if compute_column_signature(kind, header, constants) != signature:
                changed_names.append(name)
    if changed_names:
        raise UserError(
            f"claims_columns has changed since the load of {', '.join(changed_names)}. "
            "Run `analytics load claims` on the same paths with --replace, then build."
        )
