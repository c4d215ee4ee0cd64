"""Finding a trained or imported image model in a study."""

from pathlib import Path

from analytics.imaging.options import IMPORT_RUN_NAME, MODEL_NAME
from analytics.run_history import RunRecord, read_runs
from models.imaging import MODEL_FILE_NAME
from warehouse.errors import UserError
from warehouse.study_directory import StudyDirectory


def list_model_runs(study: StudyDirectory) -> list[RunRecord]:
    """Return the runs that saved an image model, newest first."""
    return [run for run in read_runs(study) if run.model in (MODEL_NAME, IMPORT_RUN_NAME)]


def find_model_run(study: StudyDirectory, name: str | None) -> RunRecord:
    """Return the newest model, or the newest whose run id, scope or model name is `name`."""
    runs = list_model_runs(study)
    if not runs:
        raise UserError("No image model is trained yet. Run `analytics train image-vit --dataset NAME` first.")
    for run in runs:
        if name in (None, run.run_id, run.scope, run.model):
            return run
    scopes = ", ".join(sorted({repr(run.scope) for run in runs}))
    raise UserError(f"No model was trained on {name!r}. Name one of: {scopes}.")


def get_model_path(study: StudyDirectory, run: RunRecord) -> Path:
    return study.saved_models_directory / run.run_id / MODEL_FILE_NAME
