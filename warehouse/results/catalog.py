"""Every result table, as DuckDB's tables and views and as a source for dbt."""

from pathlib import Path
from typing import Any

from sqlalchemy import Float, Table

from warehouse.database import Connection, quote_identifier, quote_literal
from warehouse.results import absolute_risk, burden, evaluation, imaging, risk, trends  # noqa: F401  (declares tables)
from warehouse.results.tables import Result

VIEW_FILES = [Path(__file__).with_name(name) for name in ("runs_view.sql", "forecast_views.sql")]
IS_CURRENT_COLUMN = {
    "name": "is_current",
    "description": "Whether the run's inputs are unchanged, and every run that it used is current and not superseded",
}


def list_result_tables() -> list[type[Result]]:
    def list_descendants(parent: type[Result]) -> list[type[Result]]:
        return [table for child in parent.__subclasses__() for table in (child, *list_descendants(child))]

    return [table for table in list_descendants(Result) if hasattr(table, "__table__")]


def build_results_ddl() -> list[str]:
    tables = list_result_tables()
    generated_views = [_build_view_ddl(table) for table in tables if table.has_generated_view]
    return [*map(_build_table_ddl, tables), *(path.read_text() for path in VIEW_FILES), *generated_views]


def rename_conflicting_tables(connection: Connection) -> None:
    """Rename each of the user's tables that has the name of a view of results, which earlier releases allowed."""
    for name in [*(str(table.__tablename__) for table in list_result_tables()), *burden.FORECAST_VIEWS]:
        query = f"from duckdb_tables() where schema_name = 'main' and lower(table_name) = {quote_literal(name)}"
        if connection.execute(query).fetchall():
            connection.execute(f"alter table main.{name} rename to user_{name}")


def build_dbt_source() -> dict[str, Any]:
    """Build the dbt source `results`, which users' models select from and `dbt docs` describes."""
    tables = [
        {
            "name": table.__tablename__,
            "description": table.__doc__,
            "columns": [
                *({"name": name, "description": field.description or ""} for name, field in table.model_fields.items()),
                IS_CURRENT_COLUMN.copy(),
            ],
        }
        for table in list_result_tables()
    ]
    tables += [{"name": name, "description": description} for name, description in burden.FORECAST_VIEWS.items()]
    return {"sources": [{"name": "results", "schema": "main", "tables": tables}]}


def _build_table_ddl(result: type[Result]) -> str:
    table: Table = result.__table__  # type: ignore[attr-defined]
    # SQLAlchemy's FLOAT has 4 bytes in DuckDB.
    columns = [f"{quote_identifier(c.name)} {'DOUBLE' if isinstance(c.type, Float) else c.type}" for c in table.columns]
    statements = [f"create table if not exists results.{table.name} ({', '.join(columns)})"]
    statements += [f"alter table results.{table.name} add column if not exists {column}" for column in columns]
    statements += [
        f"update results.{table.name} set {column} = {expression} where {column} is null"
        for column, expression in result.backfill_expressions.items()
    ]
    return ";".join(statements)


def _build_view_ddl(result: type[Result]) -> str:
    name = result.__tablename__
    if set(result.newest_by) <= {"model", "scope"}:  # a run that wrote no rows also hides an older one
        runs = f"results.runs where list_contains(tables, {quote_literal(name)})"
        keys = ", ".join(["cohort", *result.newest_by])
        newest_filter = f"where result.run_id in (select max(run_id) from {runs} group by {keys})"
    else:
        keys = ", ".join(["runs.cohort", *(f"result.{quote_identifier(key)}" for key in result.newest_by)])
        newest_filter = f"qualify result.run_id = max(result.run_id) over (partition by {keys})"
    run_columns = "runs.cohort, runs.is_current" if result.has_cohort else "runs.is_current"
    return (
        f"create or replace view main.{name} as select result.*, {run_columns} from results.{name} as result "
        f"inner join main.runs as runs on result.run_id = runs.run_id {newest_filter}"
    )
