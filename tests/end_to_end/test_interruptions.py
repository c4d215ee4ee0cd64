"""Kills, Ctrl-C, a full disk and other holders of the database. EPIMART_KILLS=100 runs the long version."""

import math
import os
import random
import shutil
import signal
import time

import pytest

from analytics import Study, UserError
from tests import faults
from tests.claims_generator import read_cohort_tables
from tests.locks import hold_lock
from warehouse import run_storage

KILL_COUNT = int(os.environ.get("EPIMART_KILLS", 3))


@pytest.fixture(scope="module")
def copy_stage(copy_cached_directory, create_empty_study, run_command):
    """A study before each of three commands and after the last, and how long each command took."""
    commands = [["load", "claims", "../claims"], ["build"], ["train", "risk-logistic"]]

    def run_stages(directory):
        Study.simulate(directory / "claims", persons=6000)
        create_empty_study().root.rename(directory / "0")
        for stage_index, arguments in enumerate(commands, 1):
            root = shutil.copytree(directory / str(stage_index - 1), directory / str(stage_index))
            start = time.monotonic()
            run_command("analytics", *arguments, cwd=root)
            (directory / f"{stage_index - 1}.seconds").write_text(str(time.monotonic() - start))

    directory = copy_cached_directory("copy_stage", run_stages)

    def copy_study(stage_index):
        shutil.rmtree(directory / "copy", ignore_errors=True)
        shutil.copytree(directory / str(stage_index), directory / "copy")
        seconds = float((directory / f"{stage_index}.seconds").read_text())
        return Study(directory / "copy"), commands[stage_index], seconds, Study(directory / str(stage_index + 1))

    return copy_study


def read_state(study):
    """Return the raw row counts, the marts if they are current, and the scores."""
    study = Study(study.root)
    counts = " union all ".join(f"select count(*) from raw.{table}" for table in ("files", "diagnoses", "persons"))
    trained = study.sql("select run_id from runs where model = 'risk-logistic' order by run_id")["run_id"].to_list()
    assert (
        sorted(path.parent.name for path in study.directory.saved_models_directory.glob("*/weights.safetensors"))
        == trained
    )
    per_run = study.sql("select run_id, count(*) as n from results.risk_scores group by run_id order by run_id")
    assert per_run["run_id"].to_list() == trained and per_run["n"].n_unique() <= 1
    return {
        "loaded": study.sql(counts).rows(),
        "marts": read_cohort_tables(study) if "The cohort has" in str(study.status()) else None,
        "scores": study.sql("select set_id, person_id, round(score, 9) from risk_scores order by all").rows(),
    }


@pytest.mark.parametrize("stage_index", range(3), ids=["load", "build", "train"])
def test_killed_command_is_atomic_and_repeatable(copy_stage, run_command, stage_index):
    rng, remaining_kills = random.Random(stage_index), math.ceil(KILL_COUNT / 3)
    study, arguments, seconds, finished = copy_stage(stage_index)
    before, after = read_state(study), read_state(finished)
    while remaining_kills:
        study = copy_stage(stage_index)[0]
        for _ in range(min(remaining_kills, 12)):  # each attempt starts from the state after the previous kill
            start = time.monotonic()
            delay_seconds = seconds * rng.uniform(0.3, 1)
            signal_number = rng.choice([signal.SIGKILL, signal.SIGKILL, signal.SIGINT])
            process = faults.run_with_fault(
                arguments, study.root, faults.signal_group_after, delay_seconds, signal_number
            )
            if process.returncode:
                assert time.monotonic() - start > delay_seconds, process.stdout
                remaining_kills -= 1
            else:
                seconds = time.monotonic() - start
            if (actual := read_state(study)) != before:
                assert actual == after
                break
        run_command("analytics", *arguments, cwd=study.root)
        assert read_state(study) == after
        assert not list(study.directory.work_directory.glob("*/*/"))


@pytest.mark.parametrize("stage_index", [0, 2], ids=["load", "train"])
def test_full_disk_leaves_study_unchanged(copy_stage, run_command, stage_index):
    study, arguments, _, finished = copy_stage(stage_index)
    before = read_state(study)
    limit = study.directory.warehouse_path.stat().st_size + 300_000 if stage_index == 0 else 5_000
    faults.assert_full_disk_is_reported(arguments, study.root, limit)
    assert read_state(study) == before
    run_command("analytics", *arguments, cwd=study.root)
    assert read_state(study) == read_state(finished)


def test_lock_holder_is_named_and_finished_run_is_stored_later(copy_stage, monkeypatch):
    monkeypatch.setenv("EPIMART_WAIT_SECONDS", "0.2")
    study, _, _, finished = copy_stage(2)
    with hold_lock(study) as holder:
        with pytest.raises(UserError, match=rf"held by `python.*\(process {holder.pid}\)"):
            study.unload("claims")
        with pytest.raises(UserError, match="finished run is kept"):
            study.train_risk("risk-logistic")
        assert study.sql("from risk_scores").is_empty()
    assert read_state(study) == read_state(finished)


def test_pending_run_is_never_passed_over(copy_stage, monkeypatch, tmp_path, capsys):
    monkeypatch.setenv("EPIMART_WAIT_SECONDS", "0")
    study = Study(copy_stage(2)[3].root.copy(tmp_path / "study"))
    run_id_query = "select distinct run_id from risk_scores"
    old_run_id = study.sql(run_id_query).item()
    with hold_lock(study):
        with pytest.raises(UserError, match="finished run is kept"):
            study.train_risk("risk-logistic")
        for command in (
            lambda: study.export_model("risk-logistic", tmp_path / "model"),
            lambda: study.export("from risk_scores", tmp_path / "scores.csv"),
            lambda: study.predict_risk("2005-01-01", 5),
        ):
            with pytest.raises(UserError, match="waiting to be stored"):
                command()
        assert "A finished run is not shown" in str(study.status())
        assert study.sql(run_id_query).item() == old_run_id
        assert "A finished run is not shown" in capsys.readouterr().err
    assert study.sql(run_id_query).item() > old_run_id


def test_run_interrupted_during_storage_is_stored_once(copy_stage, monkeypatch):
    study, _, _, finished = copy_stage(2)
    study.select()
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(run_storage, "_move_model", lambda *_: signal.raise_signal(signal.SIGINT))
        study.train_risk("risk-logistic")
    assert read_state(study) == read_state(finished)


def test_partial_build_keeps_marts_current_only_if_settings_are_unchanged(copy_stage, run_command):
    study, *_ = copy_stage(2)
    run_command("dbt", "build", "--select", "cohort_attrition", cwd=study.root)
    assert read_state(study)["marts"]
    run_command("dbt", "build", "--select", "cohort_history", "--vars", "lag_days: 0", cwd=study.root)
    with pytest.raises(UserError, match="did not finish"):
        study.select()


def test_newer_format_is_refused_without_changes(study, run_command):
    study.sql("update meta.study set format_version = 99", write=True)
    files = {path: path.read_bytes() for path in study.root.rglob("*") if path.is_file() and path.parent.name != "logs"}
    assert "newer Epimart" in run_command("analytics", "unload", "claims", cwd=study.root, exit_status=2).stderr
    assert "newer Epimart" in run_command("dbt", "build", cwd=study.root, exit_status=2).stdout
    assert {path: path.read_bytes() for path in files} == files
