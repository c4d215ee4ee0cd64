"""A full disk or a kill in each command that writes.

test_interruptions.py covers load, build and train, and stored_studies/test_migration.py kills a migration.
"""

import os
import signal
import subprocess
import time

import psutil
import pytest

from analytics import Study
from tests import faults

MAX_FILE_BYTES = 100
TIMEOUT_SECONDS = 60
COMMANDS = {
    "predict": "predict risk --as-of 2006-01-01 --years 2",
    "import": "model import {root}/exported",
    "export": "model export risk-logistic {root}/output",
    "sql": 'sql from"runs" --output {root}/output/runs.csv',
    "report": "report --output {root}/output/report.html",
    "erase": "erase claims --yes",
    "unload": "unload gbd",
}


def read_state(study):
    """Return the row count of each raw and result table, and the visible files that a command has written."""
    with study.directory.connect() as connection:
        query = "select schema_name || '.' || table_name from duckdb_tables() where schema_name in ('raw', 'results')"
        counts = {name: connection.table(name).shape[0] for (name,) in connection.execute(query).fetchall()}
    paths = [*study.root.glob("output/[!.]*"), *study.root.glob("saved_models/*/*")]
    return counts, {path: path.stat().st_size for path in paths}


@pytest.mark.parametrize("name", COMMANDS)
def test_full_disk_and_kill_change_nothing_and_command_is_repeatable(trained_study, run_command, name):
    root = trained_study.root
    if name == "import":
        trained_study.export_model("risk-logistic", root / "exported")
    arguments = [word.format(root=root) for word in COMMANDS[name].split()]
    initial_state = read_state(trained_study)

    faults.assert_full_disk_is_reported(arguments, root, MAX_FILE_BYTES)
    assert read_state(Study(root)) == initial_state
    inject_kill = faults.kill_before_unload_commits if name == "unload" else faults.kill_before_rename
    assert faults.run_with_fault(arguments, root, inject_kill).returncode == -signal.SIGKILL
    assert read_state(Study(root)) == initial_state

    run_command("analytics", *arguments, cwd=root)
    assert read_state(trained_study) != initial_state


def test_full_disk_leaves_study_unmigrated_and_migration_is_repeatable(extract_study):
    root = extract_study("format-1")
    warehouse = (root / "warehouse.duckdb").read_bytes()
    faults.assert_full_disk_is_reported(["status"], root, MAX_FILE_BYTES)
    assert (root / "warehouse.duckdb").read_bytes() == warehouse
    assert Study(root).sql("from risk_scores where is_current").height


def test_killed_build_leaves_no_dbt_process(tmp_path):
    study = Study.init(tmp_path / "study")
    (study.root / "models" / "slow.sql").write_text(
        "{{ config(materialized='table') }} select sum(range) from range(1e12::bigint)"
    )
    deadline = time.monotonic() + TIMEOUT_SECONDS
    with subprocess.Popen(["analytics", "build"], cwd=study.root) as process:
        while not (children := psutil.Process(process.pid).children()) and time.monotonic() < deadline:
            time.sleep(0.05)
        os.kill(process.pid, signal.SIGKILL)
    (dbt_process,) = children
    while is_alive(dbt_process) and time.monotonic() < deadline:
        time.sleep(0.05)
    if was_alive := is_alive(dbt_process):
        dbt_process.kill()
    assert not was_alive


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
