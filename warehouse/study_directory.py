"""A study directory: its paths, its settings, connections to its warehouse, and temporary directories."""

import shutil
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from warehouse.database import Connection, open_connection
from warehouse.errors import UserError
from warehouse.migration import migrate_study, needs_migration
from warehouse.settings import Settings
from warehouse.settings_file import read_settings_file

if TYPE_CHECKING:
    import polars as pl

PROTECTED_NAMES = (
    "dbt_project.yml",
    "vars.yml",
    ".gitignore",
    "profiles.yml",
    "packages.yml",
    "warehouse.duckdb",
    "warehouse.duckdb.wal",
    "saved_models",
    ".work",
    "dbt_packages",
    "models",
    "seeds",
)


def is_study(directory: Path) -> bool:
    return (directory / "dbt_project.yml").is_file() and (directory / "warehouse.duckdb").is_file()


class StudyDirectory:
    def __init__(self, directory: str | Path | None = None) -> None:
        """Locate the study in `directory`, or by default the one that contains the current directory."""
        start = Path(directory or ".").expanduser().resolve()
        root = next(filter(is_study, [start] if directory else [start, *start.parents]), None)
        if root is None:
            raise UserError(f"{start} is not a study. Create one with `analytics init DIR`, or pass --study DIR.")
        self.root = root
        self.warehouse_path = root / "warehouse.duckdb"
        self.saved_models_directory = root / "saved_models"
        self.work_directory = root / ".work"  # temporary files, checkpoints, and finished runs not yet stored

    def __repr__(self) -> str:
        return f"StudyDirectory({str(self.root)!r})"

    def is_protected_path(self, path: Path) -> bool:
        """Return whether writing to the absolute `path` could damage the study."""
        return any(path.is_relative_to(self.root / name) for name in PROTECTED_NAMES)

    def read_settings(self, overrides: Mapping[str, Any] | None = None) -> Settings:
        return read_settings_file(self.root, overrides or {})

    def migrate(self, timeout_multiplier: float = 1) -> None:
        """Migrate the study if it predates this version.

        The check uses a read-only connection, because a write connection can modify a file of a newer format.
        """
        with open_connection(self.warehouse_path, False, timeout_multiplier) as connection:
            if not needs_migration(connection, self.warehouse_path):
                return
        with open_connection(self.warehouse_path, True, timeout_multiplier) as connection:
            if needs_migration(connection, self.warehouse_path):
                migrate_study(connection, self.root)

    @contextmanager
    def connect(self, write: bool = False, timeout_multiplier: float = 1) -> Iterator[Connection]:
        """Connect to the warehouse. A write connection migrates the study first. See `open_connection`."""
        if write:
            self.migrate(timeout_multiplier)
        with open_connection(self.warehouse_path, write, timeout_multiplier) as connection:
            needs_migration(connection, self.warehouse_path)  # refuses a newer format
            yield connection

    def replace_warehouse(self, path: Path) -> None:
        """Rename the DuckDB file `path` to the warehouse, with its permissions. The caller holds the write lock."""
        shutil.copymode(self.warehouse_path, path)
        path.replace(self.warehouse_path)

    def query_dataframe(self, query: str, parameters: Sequence[Any] | Mapping[str, Any] | None = None) -> pl.DataFrame:
        with self.connect() as connection:
            return connection.sql(query, params=parameters).pl()

    @contextmanager
    def create_temporary_directory(self) -> Iterator[Path]:
        """Yield an empty directory and delete it afterwards. Also delete those left by killed processes."""
        from filelock import FileLock, Timeout  # imports asyncio, which is slow

        parent = self.work_directory / "scratch"
        parent.mkdir(parents=True, exist_ok=True)
        for sibling in filter(Path.is_dir, parent.iterdir()):
            with suppress(Timeout), FileLock(sibling.with_suffix(".lock"), timeout=0):
                _delete_with_lock_file(sibling)
        directory = parent / uuid.uuid4().hex
        try:
            with FileLock(directory.with_suffix(".lock")):
                directory.mkdir()
                yield directory
        finally:
            _delete_with_lock_file(directory)


def _delete_with_lock_file(directory: Path) -> None:
    shutil.rmtree(directory, ignore_errors=True)
    with suppress(OSError):
        directory.with_suffix(".lock").unlink()
