"""The stored tables of a warehouse, and the columns of Epimart's own that identify a person."""

from dataclasses import dataclass

from warehouse.database import Connection, quote_identifier, quote_literal

ID_COLUMNS = {
    # A matched set is named by the id of its case.
    "claims": ("person_id", "set_id", "desynpuf_id", "subject_id", "id"),
    "images": ("patient_id", "header_patient_id", "group_id"),
}


@dataclass(frozen=True)
class StoredTable:
    schema: str
    name: str
    columns: tuple[str, ...]

    def __str__(self) -> str:
        return f"{self.schema}.{self.name}"

    @property
    def sql_name(self) -> str:
        return f"{quote_identifier(self.schema)}.{quote_identifier(self.name)}"

    def list_id_columns(self, source: str) -> list[str]:
        return [column for column in self.columns if column in ID_COLUMNS[source]]


def list_stored_tables(connection: Connection) -> list[StoredTable]:
    rows = connection.execute(
        "select schema_name, table_name, list(column_name order by column_index) from duckdb_columns() "
        "where database_name = current_database() and table_oid in (select table_oid from duckdb_tables()) "
        "group by all order by all"
    ).fetchall()
    return [StoredTable(schema, name, tuple(columns)) for schema, name, columns in rows]


def list_loaded_tables(connection: Connection) -> list[StoredTable]:
    """Return the raw tables whose rows come from loaded files, and `raw.files` itself."""
    return [table for table in list_stored_tables(connection) if table.schema == "raw" and "file_id" in table.columns]


def build_source_condition(source: str) -> str:
    return f"file_id in (select file_id from raw.files where source = {quote_literal(source)})"


def build_normalized_id(column: str) -> str:
    """Return SQL for the id in `column`, without the spaces and the `.0` that a spreadsheet or pandas adds."""
    return rf"regexp_replace(trim({quote_identifier(column)}::varchar), '^(-?\d+)\.0+$', '\1')"


def build_id_condition(columns: list[str]) -> str:
    """Return SQL that is true where any of `columns` is in the temporary table `erased_ids`."""
    return "(" + " or ".join(f"{build_normalized_id(column)} in (from erased_ids)" for column in columns) + ")"


def build_id_query(tables: list[StoredTable], source: str, condition: str = "true") -> str:
    """Return a query of the distinct ids in those rows of `tables` that meet `condition`."""
    queries = [
        f"select {build_normalized_id(column)} as id "
        f"from (select distinct {quote_identifier(column)} from {table.sql_name} where {condition})"
        for table in tables
        for column in table.list_id_columns(source)
    ]
    return f"select distinct id from ({' union all '.join(queries)}) where id <> ''"


def build_raw_conditions(connection: Connection, source: str) -> dict[StoredTable, str]:
    """Return, for each raw table, the condition of its rows that belong to the people in `erased_ids`."""
    conditions = {}
    for table in list_loaded_tables(connection):
        if columns := table.list_id_columns(source):
            conditions[table] = f"{build_source_condition(source)} and {build_id_condition(columns)}"
        elif source == "images" and table.name == "image_pixels":
            images = f"raw.images where {build_id_condition(['patient_id', 'header_patient_id'])}"
            conditions[table] = f"(file_id, row_number) in (select (file_id, row_number) from {images})"
    return conditions


def build_file_update(table: StoredTable, database_prefix: str = "") -> str:
    """Return the statement that corrects `raw.files` after rows of `table` were erased.

    A file with no row left also loses its path, because a partition or a file can be named after its person.
    """
    return (
        f"update {database_prefix}raw.files as files set row_count = remaining.row_count, "
        "name = if(remaining.row_count = 0, 'erased', name), origin = if(remaining.row_count = 0, 'erased', origin) "
        f"from (select file_id, count(kept.file_id) as row_count from {database_prefix}raw.files "
        f"left join {database_prefix}{table.sql_name} as kept using (file_id) group by all) as remaining "
        f"where files.file_id = remaining.file_id and raw_table = {quote_literal(table.name)} "
        "and files.row_count <> remaining.row_count"
    )
