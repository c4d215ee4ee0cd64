"""`analytics build`: run `dbt build` for the sources whose marts are stale, and summarize the result."""

import os

from analytics.options import BuildOptions
from analytics.progress import track_progress
from analytics.status import describe_mart_sizes, describe_rejections, describe_spark_source
from analytics.summary import Summary
from warehouse.build_state import BuildState
from warehouse.dbt_package import SOURCES
from warehouse.dbt_runner import run_dbt
from warehouse.errors import UserError
from warehouse.opening import synchronize_study
from warehouse.spark.launcher import build_cohort_on_spark
from warehouse.study_directory import StudyDirectory
from warehouse.user_project import has_user_nodes


def build_marts(study: StudyDirectory, options: BuildOptions) -> Summary:
    if options.target == "spark":
        with track_progress("Building the cohort on Spark"):
            build_cohort_on_spark(study, options.source, options.date_format, options.codes_are_whole)
    with study.connect() as connection:
        build_state = BuildState(connection, study.read_settings())
    skipped_sources = {source for source in SOURCES if not build_state.get_stale_reason(source)}
    if build_state.settings.event_models:
        skipped_sources.discard("claims")  # the fingerprint does not cover the SQL of the user's models
    if build_state.spark_source:
        skipped_sources.add("claims")
    if len(skipped_sources) < len(SOURCES) or has_user_nodes(study.root):
        with track_progress("Building"):
            run_dbt(study, ["build", *_format_exclusions(skipped_sources)])
        _require_built(study, set(SOURCES) - skipped_sources)
    synchronize_study(study)
    return _summarize_build(study, build_state)


def _format_exclusions(sources: set[str]) -> list[str]:
    """Exclude Epimart's own nodes of `sources`. By default dbt would also exclude the user's tests of those nodes."""
    patterns = [f"epimart.{layer}{source}.*" for source in sorted(sources) for layer in ("", "*.")]
    return ["--indirect-selection=empty", *(f"--exclude=package:epimart,fqn:{pattern}" for pattern in patterns)]


def _require_built(study: StudyDirectory, sources: set[str]) -> None:
    """dbt exits with status 0 even if an environment variable or a default selector made it skip models or tests."""
    with study.connect() as connection:
        build_state = BuildState(connection, study.read_settings())
    if unbuilt_sources := sorted(filter(build_state.get_stale_reason, sources)):
        variable_names = sorted(name for name in os.environ if name.startswith("DBT_"))
        suspects = f"the environment variables {', '.join(variable_names)}" if variable_names else "selectors.yml"
        raise UserError(
            f"The {' and '.join(unbuilt_sources)} marts are not built: dbt did not run all their models and tests "
            f"on all rows. Check {suspects}, and build again."
        )


def _summarize_build(study: StudyDirectory, build_state: BuildState) -> Summary:
    with study.connect() as connection:
        sizes = [describe_mart_sizes(connection, source) for source in SOURCES if source in build_state.file_digests]
        notes = [*sizes, *describe_rejections(connection, build_state)]
        if build_state.spark_source:
            notes.insert(0, describe_spark_source(connection, build_state))
    if build_state.spark_source and (stale_message := build_state.format_stale_message("claims")):
        return Summary(stale_message, notes=["The other marts are up to date."])
    return Summary("The marts are up to date.", notes=notes if sizes else ["No data is loaded yet."])
