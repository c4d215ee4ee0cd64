"""Recording what a user's SQL statement changes in Epimart's own relations, so that no edit passes as up to date."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass

import duckdb

from warehouse.database import Connection, open_transaction, quote_identifier
from warehouse.dbt_package import list_relation_sources

type RelationName = tuple[str, str]  # schema and name

DEFINITIONS_QUERY = """
    select schema_name, table_name, sql, true from duckdb_tables() where database_name = current_database()
    union all
    select schema_name, view_name, sql, false from duckdb_views()
    where database_name = current_database() and not internal
    union all
    select schema_name, function_name, macro_definition, false from duckdb_functions() where not internal
"""
EDITED_FINGERPRINT = "edited"  # in meta.builds; equals no build's fingerprint


@dataclass(frozen=True)
class RelationState:
    definition: str
    checksums: frozenset[tuple[int | None, int, int]]  # (file_id, row count, sum of row hashes)


@contextmanager
def track_edits(connection: Connection, query: str) -> Iterator[None]:
    """Compare Epimart's relations before and after the block, which executes `query`, and record the differences.

    Edited raw rows change the digest of their file, which makes the marts and the runs stale. An edited mart makes
    its source's build stale. A changed view of results is created again.
    """
    sources_by_relation = list_relation_sources()
    # A statement can change a table's rows only if it names the table, so no other table is scanned.
    scanned_relations = {relation for relation in sources_by_relation if relation[1] in query.lower()}
    statement_types = {statement.type for statement in connection.extract_statements(query)}
    needs_transaction = scanned_relations and duckdb.StatementType.TRANSACTION not in statement_types
    states_before = _read_states(connection, scanned_relations)

    def record_edits() -> None:
        states_after = _read_states(connection, scanned_relations)
        for relation, before in states_before.items():
            if (after := states_after.get(relation)) != before:
                _record_edit(connection, relation, sources_by_relation.get(relation, ()), before, after)

    with open_transaction(connection) if needs_transaction else nullcontext():
        try:
            yield
        except BaseException:
            if not needs_transaction:  # the statements before the failure may have been committed
                _roll_back_user_transaction(connection)
                record_edits()
            raise
        if not needs_transaction:
            _roll_back_user_transaction(connection)
        record_edits()


def _roll_back_user_transaction(connection: Connection) -> None:
    """Discard a transaction that the query left open, as closing the connection would."""
    with suppress(duckdb.TransactionException):
        connection.rollback()


def _read_states(connection: Connection, scanned_relations: set[RelationName]) -> dict[RelationName, RelationState]:
    states = {}
    for schema, name, definition, is_table in connection.execute(DEFINITIONS_QUERY).fetchall():
        checksums = []
        if is_table and (schema, name) in scanned_relations:
            file_id = "file_id" if "file_id" in connection.table(f"{schema}.{name}").columns else "null"
            checksums = connection.execute(
                f"select {file_id}, count(*), sum(hash(*columns(*))) from {schema}.{quote_identifier(name)} group by 1"
            ).fetchall()
        states[schema, name] = RelationState(definition, frozenset(checksums))
    return states


def _record_edit(
    connection: Connection,
    relation: RelationName,
    sources: tuple[str, ...],
    before: RelationState,
    after: RelationState | None,
) -> None:
    schema = relation[0]
    if schema in ("main", "raw", "results") and (after is None or after.definition != before.definition):
        connection.execute("update meta.study set declarations = null")  # the next migration creates what is missing
    for source in sources:
        if schema != "raw":
            connection.execute("update meta.builds set fingerprint = ? where build = ?", [EDITED_FINGERPRINT, source])
            continue
        changed_checksums = before.checksums ^ (after.checksums if after else frozenset())
        changed_ids = {file_id for file_id, _, _ in changed_checksums}
        rows = connection.execute("select file_id from raw.files where source = ?", [source]).fetchall()
        file_ids = {file_id for (file_id,) in rows}
        # An edit that cannot be traced to particular files counts as an edit of them all.
        edited_ids = changed_ids if changed_ids and changed_ids <= file_ids else file_ids
        connection.execute(
            "update raw.files set digest = sha256(digest || ?), content_digest = coalesce(content_digest, digest) "
            "where list_contains(?, file_id)",
            [str(sorted(map(str, changed_checksums))), list(edited_ids)],
        )
