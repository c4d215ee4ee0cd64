"""Opening a study, and completing the writes that earlier commands or edits have left pending."""

import os
from contextlib import suppress
from pathlib import Path

from warehouse.errors import DatabaseBusyError, UserError
from warehouse.lineage import store_present_inputs
from warehouse.run_storage import store_finished_runs
from warehouse.study_directory import StudyDirectory


def open_study(directory: str | Path | None) -> StudyDirectory:
    study = StudyDirectory(directory)
    synchronize_study(study)
    return study


def synchronize_study(study: StudyDirectory) -> None:
    """Migrate the study, store its finished runs and update `meta.inputs`, unless it is locked or read-only."""
    if not (os.access(study.warehouse_path, os.W_OK) and os.access(study.root, os.W_OK)):
        return
    with suppress(DatabaseBusyError):
        study.migrate(timeout_multiplier=0)
        store_finished_runs(study, timeout_multiplier=0)
        with suppress(UserError):  # invalid settings are reported by the commands that need them
            store_present_inputs(study, timeout_multiplier=0)
