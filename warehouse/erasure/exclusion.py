"""Keeping erased people out of later loads."""

from warehouse.database import Connection, quote_literal
from warehouse.erasure.rewrite import copy_warehouse
from warehouse.erasure.tables import build_file_update, build_id_query, build_raw_conditions, list_loaded_tables
from warehouse.study_directory import StudyDirectory


def delete_erased_persons(connection: Connection, source: str, file_ids: list[int]) -> int:
    """Delete erased people's rows from the newly loaded `file_ids`, and return the number of those people."""
    erased_persons = f"meta.erased_persons where source = {quote_literal(source)}"
    salt = connection.execute(f"select salt from {erased_persons} limit 1").fetchone()
    if not (salt and file_ids):
        return 0
    loaded_ids = build_id_query(list_loaded_tables(connection), source, f"file_id in {file_ids}")
    connection.execute(
        f"create or replace temp table erased_ids as from ({loaded_ids}) "
        f"where sha256({quote_literal(salt[0])} || id) in (select id_hash from {erased_persons})"
    )
    # `raw.image_pixels` sorts before `raw.images`, which its condition reads.
    for table, condition in build_raw_conditions(connection, source).items():
        connection.execute(f"delete from {table.sql_name} where {condition}")
        connection.execute(build_file_update(table))
    return connection.execute("select count(*) from erased_ids").fetchall()[0][0]


def compact_warehouse(study: StudyDirectory) -> None:
    """Rewrite the warehouse, so that it no longer holds the bytes of deleted rows."""
    with study.create_temporary_directory() as directory, study.connect(write=True) as connection:
        connection.execute("checkpoint")
        copy_warehouse(connection, directory / "rewritten.duckdb", {})
        study.replace_warehouse(directory / "rewritten.duckdb")
