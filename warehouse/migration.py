"""The format of a study, and the migration from each earlier format.

Format 2 declares Epimart's dbt package in packages.yml. It also gives runs a lineage, which `warehouse.lineage`
recovers for older runs. A new table, view or column of a result table needs no new format, because `migrate_study`
creates whatever is declared and missing. Any other change to a stored table does need one.
"""

from functools import cache
from pathlib import Path

import duckdb

from warehouse.database import Connection, open_transaction
from warehouse.errors import UserError
from warehouse.hashing import hash_files
from warehouse.raw.catalog import build_raw_ddl

FORMAT_VERSION = 2
MODULE_DIRECTORY = Path(__file__).parent
SCHEMA_FILE = MODULE_DIRECTORY / "schema.sql"
# What format 1 built from people's claims and no build replaces, so that it would outlive their removal.
FORMAT_1_CLEANUP = (
    "drop schema if exists fit_through cascade",
    "delete from meta.builds where build = 'claimsfit_through'",
    "drop table if exists intermediate.int_cancers",
    "drop view if exists intermediate.int_cohort_diagnoses",
    "drop view if exists intermediate.int_diagnoses",
    "drop view if exists staging.stg_diagnosis_rows",
    "drop macro table if exists marts.history_at_risk",
)


@cache
def compute_schema_hash() -> str:
    """Hash the source files that declare tables. `meta.study.declarations` stores the result."""
    return hash_files([SCHEMA_FILE, *MODULE_DIRECTORY.glob("raw/*.py"), *MODULE_DIRECTORY.glob("results/*.*")])


def needs_migration(connection: Connection, path: Path) -> bool:
    """Return whether the warehouse at `path` predates this version. Raise `UserError` if its format is newer."""
    try:
        format_version, schema_hash = connection.execute("from meta.study").fetchall()[0][:2]
    except duckdb.CatalogException:
        raise UserError(f"{path} is not an Epimart warehouse. Create a study with `analytics init`.") from None
    if format_version > FORMAT_VERSION:
        raise UserError(
            f"This study has format {format_version}, from a newer Epimart; this one reads up to format "
            f"{FORMAT_VERSION}. Upgrade Epimart to open it."
        )
    return (format_version, schema_hash) != (FORMAT_VERSION, compute_schema_hash())


def migrate_study(connection: Connection, root: Path) -> None:
    """Bring the study in `root`, or an empty database for it, to FORMAT_VERSION.

    The commit is the only step that changes the format. `declare_package` comes before it, and is atomic,
    idempotent and valid in format 1, so a kill at any point leaves a study of either format.
    """
    # ruamel.yaml and SQLModel are slow to import, and most commands need no migration.
    from warehouse.package_declaration import declare_package
    from warehouse.results.catalog import build_results_ddl, rename_conflicting_tables

    with open_transaction(connection):
        rename_conflicting_tables(connection)
        for statement in [SCHEMA_FILE.read_text(), *build_raw_ddl(), *build_results_ddl(), *FORMAT_1_CLEANUP]:
            connection.execute(statement)
        connection.execute("delete from meta.study")
        connection.execute("insert into meta.study values (?, ?)", [FORMAT_VERSION, compute_schema_hash()])
        declare_package(root)
