"""The design that a run's cohort had, for the methods."""

import json

from analytics.report.blocks import CohortDesign
from analytics.report.context import ReportContext
from analytics.run_history import RunRecord
from warehouse.designs import resolve_designs


def read_run_design(context: ReportContext, run: RunRecord) -> CohortDesign:
    """Return the design that `run` recorded.

    A run of format 1 recorded only the study's settings. While it is current, its members are those of the marts.
    """
    cohort = str(run.cohort)
    if "cohort_design" in run.metadata:
        return CohortDesign(cohort, run.metadata["cohort_design"])
    if run.is_current and context.has_current_marts("claims"):
        return read_present_design(context, cohort)
    cutoffs = filter(None, [run.metadata.get("fit_through"), run.metadata["design"]["data_through"]])
    return CohortDesign(cohort, run.metadata["design"] | {"data_through": min(cutoffs, default=None)})


def read_present_design(context: ReportContext, cohort: str) -> CohortDesign:
    """Return the design of `cohort` in the current marts, in the form that a run records."""
    design = resolve_designs(context.connection, context.build_state.settings, context.study_root)[cohort]
    built_design = context.read_mart("cohort_designs", cohort).row(0, named=True)
    return CohortDesign(cohort, json.loads(json.dumps(design.model_dump(mode="json") | built_design, default=str)))
