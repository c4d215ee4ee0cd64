"""What is loaded, built, trained, rejected or out of date, and which command comes next."""

from analytics.run_history import RunRecord, query_runs, select_displayed_runs
from analytics.summary import Summary, format_count, format_table
from warehouse.build_state import BuildState
from warehouse.database import Connection, has_table
from warehouse.dbt_package import SOURCES
from warehouse.opening import synchronize_study
from warehouse.run_storage import PENDING_RUN_NOTICE, has_finished_runs
from warehouse.study_directory import StudyDirectory

MART_SIZE_QUERIES = {
    "gbd": "select format('There are {:t,} GBD estimates.', count(*)) from marts.gbd_estimates",
    "images": "select format('There are {:t,} images.', count(*)) from marts.images",
}
COHORT_SIZES_QUERY = """
    select designs.summary, count(*) filter (members.is_case), count(*) filter (not members.is_case)
    from marts.cohort_designs as designs
    left join marts.cohort as members using (cohort)
    group by designs.cohort, designs.summary
    order by designs.cohort <> 'main', designs.cohort
"""
MAX_LISTED_REASONS = 8
FIRST_TRAINING_COMMANDS = {"claims": "risk-dnn", "gbd": "forecast", "images": "image-vit --dataset NAME"}


def summarize_status(study: StudyDirectory) -> Summary:
    study.migrate()
    synchronize_study(study)
    with study.connect() as connection:
        build_state = BuildState(connection, study.read_settings())
        totals_by_source = {
            source: totals
            for source, *totals in connection.execute(
                "select source, count(*), sum(row_count), bool_or(simulated) from raw.files group by source"
            ).fetchall()
        }
        lines = []
        for source in SOURCES:
            if source not in totals_by_source:
                lines.append(f"{source}: nothing loaded.")
                continue
            file_count, row_count, simulated = totals_by_source[source]
            stale_reason = build_state.get_stale_reason(source)
            separator = "\n" if source == "claims" else " "
            mart_status = (
                f"The marts {stale_reason}."
                if stale_reason
                else f"Built.{separator}{describe_mart_sizes(connection, source)}"
            )
            rows, files = format_count(row_count, "row"), format_count(file_count, "file")
            origin = f"{rows} loaded from {files}{_format_simulated_label(simulated)}"
            if source == "claims" and build_state.spark_source:
                lines.append(f"{source}: {describe_spark_source(connection, build_state)} {mart_status}")
            else:
                lines.append(f"{source}: {origin}. {mart_status}")
        lines += describe_rejections(connection, build_state)
        runs = query_runs(connection, build_state)
        displayed_runs = select_displayed_runs(connection, runs)
    if has_finished_runs(study):
        lines.append(PENDING_RUN_NOTICE)
    if runs:
        run_rows = [
            (
                run.model,
                run.cohort,
                run.scope_label,
                f"{run.started_at:%Y-%m-%d %H:%M}",
                "current" if run.is_current else "out of date",
            )
            for run in displayed_runs
        ]
        lines += ["", format_table(["model", "cohort", "scope", "run at (UTC)", "state"], run_rows)]
    return Summary(f"Study {study.root}", notes=[*lines, "", f"Next: {_suggest_next_command(build_state, runs)}"])


def describe_mart_sizes(connection: Connection, source: str) -> str:
    if source == "claims":
        return _describe_cohorts(connection)
    return connection.execute(MART_SIZE_QUERIES[source]).fetchall()[0][0]


def _describe_cohorts(connection: Connection) -> str:
    """Describe each cohort's size, rules and coverage. A line that is also the first cohort's is not repeated."""
    lines = []
    first_details: list[str] = []
    for summary, case_count, control_count in connection.execute(COHORT_SIZES_QUERY).fetchall():
        heading, *details = summary.splitlines()
        size = f"The cohort has {format_count(case_count, 'case')} and {format_count(control_count, 'control')}."
        distinct_details = [line for line in details if line not in first_details]
        if distinct_details != details:
            distinct_details.append("  The code lists and cover that are not shown are those of main.")
        lines += [f"{heading}. {size}", *distinct_details]
        first_details = first_details or details
    return "\n".join(lines)


def describe_spark_source(connection: Connection, build_state: BuildState) -> str:
    tables = connection.execute(
        "select raw_table, row_count, simulated from raw.files where source = 'claims' order by file_id"
    ).fetchall()
    sizes = ", ".join(f"{format_count(rows, 'row')} of {table}" for table, rows, _ in tables)
    registry = "" if any(table == "registry" for table, _, _ in tables) else " and no registry"
    return f"Spark read {sizes}{registry} from {build_state.spark_source}{_format_simulated_label(tables[0][2])}."


def count_rejections(connection: Connection, build_state: BuildState) -> list[tuple[str, str, str, int]]:
    """Return (source, scope, reason, count), most frequent first.

    For a Spark build, `marts.rejected_rows` has only examples, and the counts are in `raw.spark_rejections`.
    """
    if not has_table(connection, "marts", "rejected_rows"):
        return []
    rows = "select source, scope, reason, 1 as rejected from marts.rejected_rows"
    if build_state.spark_source:
        rows += " where source <> 'claims' union all select 'claims', scope, reason, rejected from raw.spark_rejections"
    return connection.execute(
        f"select source, scope, reason, sum(rejected) as n from ({rows}) group by all order by n desc, reason"
    ).fetchall()


def describe_rejections(connection: Connection, build_state: BuildState) -> list[str]:
    reasons = count_rejections(connection, build_state)
    lines = [
        f"  {format_count(count, scope)} of {source}: {reason}"
        for source, scope, reason, count in reasons[:MAX_LISTED_REASONS]
    ]
    detail = "with examples" if build_state.spark_source else "and listed"
    return [f"Rejected, {detail} in marts.rejected_rows:", *lines] if lines else []


def _format_simulated_label(is_simulated: bool) -> str:
    return " (simulated)" if is_simulated else ""


def _suggest_next_command(build_state: BuildState, runs: list[RunRecord]) -> str:
    if not build_state.file_digests:
        return "analytics load claims PATH (or load gbd, or load images)"
    for source in sorted(filter(build_state.get_stale_reason, build_state.file_digests)):
        return build_state.get_rebuild_command(source)
    for source in filter(build_state.file_digests.__contains__, SOURCES):
        model_prefix = FIRST_TRAINING_COMMANDS[source].split()[0].partition("-")[0]
        if not any(run.is_current and run.model.startswith(model_prefix) for run in runs):
            return f"analytics train {FIRST_TRAINING_COMMANDS[source]}"
    return "analytics report"
