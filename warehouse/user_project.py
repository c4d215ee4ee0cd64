"""The user's side of a study's dbt project: what it may configure, and whether it has anything to build.

The checks that need dbt's graph are in dbt/macros/project_validation.sql.
"""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import yaml

from warehouse.errors import UserError

PACKAGE_NAME = "epimart"
CONFIGURATION_SECTIONS = ("models", "seeds", "data_tests", "tests")
DOCUMENTATION_CONFIGS = ("+docs", "+meta")
DEFAULT_PATHS = {"model-paths": "models", "seed-paths": "seeds", "snapshot-paths": "snapshots", "test-paths": "tests"}


def validate_user_project(root: Path) -> None:
    """Raise `UserError` if dbt_project.yml configures Epimart's package, which dbt lets the root project override."""
    project = _read_project(root)
    for section in CONFIGURATION_SECTIONS:
        for key in _find_shared_configs(project.get(section) or {}):
            raise UserError(
                f"In dbt_project.yml, `{key}` under `{section}:` would change Epimart's own {section}. "
                f"Configure yours under `{project.get('name')}:`, inside `{section}:`."
            )
    if any(entry.get("macro_namespace") == PACKAGE_NAME for entry in project.get("dispatch") or ()):
        raise UserError(f"In dbt_project.yml, `dispatch` would replace Epimart's macros. Remove its `{PACKAGE_NAME}`.")


def has_user_nodes(root: Path) -> bool:
    """Return whether `dbt build` might run anything but Epimart's package: models, seeds, tests, hooks or packages."""
    project = _read_project(root)
    directories = [root / path for key, default in DEFAULT_PATHS.items() for path in project.get(key, [default])]
    has_files = any(any(directory.rglob("[!.]*.*")) for directory in directories)
    has_packages = any(path.name != PACKAGE_NAME for path in root.glob("dbt_packages/[!.]*"))
    return has_files or has_packages or "on-run-start" in project or "on-run-end" in project


def _read_project(root: Path) -> dict[str, Any]:
    return yaml.safe_load((root / "dbt_project.yml").read_bytes())


def _find_shared_configs(section: Mapping[str, Any]) -> Iterator[str]:
    """Yield the keys that apply to Epimart's package. A config needs no `+` unless its value is a mapping."""
    for key, value in section.items():
        is_config = key.startswith("+") or not isinstance(value, dict | None)
        if key == PACKAGE_NAME or (is_config and key not in DOCUMENTATION_CONFIGS):
            yield key
