"""The state that all sections share: one database connection, the runs to show and the suppression policy.

Sections do not choose runs. They get them from `ReportContext.list_runs`, read `results.*` by run id, and pass their
blocks to `create_subsection`, which attaches the ancestors, warnings and status labels of those runs.
"""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from analytics.report.blocks import OUT_OF_DATE, SIMULATED, Block, CohortDesign, Note, StatusLabels, Subsection
from analytics.report.suppression import SuppressionPolicy
from analytics.run_history import RunRecord, query_runs
from warehouse.build_state import BuildState
from warehouse.database import Connection
from warehouse.study_directory import StudyDirectory

SQL_DIRECTORY = Path(__file__).with_name("sql")
# Keys of a run's metadata. Runs that differ in one of them are alternatives to compare, not repetitions.
VARIANT_KEYS = ("recipe", "horizon", "through", "years", "baseline", "fit_through")


def get_status_labels(*runs: RunRecord) -> StatusLabels:
    """Return the labels that apply to at least one of `runs`."""
    labels = []
    if any(run.simulated for run in runs):
        labels.append(SIMULATED)
    if not all(run.is_current for run in runs):
        labels.append(OUT_OF_DATE)
    return tuple(labels)


def format_marks(run: RunRecord) -> str:
    """Return the status labels of `run` as one cell, for a table whose rows are from different runs."""
    return ", ".join(get_status_labels(run))


def select_reported_runs(runs: Sequence[RunRecord]) -> list[RunRecord]:
    """Select from `runs`, newest first, the newest of each cohort, model and scope, and its current alternatives."""
    variants_by_scope: dict[Hashable, set[Hashable]] = {}
    reported_runs = []
    for run in runs:
        seen_variants = variants_by_scope.setdefault((run.cohort, run.model, run.scope), set())
        variant = (run.metadata.get("model", run.model), *map(run.metadata.get, VARIANT_KEYS))
        if not seen_variants or (run.is_current and variant not in seen_variants):
            seen_variants.add(variant)
            reported_runs.append(run)
    return reported_runs


class ReportContext:
    def __init__(self, study: StudyDirectory, connection: Connection, policy: SuppressionPolicy) -> None:
        self.study_root = study.root
        self.connection = connection
        self.policy = policy
        self.build_state = BuildState(connection, study.read_settings())
        self.simulated_sources = set(self.query_dataframe("select source from raw.files where simulated")["source"])
        runs = query_runs(connection, self.build_state)
        self.runs_by_id = {run.run_id: run for run in runs}
        # Runs are numbered in the order that they started, so a number means the same in every report of a study.
        self.run_numbers = {run.run_id: number for number, run in enumerate(reversed(runs), 1)}
        self._reported_runs = select_reported_runs(runs)

    def query_dataframe(self, query: str, **parameters: Any) -> pl.DataFrame:
        """Execute `query`, which is SQL text or the name of a file in `SQL_DIRECTORY`."""
        sql = (SQL_DIRECTORY / query).read_text() if query.endswith(".sql") else query
        return self.connection.sql(sql, params=parameters or None).pl()

    def list_runs(self, table: str) -> list[RunRecord]:
        """Return the runs to show that wrote the result table `table`, newest first."""
        return [run for run in self._reported_runs if table in run.tables]

    def read_results(self, table: str, run: RunRecord, **column_values: Any) -> pl.DataFrame:
        """Return the rows that `run` wrote to `table`, and that have `column_values`."""
        parameters = {"run_id": run.run_id, **column_values}
        condition = " and ".join(f"{column} is not distinct from ${column}" for column in parameters)
        return self.query_dataframe(f"from results.{table} where {condition}", **parameters)

    def read_mart(self, table: str, cohort: str) -> pl.DataFrame:
        """Return the rows of `cohort` in a claims mart. Check `explain_missing_marts` first."""
        return self.query_dataframe(f"from marts.{table} where cohort = $cohort", cohort=cohort)

    def list_ancestors(self, *runs: RunRecord) -> list[RunRecord]:
        """Return the runs that `runs` used directly or indirectly, each before the runs that used it."""
        ancestors: dict[str, RunRecord] = {}
        for run in runs:
            for parent in filter(None, map(self.runs_by_id.get, run.parent_run_ids)):
                ancestors |= {ancestor.run_id: ancestor for ancestor in [*self.list_ancestors(parent), parent]}
        return [ancestor for ancestor in ancestors.values() if ancestor not in runs]

    def format_run(self, run: RunRecord) -> str:
        return f"run {self.run_numbers[run.run_id]}"

    def create_subsection(
        self,
        heading: str,
        blocks: Iterable[Block],
        *runs: RunRecord,
        source: str | None = None,
        design: CohortDesign | None = None,
    ) -> Subsection:
        """Create the subsection of `blocks`, which show `runs`, or the marts of `source`, and nothing else."""
        ancestors = self.list_ancestors(*runs)
        status_labels = get_status_labels(*ancestors, *runs)
        if source in self.simulated_sources and SIMULATED not in status_labels:
            status_labels = (SIMULATED, *status_labels)
        return Subsection(
            heading=heading,
            blocks=[
                block if isinstance(block, Note) else replace(block, status_labels=status_labels) for block in blocks
            ],
            runs=runs,
            ancestors=ancestors,
            warnings=[
                f"{self.format_run(run).capitalize()}: {self.policy.suppress_counts_in_text(warning)}"
                for run in (*runs, *ancestors)
                for warning in run.warnings
            ],
            status_labels=status_labels,
            design=design,
        )

    def has_current_marts(self, source: str) -> bool:
        return source in self.build_state.file_digests and not self.build_state.get_stale_reason(source)

    def explain_missing_marts(self, source: str, subject: str, runs: Sequence[RunRecord] = ()) -> Note | None:
        """Return why the marts of `source` cannot stand beside `runs`, or None if they can.

        They can while they are current, and so is one of `runs`, if any. `subject` ends in "is" or "are".
        """
        if source not in self.build_state.file_digests:
            return Note(f"{subject} left out, because the study no longer holds the {source} data.")
        if reason := self.build_state.get_stale_reason(source):
            command = self.build_state.get_rebuild_command(source)
            return Note(f"{subject} left out, because the {source} marts {reason}. Run {command}.")
        if runs and not any(run.is_current for run in runs):
            return Note(f"{subject} left out, because the present data may differ from what these results used.")
        return None
