"""Which rows an erasure removes: Epimart's by their declared columns, and the user's by their values."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from warehouse.database import Connection, quote_literal
from warehouse.dbt_package import PACKAGE_DIRECTORY, SOURCES
from warehouse.erasure.tables import (
    StoredTable,
    build_id_condition,
    build_id_query,
    build_normalized_id,
    build_raw_conditions,
    build_source_condition,
    list_loaded_tables,
    list_stored_tables,
)

MODEL_SCHEMAS = ("staging", "intermediate", "marts")
ID_NAME_PATTERN = re.compile(r"(?i)(^|_)p?id$|^(person|patient|subject|member|beneficiary)$")
# A shorter number is as likely a year, a count or a code, so it is an id only in a column with the name of one.
MIN_NUMERIC_ID_LENGTH = 7


@dataclass(frozen=True)
class ErasurePlan:
    conditions: dict[StoredTable, str]  # SQL for the rows to erase; it reads this connection's temporary tables
    row_counts: dict[StoredTable, int]  # for the tables that have such rows
    person_count: int
    unknown_id_count: int  # listed ids that the study does not hold
    affected_run_ids: list[str]


def plan_erasure(connection: Connection, source: str, person_ids: Sequence[str] | None) -> ErasurePlan:
    """Plan to erase `person_ids` from `source`, or all of `source` if that is None."""
    tables = list_stored_tables(connection)
    results = [table for table in tables if table.schema == "results"]
    raw_ids = build_id_query(list_loaded_tables(connection), source, build_source_condition(source))
    connection.execute(f"create temp table known_ids as ({raw_ids}) union ({build_id_query(results, source)})")
    if person_ids is None:
        connection.execute("create temp view erased_ids as from known_ids")
        conditions = dict.fromkeys(list_loaded_tables(connection), build_source_condition(source))
    else:
        connection.register("listed_ids", pl.DataFrame({"id": person_ids}).to_arrow())
        connection.execute(
            f"create temp table erased_ids as select distinct {build_normalized_id('id')} as id from listed_ids"
        )
        conditions = build_raw_conditions(connection, source)

    result_conditions = {
        table: condition
        for table in results
        if (condition := _build_result_condition(table, source, person_ids is None))
    }
    conditions |= result_conditions
    source_by_model = _map_models_to_sources()
    for table in tables:
        if table.schema in ("raw", "results", "meta", "reference"):
            continue
        if str(table) == "marts.rejected_rows":
            conditions[table] = f"source = {quote_literal(source)}"
        elif table.schema in MODEL_SCHEMAS and table.name in source_by_model:
            conditions[table] = str(source_by_model[table.name] == source)  # the next build refills it
        elif id_columns := _find_id_columns(connection, table):
            conditions[table] = build_id_condition(id_columns)

    row_counts = {table: _count_rows(connection, f"{table.sql_name} where {sql}") for table, sql in conditions.items()}
    person_count = _count_rows(connection, "erased_ids where id in (from known_ids)")
    return ErasurePlan(
        conditions=conditions,
        row_counts={table: count for table, count in row_counts.items() if count},
        person_count=person_count,
        unknown_id_count=_count_rows(connection, "erased_ids") - person_count,
        affected_run_ids=_find_affected_runs(connection, result_conditions),
    )


def _build_result_condition(table: StoredTable, source: str, is_whole_source: bool) -> str | None:
    """Return None for a table that has no row about one person or one image of `source`."""
    id_columns = table.list_id_columns(source)
    has_image_key = source == "images" and {"dataset", "path"} <= set(table.columns)
    if not (id_columns or has_image_key):
        return None
    if is_whole_source:
        return "true"
    if id_columns:
        return build_id_condition(id_columns)
    predictions = f"results.image_predictions where {build_id_condition(['patient_id', 'group_id'])}"
    return f"(dataset, path) in (select (dataset, path) from {predictions})"


def _map_models_to_sources() -> dict[str, str]:
    return {path.stem: source for source in SOURCES for path in PACKAGE_DIRECTORY.glob(f"models/*/{source}/**/*.sql")}


def _find_id_columns(connection: Connection, table: StoredTable) -> list[str]:
    """Return the columns of a user's table that have the name of an id, or a value that can only be one."""
    distinctive_ids = rf"known_ids where not regexp_full_match(id, '\d{{1,{MIN_NUMERIC_ID_LENGTH - 1}}}')"
    return [
        column
        for column in table.columns
        if ID_NAME_PATTERN.search(column)
        or _count_rows(connection, f"{table.sql_name} where {build_normalized_id(column)} in (from {distinctive_ids})")
    ]


def _find_affected_runs(connection: Connection, result_conditions: dict[StoredTable, str]) -> list[str]:
    """Return the runs that have rows about the erased people, with the runs that those used."""
    run_ids = " union ".join(
        f"select run_id from {table.sql_name} where {sql}" for table, sql in result_conditions.items()
    )
    rows = connection.execute(
        f"select distinct unnest(list_append(parent_run_ids, run_id)) from results.runs where run_id in ({run_ids})"
    )
    return sorted(run_id for (run_id,) in rows.fetchall())


def _count_rows(connection: Connection, relation: str) -> int:
    return connection.execute(f"select count(*) from {relation}").fetchall()[0][0]
