"""dbt imports every module named dbt_* as a plugin. This one prepares a study for plain `dbt build`."""

import gc
from pathlib import Path

import click
from dbt.config.project import package_config_from_data
from dbt.flags import get_flags
from dbt.plugins.manager import dbtPlugin
from dbt_common.context import get_invocation_context

OFFLINE_COMMANDS = ("clean", "deps", "list", "ls", "parse", "serve")  # dbt itself opens no connection for these
READ_ONLY_COMMANDS = (*OFFLINE_COMMANDS, "compile", "debug", "generate", "show")


class Epimart(dbtPlugin):
    def initialize(self) -> None:
        flags = get_flags()
        root = Path(flags.PROJECT_DIR)
        if not _is_epimart_study(root):
            return
        from warehouse.user_project import validate_user_project

        if flags.WHICH not in OFFLINE_COMMANDS:
            validate_user_project(root)
        if getattr(flags, "TARGET", None) == "spark":
            if "schema_override" not in flags.VARS:
                raise RuntimeError("dbt alone cannot find the claims. Run `analytics build --target spark`.")
            return
        # DuckDB is slow to import, and dbt also loads this plugin in projects that do not use it.
        from warehouse.dbt_package import install_package
        from warehouse.dbt_runner import GC_THRESHOLD, prepare_dbt_invocation
        from warehouse.errors import DatabaseBusyError
        from warehouse.package_declaration import DECLARED_PACKAGE_PATH, declare_package
        from warehouse.study_directory import StudyDirectory

        gc.set_threshold(GC_THRESHOLD)
        study = StudyDirectory(root)
        write = flags.WHICH not in READ_ONLY_COMMANDS
        try:
            environment = prepare_dbt_invocation(study, flags.VARS, write)
            get_invocation_context().env.update(environment)  # type: ignore[attr-defined]
        except DatabaseBusyError:
            if flags.WHICH not in OFFLINE_COMMANDS:
                raise
            declare_package(root)
            install_package(study)
        if context := click.get_current_context(silent=True):
            if write:
                context.call_on_close(lambda: _synchronize_after_command(root))
            else:
                _make_connection_read_only(context)
        _add_to_loaded_packages(DECLARED_PACKAGE_PATH)
        if flags.WHICH == "deps":
            install_package(study, DECLARED_PACKAGE_PATH)


def _is_epimart_study(root: Path) -> bool:
    if not (root / "warehouse.duckdb").is_file():
        return False
    return (root / "dbt_packages/epimart").is_dir() or b"profile: epimart" in (root / "dbt_project.yml").read_bytes()


def _make_connection_read_only(context: click.Context) -> None:
    credentials = getattr(context.obj.get("profile"), "credentials", None)
    if credentials is not None and credentials.type == "duckdb":
        credentials.config_options = {**(credentials.config_options or {}), "access_mode": "read_only"}


def _synchronize_after_command(root: Path) -> None:
    """Update `meta.inputs` from the new marts. dbt keeps its connection until its process exits, so close it first."""
    from dbt.adapters.duckdb.connections import DuckDBConnectionManager

    from warehouse.opening import open_study

    DuckDBConnectionManager.close_all_connections()
    open_study(root)


def _add_to_loaded_packages(declared_path: str) -> None:
    """dbt reads packages.yml before it starts plugins, so it misses an entry that this invocation has added."""
    if not (context := click.get_current_context(silent=True)):
        return
    loaded_packages = context.obj["project"].packages.packages
    if not any(getattr(package, "local", None) == declared_path for package in loaded_packages):
        entry = {"packages": [{"local": declared_path}]}
        loaded_packages += package_config_from_data(entry, entry).packages


plugins = [Epimart]
