"""The stored runs of a study, and whether each is current with respect to its files and settings."""

import json
from dataclasses import dataclass
from datetime import date, datetime
from typing import Any

from warehouse.build_state import BuildState
from warehouse.database import Connection
from warehouse.errors import DatabaseBusyError
from warehouse.lineage import MAIN_COHORT, bind_present_inputs
from warehouse.opening import synchronize_study
from warehouse.run_storage import store_finished_runs
from warehouse.study_directory import StudyDirectory

COPIED_COLUMNS = ("run_id", "model", "scope", "tables", "seed", "started_at", "simulated", "cohort", "is_current")
# A burden run is superseded series by series, by runs of any scope, so the views say which are still shown.
BURDEN_MODELS = ("forecast", "joinpoint", "age-period-cohort")
DISPLAYED_BURDEN_RUNS_QUERY = " union ".join(
    f"select run_id from main.{view}" for view in ("forecasts", "forecast_scores", "joinpoints", "age_period_cohort")
)


@dataclass(frozen=True)
class RunRecord:
    run_id: str
    model: str
    scope: str
    tables: list[str]
    seed: int | None
    started_at: datetime
    simulated: bool
    metadata: dict[str, Any]  # the JSON in `results.runs.settings`; its keys depend on the model and the version
    versions: dict[str, str]
    cohort: str | None
    parent_run_ids: list[str]
    warnings: list[str]
    is_current: bool

    @property
    def scope_label(self) -> str:
        """The scope, with what distinguishes this run from others of that scope that are shown beside it."""
        cohort = f"cohort {self.cohort}" if self.cohort not in (None, MAIN_COHORT) else None
        through = f"through {year}" if (year := self.metadata.get("through")) else None
        return ", ".join(filter(None, [cohort, self.scope, through]))

    @property
    def fit_through(self) -> date | None:
        return date.fromisoformat(value) if (value := self.metadata.get("fit_through")) else None


def require_stored_runs(study: StudyDirectory) -> None:
    """Store any finished run, or raise `DatabaseBusyError`, so that a caller never uses an older run instead."""
    study.migrate()
    try:
        store_finished_runs(study)
    except DatabaseBusyError as error:
        raise DatabaseBusyError(f"A finished run is waiting to be stored, and this command needs it. {error}") from None
    synchronize_study(study)


def query_runs(connection: Connection, build_state: BuildState) -> list[RunRecord]:
    """Return all runs, newest first."""
    bind_present_inputs(connection, build_state)
    rows = connection.execute("from main.runs order by run_id desc").fetchall()
    column_names = [column[0] for column in connection.description or ()]
    return [
        RunRecord(
            **{name: run[name] for name in COPIED_COLUMNS},
            metadata=json.loads(run["settings"]),
            versions=json.loads(run["versions"]),
            parent_run_ids=run["parent_run_ids"] or [],
            warnings=run["warnings"] or [],
        )
        for run in (dict(zip(column_names, row, strict=True)) for row in rows)
    ]


def select_displayed_runs(connection: Connection, runs: list[RunRecord]) -> list[RunRecord]:
    """Return those of `runs`, which are newest first, that no later run has superseded, oldest first."""
    burden_run_ids = {run_id for (run_id,) in connection.execute(DISPLAYED_BURDEN_RUNS_QUERY).fetchall()}
    newest_run_ids = {(run.cohort, run.model, run.scope): run.run_id for run in reversed(runs)}.values()
    return [
        run
        for run in reversed(runs)
        if run.run_id in (burden_run_ids if run.model in BURDEN_MODELS else newest_run_ids)
    ]


def read_runs(study: StudyDirectory, table: str | None = None) -> list[RunRecord]:
    """Return the runs that wrote `table`, or by default all runs, newest first."""
    require_stored_runs(study)
    with study.connect() as connection:
        runs = query_runs(connection, BuildState(connection, study.read_settings()))
    return [run for run in runs if table is None or table in run.tables]
