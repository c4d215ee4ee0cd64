"""Epimart's SQL as a dbt package, which each study holds a copy of in dbt_packages/epimart."""

import shutil
from functools import cache
from pathlib import Path

import yaml

from warehouse.hashing import hash_files
from warehouse.settings import Settings
from warehouse.study_directory import StudyDirectory

MODULE_DIRECTORY = Path(__file__).parent
# A wheel has the package inside `warehouse`, and a checkout has it at the top level.
WHEEL_PACKAGE_DIRECTORY = MODULE_DIRECTORY / "dbt_sql"
PACKAGE_DIRECTORY = WHEEL_PACKAGE_DIRECTORY if WHEEL_PACKAGE_DIRECTORY.is_dir() else MODULE_DIRECTORY.parent / "dbt"
INSTALLED_PACKAGE_PATH = "dbt_packages/epimart"
SOURCES = ("claims", "gbd", "images")
DESIGN_FILE_PATTERNS = ("charlson.toml", "design*.*", "icd_counterparts.py", "outcomes.*")
SUBDIRECTORIES = ("macros", "models", "seeds", "tests")


@cache
def compute_sql_hash(source: str | None = None) -> str:
    """Hash the files that build the marts of `source`, or by default all inputs of the installed package."""
    other_sources = set(SOURCES) - {source} if source else set()
    paths = [path for name in SUBDIRECTORIES for path in (PACKAGE_DIRECTORY / name).rglob("*.*")]
    paths = [path for path in paths if other_sources.isdisjoint(path.relative_to(PACKAGE_DIRECTORY).parts)]
    if source == "claims":  # the design tables are generated from these
        paths += [path for pattern in DESIGN_FILE_PATTERNS for path in MODULE_DIRECTORY.glob(pattern)]
    if not source:  # the default vars and results.yml are generated from these
        paths += [MODULE_DIRECTORY / "settings.py", *MODULE_DIRECTORY.glob("results/*.py")]
    return hash_files([*paths, PACKAGE_DIRECTORY / "dbt_project.yml"])


def list_relation_sources() -> dict[tuple[str, str], tuple[str, ...]]:
    """Map the (schema, name) of each raw table, seed and model of the package to the sources that it belongs to."""
    sources_by_relation: dict[tuple[str, str], tuple[str, ...]] = {}
    for path in [*PACKAGE_DIRECTORY.glob("models/**/*.sql"), *PACKAGE_DIRECTORY.glob("seeds/**/*.csv")]:
        directory, layer, *_ = parts = path.relative_to(PACKAGE_DIRECTORY).parts
        schema = "reference" if directory == "seeds" else layer
        if directory == "models" and "schema='main'" in path.read_text(encoding="utf-8"):
            schema = "main"
        sources_by_relation[schema, path.stem] = tuple(source for source in SOURCES if source in parts) or SOURCES
    for source in SOURCES:
        declarations = yaml.safe_load((PACKAGE_DIRECTORY / "models/staging" / source / "sources.yml").read_bytes())
        for declaration in declarations["sources"]:
            if "raw" in declaration["schema"]:  # may be a Jinja expression with that default
                sources_by_relation |= {("raw", table["name"]): (source,) for table in declaration["tables"]}
    return sources_by_relation


def install_package(study: StudyDirectory, relative_path: str = INSTALLED_PACKAGE_PATH) -> None:
    """Copy the package to `relative_path` in the study, unless this version is already there.

    The absolute symbolic link that `dbt deps` creates is replaced too, because it breaks when the study is moved.
    """
    destination = study.root / relative_path
    version_path = destination / "version"
    if not destination.is_symlink() and version_path.is_file() and version_path.read_text() == compute_sql_hash():
        return
    from warehouse.results.catalog import build_dbt_source  # SQLModel is slow to import

    with study.create_temporary_directory() as temporary_directory:
        package = temporary_directory / "new"
        for name in SUBDIRECTORIES:
            shutil.copytree(PACKAGE_DIRECTORY / name, package / name, copy_function=shutil.copyfile)
        project = yaml.safe_load((PACKAGE_DIRECTORY / "dbt_project.yml").read_bytes())
        project["vars"] = Settings().model_dump(mode="json")  # defaults for the vars that the study omits
        (package / "dbt_project.yml").write_text(yaml.safe_dump(project, sort_keys=False))
        (package / "models" / "results.yml").write_text(yaml.safe_dump(build_dbt_source(), sort_keys=False))
        (package / "version").write_text(compute_sql_hash())
        destination.parent.mkdir(exist_ok=True)
        if destination.exists(follow_symlinks=False):
            destination.rename(temporary_directory / "old")
        package.rename(destination)
