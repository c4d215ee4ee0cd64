"""Creating a study: the dbt project that holds its design, and an empty warehouse."""

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import duckdb

from warehouse.atomic_write import write_atomically
from warehouse.database import validate_study_path
from warehouse.dbt_package import install_package
from warehouse.errors import UserError
from warehouse.migration import migrate_study
from warehouse.settings import PRESETS, Settings, validate_settings
from warehouse.study_directory import StudyDirectory, is_study

TEMPLATE_DIRECTORY = Path(__file__).with_name("templates")
# The oldest DuckDB that can open the file. R's package lags behind Python's.
STORAGE_COMPATIBILITY_VERSION = "v1.4.0"


def create_study(directory: Path, preset: str, overrides: Mapping[str, Any]) -> list[str]:
    """Create a study in `directory`, and return notes on the user's files that were changed.

    The warehouse is renamed into `directory` last, so an interrupted call leaves no partial study.
    """
    validate_study_path(directory.resolve())
    if preset not in PRESETS:
        raise UserError(f"There is no preset {preset}. The presets are {' and '.join(PRESETS)}.")
    settings = validate_settings({**PRESETS[preset], **overrides}, "The study was not created")
    if is_study(directory):
        raise UserError(f"{directory} is already a study. Its settings are the vars in its dbt_project.yml.")
    if directory.is_file():
        raise UserError(f"{directory} is a file. Name a new or empty directory.")
    contents = {
        "dbt_project.yml": (TEMPLATE_DIRECTORY / "dbt_project.yml").read_text() + _format_vars(settings),
        "profiles.yml": (TEMPLATE_DIRECTORY / "profiles.yml").read_text(),
    }
    for name in [*contents, "warehouse.duckdb"]:
        if (directory / name).exists() and (directory / name).read_bytes() != contents.get(name, "").encode():
            raise UserError(f"{directory} already has a {name}, which would be lost. Name a new or empty directory.")
    (directory / "models").mkdir(parents=True, exist_ok=True)
    notes = _write_gitignore(directory / ".gitignore")
    for name, text in contents.items():
        (directory / name).write_bytes(text.encode())
    temporary_path = directory / ".work" / "warehouse.duckdb"
    temporary_path.parent.mkdir(exist_ok=True)
    config: dict[str, Any] = {"storage_compatibility_version": STORAGE_COMPATIBILITY_VERSION}
    with duckdb.connect(temporary_path, config=config) as connection:
        migrate_study(connection, directory)
    temporary_path.rename(directory / "warehouse.duckdb")
    install_package(StudyDirectory(directory))
    return notes


def _write_gitignore(path: Path) -> list[str]:
    """Make git ignore the study's data. If `path` exists, append to it and return a note."""
    template = (TEMPLATE_DIRECTORY / "gitignore").read_bytes()
    if not path.exists():
        path.write_bytes(template)
        return []
    # Anchored patterns leave the user's other directories of the same names as they are.
    block = re.sub(rb"(?m)^(?=[^#\n])", b"/", template)
    content = path.read_bytes()
    if content == template or block in content:
        return []
    with write_atomically(path.resolve()) as temporary_path:
        temporary_path.write_bytes(content + b"\n" + block)
    return [f"Added the warehouse and the study's other generated files to {path}."]


def _format_vars(settings: Settings) -> str:
    return "".join(
        f"  # {Settings.model_fields[name].description}\n  {name}: {json.dumps(value, ensure_ascii=False)}\n"
        for name, value in settings.model_dump(mode="json").items()
    )
