"""The entry for Epimart's dbt package in a study's packages.yml, which dbt requires for each installed package."""

from pathlib import Path

from ruamel.yaml import YAML, YAMLError

from warehouse.atomic_write import write_atomically
from warehouse.errors import UserError

# `dbt deps` deletes dbt_packages before it installs, so the declared location must be outside that directory.
DECLARED_PACKAGE_PATH = ".work/epimart"
PACKAGES_TEMPLATE = f"""\
# The study's dbt packages. Epimart installs its own; `dbt deps` is needed only for those that you add.
packages:
  - local: {DECLARED_PACKAGE_PATH}
"""


def declare_package(root: Path) -> None:
    """Add the entry to the study in `root`, preserving the user's packages and comments.

    dbt takes the packages from dependencies.yml if that file lists any, and prefers package-lock.yml to both.
    """
    yaml = YAML()
    yaml.preserve_quotes = True
    yaml.indent(mapping=2, sequence=4, offset=2)
    paths = [root / "packages.yml", root / "dependencies.yml", root / "package-lock.yml"]
    packages_path, dependencies_path, lock_path = paths
    documents = {path: _read_document(yaml, path) for path in paths}
    declaring_path = dependencies_path if "packages" in documents[dependencies_path] else packages_path
    entries: dict[Path, dict[str, str]] = {declaring_path: {}}
    if documents[lock_path].get("packages"):
        entries[lock_path] = {"name": "epimart"}

    for path, extra_fields in entries.items():
        document = documents[path]
        if any(package.get("local") == DECLARED_PACKAGE_PATH for package in document.get("packages") or ()):
            continue
        with write_atomically(path.resolve()) as temporary_path:
            if document:
                document["packages"] = document.get("packages") or []
                document["packages"].append({**extra_fields, "local": DECLARED_PACKAGE_PATH})
                yaml.dump(document, temporary_path)
            else:
                comments = path.read_bytes() + b"\n" if path.exists() else b""
                temporary_path.write_bytes(comments + PACKAGES_TEMPLATE.encode())


def _read_document(yaml: YAML, path: Path) -> dict:
    try:
        document = (yaml.load(path) if path.exists() else None) or {}
    except YAMLError as error:
        raise UserError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from None
    packages = (document.get("packages") or []) if isinstance(document, dict) else None
    if not isinstance(packages, list) or not all(isinstance(package, dict) for package in packages):
        raise UserError(f"{path} must have a key `packages` with a list of dbt packages.")
    return document
