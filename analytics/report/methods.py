"""The data for the methods section: the sources, and the settings of the runs that the page cites."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import PureWindowsPath
from typing import Any

from analytics.burden.filters import SeriesFilters
from analytics.report.blocks import Cell, CohortDesign, Section, Subsection, Table
from analytics.report.burden_methods import TableMethods, read_table_methods
from analytics.report.context import ReportContext, format_marks
from analytics.run_history import RunRecord
from analytics.status import count_rejections
from warehouse.settings import MAIN_COHORT

SOURCE_TITLES = {"claims": "Claims", "gbd": "Burden estimates", "images": "Images"}
MODEL_HEADINGS = {
    "forecast": "Burden",
    "joinpoint": "Burden",
    "age-period-cohort": "Burden",
    "image-vit": "Images",
    "predict-images": "Images",
    "import-image-model": "Images",
}
RISK_HEADING = "Risk models"  # of every other model, since users name the ones that they import
LAYOUT_TITLES = {"synpuf": "CMS DE-SynPUF", "omop": "OMOP CDM", "nhird": "Taiwan NHIRD", "meds": "MEDS"}
REAL_DATASETS_SQL = (
    "select distinct dataset from raw.images join raw.files using (file_id) where not simulated order by 1"
)
RUN_ROUNDS_SQL = " union ".join(
    f"select run_id, round from results.{table}" for table in ("forecasts", "joinpoints", "age_period_cohort_tests")
)

# Keys of a run's metadata that can hold a local path, which the report must not publish.
MODEL_PATH_KEYS = ("backbone", "architecture")  # the base name identifies the model, and is shown
OUTPUT_PATH_KEYS = ("overlays", "masks")  # these do not affect results, and are omitted
DESIGN_KEYS = ("design", "cohort_design")
OMITTED_DESIGN_KEYS = (
    *("summary", "claims_from", "claims_to", "registry_from", "registry_to"),  # small counts, and people's dates
    *("code_lists", "claims_columns", "cohorts"),  # file names; `resolved_code_lists` has the codes
    *("is_cancer", "prior_cancer_codes"),  # `earlier_disease_codes` has what followed from them
)


@dataclass(frozen=True)
class Methods:
    runs: list[RunRecord]
    run_numbers: dict[str, int]  # by run id
    replaced_run_ids: set[str]  # runs that are cited only as ancestors, because a newer run has replaced them
    designs: list[tuple[CohortDesign, list[RunRecord]]]  # each distinct design, with the runs that used it
    layouts: list[str]
    gbd_rounds: list[str]
    real_datasets: list[str]  # image data sets that are not simulated
    burden_tables: TableMethods | None
    sources_table: Table
    runs_table: Table
    settings_table: Table

    @property
    def tables(self) -> list[Table]:
        """The tables that have rows."""
        return [table for table in (self.sources_table, self.runs_table, self.settings_table) if table.rows]

    @property
    def versions(self) -> dict[str, list[str]]:
        """All versions of each library, since different runs can have used different versions."""
        names = dict.fromkeys(name for run in self.runs for name in run.versions)
        return {name: sorted({run.versions[name] for run in self.runs if name in run.versions}) for name in names}

    @property
    def runs_by_heading(self) -> dict[str, list[RunRecord]]:
        """The runs of each subject, each after the runs that it used."""
        groups: dict[str, list[RunRecord]] = {RISK_HEADING: []} | {heading: [] for heading in MODEL_HEADINGS.values()}
        for run in sorted(self.runs, key=lambda run: run.model != "select"):  # training starts before its selection
            groups[MODEL_HEADINGS.get(run.model, RISK_HEADING)].append(run)
        return groups


def read_methods(context: ReportContext, sections: Sequence[Section], filters: SeriesFilters) -> Methods:
    """Describe the runs that `sections` cite. File names are omitted, since they can contain ids."""
    subsections = [subsection for section in sections for subsection in section.subsections]
    shown_run_ids = {run.run_id for subsection in subsections for run in subsection.runs}
    ancestor_ids = {run.run_id for subsection in subsections for run in subsection.ancestors}
    runs = [context.runs_by_id[run_id] for run_id in sorted(shown_run_ids | ancestor_ids)]
    raw_tables = set(context.query_dataframe("select raw_table from raw.files where source = 'claims'")["raw_table"])
    return Methods(
        runs=runs,
        run_numbers=context.run_numbers,
        replaced_run_ids=ancestor_ids - shown_run_ids,
        designs=_group_runs_by_design(subsections),
        layouts=[
            title for prefix, title in LAYOUT_TITLES.items() if any(table.startswith(prefix) for table in raw_tables)
        ],
        gbd_rounds=_query_gbd_rounds(context, runs),
        real_datasets=context.query_dataframe(REAL_DATASETS_SQL)["dataset"].to_list(),
        burden_tables=read_table_methods(context, filters),
        sources_table=_build_sources_table(context),
        runs_table=_build_runs_table(runs, context.run_numbers),
        settings_table=build_settings_table(runs, context.run_numbers),
    )


def _group_runs_by_design(subsections: Sequence[Subsection]) -> list[tuple[CohortDesign, list[RunRecord]]]:
    groups: list[tuple[CohortDesign, list[RunRecord]]] = []
    for subsection in subsections:
        if subsection.design is None:
            continue
        runs = next((runs for design, runs in groups if design == subsection.design), None)
        if runs is None:
            groups.append((subsection.design, runs := []))
        runs += [run for run in subsection.runs if run not in runs]
    return groups


def _query_gbd_rounds(context: ReportContext, runs: Sequence[RunRecord]) -> list[str]:
    """Return the GBD rounds to cite: those of `runs` and of the current marts, unless they are simulated."""
    real_files = context.query_dataframe("from raw.files where source = 'gbd' and not simulated")
    rounds: set[str] = set()
    if real_files.height and context.has_current_marts("gbd"):
        rounds.update(context.query_dataframe("select distinct round from marts.gbd_estimates")["round"])
    run_rounds = context.query_dataframe(RUN_ROUNDS_SQL)
    real_run_ids = [run.run_id for run in runs if not run.simulated]
    rounds.update(gbd_round for run_id, gbd_round in run_rounds.rows() if run_id in real_run_ids)
    return sorted(rounds)


def _build_sources_table(context: ReportContext) -> Table:
    file_counts = context.query_dataframe(
        "select source, count(*), count(*) filter (simulated) from raw.files group by 1 order by 1"
    )
    rows: list[list[Cell]] = []
    for source, file_count, simulated_count in file_counts.rows():
        rejected_cell: Cell = None
        if context.has_current_marts(source):
            rejections = count_rejections(context.connection, context.build_state)
            rejected_count = sum(count for rejected_source, *_, count in rejections if rejected_source == source)
            is_suppressed = source != "gbd" and context.policy.has_small_count(rejected_count)
            rejected_cell = f"1–{context.policy.limit}" if is_suppressed else rejected_count
        rows.append([SOURCE_TITLES[source], file_count, simulated_count, rejected_cell])
    return Table("Data in the study", ["Source", "Files", "Simulated files", "Rejected rows"], rows)


def _build_runs_table(runs: Sequence[RunRecord], run_numbers: Mapping[str, int]) -> Table:
    columns = ["Run", "Model", "Used runs", "Started, UTC", "Seed", "Marks", "Id in results.runs"]
    rows = [
        [
            str(run_numbers[run.run_id]),
            _format_run_name(run),
            ", ".join(str(run_numbers[run_id]) for run_id in run.parent_run_ids if run_id in run_numbers),
            f"{run.started_at:%Y-%m-%d %H:%M}",
            str(run.seed),
            format_marks(run),
            run.run_id,
        ]
        for run in runs
    ]
    return Table("Runs", columns, rows, label_column_count=len(columns), is_wide=True)


def build_settings_table(runs: Sequence[RunRecord], run_numbers: Mapping[str, int]) -> Table:
    """List each run's design, options and library versions. Runs with equal values share a row."""
    run_names: dict[tuple[str, str], list[str]] = defaultdict(list)
    for run in runs:
        options = {key: value for key, value in run.metadata.items() if key not in (*DESIGN_KEYS, *OUTPUT_PATH_KEYS)}
        design = _get_design_settings(run) if run.cohort else {}
        for kind, settings in (("Design", design), ("Options", options), ("Versions", run.versions)):
            run_names[kind, "; ".join(_format_settings(settings))].append(f"{run_numbers[run.run_id]} ({run.model})")
    columns = ["Kind", "Runs", "Values"]
    rows = [[kind, ", ".join(names), text] for (kind, text), names in sorted(run_names.items()) if text]
    return Table("Every setting and version", columns, rows, label_column_count=len(columns), is_collapsed=True)


