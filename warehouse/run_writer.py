"""Recording a run, so that its rows and its model are stored together or not at all.

A run writes to a temporary directory. One rename marks it as finished, and `run_storage` then inserts it in one
transaction. If the database is locked or the process is killed in between, the next command inserts it.
"""

import json
import platform
import secrets
import sys
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

import polars as pl

from warehouse.build_state import BuildState
from warehouse.lineage import MAIN_COHORT, SEED_INPUT, read_present_inputs, select_entries
from warehouse.results.tables import Result, Run
from warehouse.study_directory import StudyDirectory

DISTRIBUTION_BY_MODULE = {
    "numpy": "numpy",
    "scipy": "scipy",
    "polars": "polars",
    "sklearn": "scikit-learn",
    "statsmodels": "statsmodels",
    "glmnet": "glmstar",
    "pyswarms": "pyswarms",
    "torch": "torch",
    "timm": "timm",
    "xgboost": "xgboost",
}


class RunWriter:
    """Stages the rows and the model files of a run in progress.

    `metadata` becomes `results.runs.settings`. It starts as the run's options, and a workflow adds what it
    resolves or fits, such as the device or the threshold. `seed` is the `seed` option, or else the study's.
    """

    def __init__(self, directory: Path, options: Mapping[str, Any], default_seed: int, simulated: bool) -> None:
        self.simulated = simulated
        self.started_at = datetime.now(UTC)
        self.run_id = f"{self.started_at:%Y%m%dT%H%M%S%f}-{secrets.token_hex(2)}"  # sorts chronologically
        self.seed: int = default_seed if options.get("seed") is None else options["seed"]
        self.metadata = {**options, "seed": self.seed}
        self.table_names: list[str] = []
        self.input_names = {SEED_INPUT} if "seed" in options and options["seed"] is None else set()
        self.parent_run_ids: list[str] = []
        self.warnings: list[str] = []
        self.directory = directory
        self.model_directory = directory / "model"  # becomes saved_models/<run_id>
        self.model_directory.mkdir(parents=True)

    def add_inputs(self, source: str, parts: Iterable[str]) -> None:
        """Depend on these panel ids or data set names only, instead of on all of `source`."""
        self.input_names.update(f"{source}:{part}" for part in parts)

    def add_parent(self, run_id: str) -> None:
        """Record that this run used the results or the model of `run_id`."""
        self.parent_run_ids.append(run_id)

    def add_warnings(self, *messages: str) -> None:
        """Record caveats of the result. The workflow prints them, and the report shows them beside the result."""
        self.warnings += [message for message in messages if message not in self.warnings]

    def write(self, table: type[Result], rows: pl.DataFrame | Sequence[Mapping[str, Any]]) -> None:
        """Append `rows`, which have every column of `table` except `run_id`. NaN is stored as null.

        A MAP column is given as a list of structs with the fields `key` and `value`.
        """
        name = str(table.__tablename__)
        frame = rows if isinstance(rows, pl.DataFrame) else pl.DataFrame(rows, infer_schema_length=None)
        if frame.height:
            frame = frame.with_columns(run_id=pl.lit(self.run_id)).select(list(table.model_fields))
            frame.fill_nan(None).write_parquet(self.directory / f"{name}.{len(self.table_names):06}.parquet")
        self.table_names.append(name)


@contextmanager
def record_run(
    study: StudyDirectory,
    model: str,
    sources: Sequence[str],
    options: Mapping[str, Any],
    scope: str = "",
    cohort: str | None = None,
) -> Iterator[RunWriter]:
    """Require current marts for `sources`, and mark the run as finished if the block raises no exception."""
    start_time = time.perf_counter()
    settings = study.read_settings()
    study.migrate()
    with study.connect() as connection:
        build_state = BuildState(connection, settings)
        present_inputs = read_present_inputs(connection, build_state)
        simulated_sources = connection.execute("select distinct source from raw.files where simulated").fetchall()
    for source in sources:
        build_state.require_current(source)
    is_simulated = any(source in sources for (source,) in simulated_sources)
    with study.create_temporary_directory() as temporary_directory:
        run = RunWriter(temporary_directory / "run", options, settings.seed, is_simulated)
        if "claims" in sources:
            cohort = cohort or MAIN_COHORT
            run.add_inputs("claims", [cohort])
        yield run
        whole_sources = set(sources) - {name.partition(":")[0] for name in run.input_names}
        run_row = {
            "model": model,
            "scope": scope,
            "sources": list(sources),
            "tables": sorted(set(run.table_names)),
            "settings": json.dumps(run.metadata | {"design": settings.model_dump(mode="json")}, default=str),
            "seed": run.seed,
            "versions": json.dumps(_collect_versions()),
            "started_at": run.started_at.replace(tzinfo=None),
            "duration_seconds": time.perf_counter() - start_time,
            "fingerprint": build_state.compute_input_fingerprint(sources),
            "simulated": run.simulated,
            "cohort": cohort,
            "parent_run_ids": run.parent_run_ids,
            "inputs": select_entries(present_inputs, run.input_names | whole_sources),
            "builds": [f"{source}={build_state.build_fingerprints[source]}" for source in sources],
            "warnings": run.warnings,
        }
        run.write(Run, [run_row])
        (study.work_directory / "finished").mkdir(exist_ok=True)
        run.directory.rename(study.work_directory / "finished" / run.run_id)


def _collect_versions() -> dict[str, str]:
    versions = {name: version(name) for name in ("epimart", "duckdb", "dbt-core")}
    for module, distribution in DISTRIBUTION_BY_MODULE.items():
        if module in sys.modules:
            versions[distribution] = getattr(sys.modules[module], "__version__", None) or version(distribution)
    return {"python": platform.python_version()} | versions
