"""Copying the warehouse into a new file. DuckDB's `delete` leaves the deleted bytes in the old one."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from warehouse.creation import STORAGE_COMPATIBILITY_VERSION
from warehouse.database import Connection, quote_identifier, quote_literal
from warehouse.erasure.tables import StoredTable, list_stored_tables


def copy_warehouse(
    connection: Connection, path: Path, omitted_rows: Mapping[StoredTable, str], statements: Sequence[str] = ()
) -> None:
    """Write the database of `connection` to the new file `path`, without the rows that meet `omitted_rows`.

    `statements` then run on the copy, which is attached as `rewritten`.
    """
    ((database_name,),) = connection.execute("select current_database()").fetchall()
    version = quote_literal(STORAGE_COMPATIBILITY_VERSION)
    connection.execute(f"attach {quote_literal(path)} as rewritten (read_write, storage_version {version})")
    connection.execute(f"copy from database {quote_identifier(database_name)} to rewritten (schema)")
    for table in list_stored_tables(connection):
        connection.execute(
            f"insert into rewritten.{table.sql_name} "
            f"from {table.sql_name} where not coalesce({omitted_rows.get(table, 'false')}, false)"
        )
    for statement in statements:
        connection.execute(statement)
    connection.execute("checkpoint rewritten; detach rewritten")