def _get_design_settings(run: RunRecord) -> dict[str, Any]:
    if "cohort_design" not in run.metadata:
        return run.metadata["design"]
    settings = run.metadata["design"] | run.metadata["cohort_design"]
    return {key: value for key, value in settings.items() if key not in OMITTED_DESIGN_KEYS}


def _format_run_name(run: RunRecord) -> str:
    details = [run.scope, f"cohort {run.cohort}" if run.cohort not in (None, MAIN_COHORT) else ""]
    return f"{run.model} ({'; '.join(filter(None, details))})" if any(details) else run.model


def _format_settings(settings: Mapping[str, Any], prefix: str = "") -> Iterator[str]:
    """Yield "key = value" for each setting, with dotted keys for nested ones. Nulls and empty lists are omitted."""
    for key, value in settings.items():
        if isinstance(value, dict):
            yield from _format_settings(value, f"{prefix}{key}.")
        elif value not in (None, []):
            text = ", ".join(map(str, value)) if isinstance(value, list) else str(value)
            yield f"{prefix}{key} = {get_base_name(text) if key in MODEL_PATH_KEYS else text}"


def get_base_name(path: str) -> str:
    """Return the last component of a POSIX or Windows path, so that a backbone's local directory is not published."""
    return PureWindowsPath(path).name
