"""`analytics erase`: show what an erasure removes, ask for confirmation, and carry it out."""

import sys
from collections.abc import Sequence
from pathlib import Path

import polars as pl

from analytics.options import ErasureOptions
from analytics.progress import track_progress
from analytics.run_history import require_stored_runs
from analytics.summary import Summary, format_count, format_table
from warehouse.build_state import BuildState
from warehouse.database import Connection
from warehouse.erasure.execution import DISPOSABLE_DIRECTORIES, execute_erasure
from warehouse.erasure.plan import ErasurePlan, plan_erasure
from warehouse.erasure.tables import ID_COLUMNS
from warehouse.errors import UserError
from warehouse.files.kinds import normalize_header
from warehouse.opening import synchronize_study
from warehouse.study_directory import StudyDirectory


def erase_data(study: StudyDirectory, options: ErasureOptions) -> Summary:
    source = options.source
    person_ids = None if options.persons is None else _read_person_ids(options.persons)
    require_stored_runs(study)
    with study.connect(write=True) as connection:
        if person_ids and source == "claims" and BuildState(connection, study.read_settings()).spark_source:
            raise UserError(
                "This study's claims are on Spark, where Epimart deletes nothing. Remove these people there, run "
                "`analytics erase claims`, and build again."
            )
        plan = plan_erasure(connection, source, person_ids)
        original_files = _list_original_files(connection, source, study.root)
        print(_describe_plan(plan, source), file=sys.stderr)
        if not options.yes:
            _require_confirmation()
        with track_progress("Rewriting the warehouse"):
            execute_erasure(study, connection, plan, source, is_whole_source=person_ids is None)
    synchronize_study(study)

    notes = []
    if person_ids:
        notes.append("Later loads leave out every listed id.")
    if plan.affected_run_ids:
        notes.append(
            f"Marked {format_count(len(plan.affected_run_ids), 'run')} that used their data: see runs.warnings."
        )
    if options.persons:
        original_files.append(options.persons)
    notes.append("Your own files, reports and exports are unchanged. Delete those that hold these people's data.")
    notes += [f"  {path}" for path in original_files]
    people = format_count(plan.person_count, "person", "people")
    return Summary(f"Erased {people} from {source}.", notes=[*notes, "Next: dbt build"])


def _read_person_ids(path: Path) -> Sequence[str]:
    """Read a CSV file with a column of ids named as in the data, or a file with one id per line."""
    try:
        table = pl.read_csv(path.read_bytes(), has_header=False, infer_schema=False)
    except pl.exceptions.PolarsError as error:
        raise UserError(f"{path} must be UTF-8 text with one id per line: {str(error).splitlines()[0]}") from None
    table = table.filter(pl.any_horizontal(pl.all().str.strip_chars() != ""))
    id_names = {name for names in ID_COLUMNS.values() for name in names} - {"set_id", "group_id"}
    named_columns = [column[1:] for column in table if table.height and normalize_header(column[0] or "") in id_names]
    columns = named_columns or table.get_columns()
    ids = [value for value in columns[0].str.strip_chars() if value]
    if len(columns) > 1 or not ids or any(";" in value or "\t" in value or "\0" in value for value in ids):
        raise UserError(f"{path} must have one id per line, or be a comma-separated file with one column person_id.")
    return ids


def _list_original_files(connection: Connection, source: str, root: Path) -> list[Path]:
    """Return the loaded files of `source` that lie inside the study directory `root`."""
    rows = connection.execute("select distinct origin from raw.files where source = ? order by 1", [source]).fetchall()
    return [Path(origin) for (origin,) in rows if Path(origin).is_relative_to(root)]


def _describe_plan(plan: ErasurePlan, source: str) -> str:
    lines = [
        f"This permanently erases {format_count(plan.person_count, 'person', 'people')} from {source}:",
        format_table(["table", "rows"], [(str(table), count) for table, count in plan.row_counts.items()]),
        f"It also deletes {', '.join(DISPOSABLE_DIRECTORIES)}. The next build refills the marts.",
    ]
    if plan.unknown_id_count:
        lines.append(f"The study does not hold {plan.unknown_id_count:,} of the listed ids. Check their spelling.")
    return "\n".join(lines)


def _require_confirmation() -> None:
    try:
        answer = input("Erase? [y/N] ")
    except EOFError:
        answer = ""
    if answer.strip().lower() not in ("y", "yes"):
        raise UserError("Nothing was erased. Answer y, or pass --yes.")
