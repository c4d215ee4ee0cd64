"""The base class of result tables, and the tables that all subjects share."""

from datetime import datetime
from typing import Any, ClassVar

from sqlalchemy.types import UserDefinedType
from sqlmodel import Field, SQLModel


class DuckDBType(UserDefinedType):
    """A type that SQLAlchemy lacks, such as MAP(VARCHAR, DOUBLE)."""

    cache_ok = True

    def __init__(self, type_name: str) -> None:
        self.type_name = type_name

    def get_col_spec(self, **_: Any) -> str:
        return self.type_name


def declare_column(description: str, sql_type: str | None = None) -> Any:
    type_arguments: dict[str, Any] = {"sa_type": DuckDBType(sql_type)} if sql_type else {}
    return Field(description=description, **type_arguments)


class Result(SQLModel):
    """A subclass with `table=True` is a table in `results`, and a view of the same name in the default schema.

    Its docstring says what a row is. The view keeps the newest run for each value of `newest_by`, which
    names columns of the table, or `model` and `scope` of the run. Cohorts never replace each other's runs.
    The view adds the run's `is_current`, and its `cohort` if `has_cohort` is true. If `has_generated_view` is
    false, a .sql file in this package defines the view instead.
    """

    __table_args__: ClassVar[dict[str, str]] = {"schema": "results"}
    newest_by: ClassVar[tuple[str, ...]] = ("model", "scope")
    has_cohort: ClassVar[bool] = False
    backfill_expressions: ClassVar[dict[str, str]] = {}  # by column, its SQL value in rows that predate the column
    has_generated_view: ClassVar[bool] = True

    # SQLModel requires a primary key. The DDL omits it, because an index would only slow down bulk inserts.
    run_id: str = Field(primary_key=True, description="The run that wrote the row")


class Run(Result, table=True):
    """One row per run of a workflow."""

    __tablename__ = "runs"
    has_generated_view: ClassVar[bool] = False

    model: str = declare_column("The name given to the command")
    scope: str = declare_column(
        "What the run covered, such as a data set; runs of different scopes do not replace each other"
    )
    sources: list[str] = declare_column("The loaded sources that it read", "VARCHAR[]")
    tables: list[str] = declare_column("The result tables that it wrote", "VARCHAR[]")
    settings: str = declare_column("The command's options and the study design, as JSON")
    seed: int | None = declare_column("The seed of the run", "BIGINT")
    versions: str = declare_column("The versions of Python and of the libraries, as JSON")
    started_at: datetime = declare_column("When it started, in UTC", "TIMESTAMP")
    duration_seconds: float = declare_column("How long it took")
    fingerprint: str = declare_column("A hash of the files and settings that it read")
    simulated: bool = declare_column("Whether any of its input was simulated")
    cohort: str | None = declare_column("The cohort, for a run on claims")
    parent_run_ids: list[str] = declare_column("The runs whose results or models it used", "VARCHAR[]")
    inputs: list[str] = declare_column("The cohorts, panels and data sets that it read, with their hashes", "VARCHAR[]")
    builds: list[str] | None = declare_column("The fingerprints of the builds that it read", "VARCHAR[]")
    warnings: list[str] = declare_column("What the command warned of", "VARCHAR[]")


class Metric(Result, table=True):
    """One row per model, split and metric."""

    __tablename__ = "metrics"
    has_cohort: ClassVar[bool] = True

    model: str = declare_column("The model")
    split: str = declare_column("The rows that were scored")
    metric: str = declare_column("The measure")
    value: float | None = declare_column("Its value")
    lower: float | None = declare_column("The lower end of its 95% interval")
    upper: float | None = declare_column("The upper end of its 95% interval")
