"""The migration from format 1 is atomic, and preserves the user's files."""

import json
import signal
import subprocess
import sys

import duckdb
import pytest
import yaml

from analytics import Study, UserError
from tests.stored_studies.create_fixture import hash_tables
from warehouse.migration import FORMAT_VERSION
from warehouse.package_declaration import DECLARED_PACKAGE_PATH, declare_package

ENTRY = {"local": DECLARED_PACKAGE_PATH}
# Sends SIGKILL immediately before or after the rename that publishes packages.yml.
KILL_SCRIPT = """
import os, pathlib, signal, sys
from analytics import Study

replace = pathlib.Path.replace

def replace_and_kill(source, destination):
    if sys.argv[2] == "after":
        replace(source, destination)
    os.kill(os.getpid(), signal.SIGKILL)

pathlib.Path.replace = replace_and_kill
Study(sys.argv[1])
"""


@pytest.fixture
def root(extract_study):
    return extract_study("format-1")


def read_format_version(root):
    with duckdb.connect(root / "warehouse.duckdb", read_only=True) as connection:
        return connection.execute("select format_version from meta.study").fetchone()[0]


def read_packages(path):
    return yaml.safe_load(path.read_text())["packages"]


@pytest.mark.parametrize("moment", ["before", "after"])
def test_killed_migration_leaves_format_1_and_completes_on_next_open(root, moment):
    assert subprocess.run([sys.executable, "-c", KILL_SCRIPT, root, moment]).returncode == -signal.SIGKILL
    assert read_format_version(root) == 1
    study, contents = Study(root), json.loads((root / "contents.json").read_text())
    assert read_format_version(root) == FORMAT_VERSION
    assert read_packages(root / "packages.yml") == [ENTRY]
    assert hash_tables(study, contents["columns"]) == contents["rows"]


def test_invalid_packages_file_aborts_migration(root):
    (root / "packages.yml").write_text("packages: [unclosed")
    with pytest.raises(UserError, match="packages.yml is not valid YAML"):
        Study(root)
    assert read_format_version(root) == 1
    assert (root / "packages.yml").read_text() == "packages: [unclosed"


def test_locked_study_is_queried_without_migration(root):
    with duckdb.connect(root / "warehouse.duckdb", read_only=True):
        assert Study(root).sql("from risk_scores").height
    assert read_format_version(root) == 1


def test_migration_preserves_user_settings_models_and_packages(root, run_command):
    user_files = {
        "models/case_count.sql": "select {{ mine.count_rows() }} as n from {{ source('results', 'risk_scores') }}",
        "vendor/mine/dbt_project.yml": "name: mine",
        "vendor/mine/macros/count_rows.sql": "{% macro count_rows() %}count(*){% endmacro %}",
        "dbt_project.yml": (root / "dbt_project.yml").read_text() + "  my_region: north  # mine\n",
        "profiles.yml": (root / "profiles.yml").read_text(),
    }
    for name, text in user_files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    (root / "packages.yml").write_text("packages:\n  # Our macros\n  - local: vendor/mine\n")

    run_command("dbt", "deps", cwd=root)
    run_command("dbt", "build", "--select", "case_count", cwd=root)
    assert Study(root).sql("from case_count").item() > 0
    assert {name: (root / name).read_text() for name in user_files} == user_files
    assert read_packages(root / "packages.yml") == [{"local": "vendor/mine"}, ENTRY]
    assert "# Our macros" in (root / "packages.yml").read_text()
    assert not (root / "dbt_packages" / "epimart").is_symlink()


def test_package_is_declared_once_in_dependencies_and_lock_files(tmp_path):
    package = {"package": "dbt-labs/dbt_utils", "version": "1.3.0"}
    (tmp_path / "dependencies.yml").write_text(yaml.safe_dump({"packages": [package]}))
    (tmp_path / "package-lock.yml").write_text(yaml.safe_dump({"packages": [package], "sha1_hash": "abc"}))
    declare_package(tmp_path)
    declare_package(tmp_path)
    assert not (tmp_path / "packages.yml").exists()
    assert read_packages(tmp_path / "dependencies.yml") == [package, ENTRY]
    assert read_packages(tmp_path / "package-lock.yml") == [package, {"name": "epimart", **ENTRY}]
