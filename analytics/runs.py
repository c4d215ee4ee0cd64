"""The life cycle of a run, shared by all workflows."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict

from analytics.options import Options
from models.errors import DataError
from warehouse.errors import DatabaseBusyError, UserError
from warehouse.opening import synchronize_study
from warehouse.run_storage import store_finished_runs
from warehouse.run_writer import RunWriter, record_run
from warehouse.study_directory import StudyDirectory

# A finished training is worth a longer wait for the write lock than a query is.
STORE_TIMEOUT_MULTIPLIER = 3


@contextmanager
def start_run(
    study: StudyDirectory,
    model: str,
    sources: Sequence[str],
    options: Options,
    scope: str = "",
    *,
    cohort: str | None = None,
    store: bool = True,
) -> Iterator[RunWriter]:
    """Require current marts for `sources`, yield a writer for the run, and store the run if the block succeeds.

    `options` is recorded with the run. An intermediate run passes `store=False` and is stored together with the
    run that uses it, so that a locked database cannot prevent the second run.
    """
    with translate_data_errors(), record_run(study, model, sources, asdict(options), scope, cohort) as run:
        yield run
    if not store:
        return
    try:
        store_finished_runs(study, timeout_multiplier=STORE_TIMEOUT_MULTIPLIER)
    except DatabaseBusyError as error:
        message = f"{error} The finished run is kept, and the next `analytics` command stores it."
        raise DatabaseBusyError(message) from None
    synchronize_study(study)


@contextmanager
def translate_data_errors() -> Iterator[None]:
    """Re-raise a `DataError` from `models` as a `UserError`, so that callers handle one exception type."""
    try:
        yield
    except DataError as error:
        raise UserError(str(error)) from None
