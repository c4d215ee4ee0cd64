"""The risk section: for each cohort, its members, associations, selected factors, models and absolute risks."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from analytics.report.absolute_risk import build_absolute_risk_blocks
from analytics.report.associations import ExposureResult, build_association_blocks, read_exposure_results
from analytics.report.blocks import Block, Cell, KeyResult, Note, Number, Section, Subsection, Table, choose_key_result
from analytics.report.checklists import build_checklist_tables
from analytics.report.cohort import build_cohort_blocks
from analytics.report.cohort_counts import DescribedCohort, read_described_cohorts
from analytics.report.context import ReportContext, format_marks
from analytics.report.designs import read_present_design, read_run_design
from analytics.report.discrimination import Evaluation, build_discrimination_blocks, evaluate_model
from analytics.report.evaluation import build_calibration_blocks, build_difference_blocks, build_subgroup_blocks
from analytics.report.factors import build_factor_blocks
from analytics.report.side_by_side import CohortColumn, build_side_by_side_table
from analytics.run_history import RunRecord
from warehouse.results.evaluation import CROSS_VALIDATION_SPLIT
from warehouse.settings import MAIN_COHORT

RESULT_TABLES = ("associations", "factors", "risk_scores", "absolute_risks")
MART_BLOCKS_SUBJECT = "The flow chart and the table of cases and controls are"
COUNT_COLUMN_PATTERN = re.compile(r"people|outcomes|deaths|cases", re.IGNORECASE)


@dataclass
class CohortReport:
    """The subsections of one cohort, and the results that the section's header and comparisons repeat."""

    name: str
    suffix: str  # of each heading
    cohort: DescribedCohort | Note
    subsections: list[Subsection] = field(default_factory=list)
    evaluations: list[Evaluation] = field(default_factory=list)
    exposures: list[ExposureResult] = field(default_factory=list)
    auroc_results: list[KeyResult] = field(default_factory=list)
    odds_ratio_results: list[KeyResult] = field(default_factory=list)

    @property
    def is_subtractable(self) -> bool:
        """Whether a reader may be able to subtract this cohort's counts from those of an earlier one."""
        return isinstance(self.cohort, Note) or bool(self.cohort.earlier_cohorts)


def build_risk_section(context: ReportContext) -> Section | None:
    runs = [run for table in RESULT_TABLES for run in context.list_runs(table)]
    names = {str(run.cohort) for run in runs}
    if not names and context.has_current_marts("claims"):
        names.update(context.query_dataframe("select cohort from marts.cohort_designs")["cohort"])
    if not names:
        return None
    runs_by_cohort = {
        name: [run for run in runs if run.cohort == name]
        for name in sorted(names, key=lambda name: (name != MAIN_COHORT, name))
    }
    notes = {
        name: note
        for name, cohort_runs in runs_by_cohort.items()
        if (note := context.explain_missing_marts("claims", MART_BLOCKS_SUBJECT, cohort_runs))
    }
    cohorts = notes | read_described_cohorts(context, [name for name in runs_by_cohort if name not in notes])

    reports: list[CohortReport] = []
    published_case_counts: list[np.ndarray] = []
    for name, cohort_runs in runs_by_cohort.items():
        report = CohortReport(name, "" if names == {MAIN_COHORT} else f", cohort {name}", cohorts[name])
        estimations, selections, trainings, predictions = (
            [run for run in cohort_runs if table in run.tables] for table in RESULT_TABLES
        )
        if name in notes:
            report.subsections.append(context.create_subsection(_format_cohort_heading(name), [notes[name]]))
        else:
            _add_description(context, report, cohort_runs, published_case_counts)
        _add_associations(context, report, estimations)
        for run in selections:
            heading = f"Factors{', by the paper recipe' if run.metadata['recipe'] == 'paper' else ''}"
            _add_subsection(context, report, heading, build_factor_blocks(context, run), run)
        for group_runs in _group_by_inputs(context, trainings):
            _add_evaluations(context, report, group_runs, published_case_counts)
        for run in predictions:
            blocks = build_absolute_risk_blocks(context, run)
            if report.is_subtractable and _has_earlier_prediction(context, reports):
                blocks = [_round_counts(block, 2 * context.policy.limit) for block in blocks]
            heading = f"Absolute {run.metadata['years']:g}-year risk by {run.metadata['model']}"
            _add_subsection(context, report, heading, blocks, run)
        reports.append(report)

    subsections = [*_build_comparisons(context, reports), *(each for report in reports for each in report.subsections)]
    subsections.append(
        context.create_subsection("Reporting checklists", build_checklist_tables(subsections), source="claims")
    )
    key_results = [each for report in reports for each in (*report.auroc_results, *report.odds_ratio_results)]
    return Section("risk", "Risk from claims", subsections, choose_key_result(key_results))


def _add_subsection(
    context: ReportContext, report: CohortReport, heading: str, blocks: Sequence[Block], *runs: RunRecord
) -> Subsection:
    design = read_run_design(context, runs[0])
    report.subsections.append(context.create_subsection(heading + report.suffix, blocks, *runs, design=design))
    return report.subsections[-1]


def _format_cohort_heading(name: str) -> str:
    return "The cohort" if name == MAIN_COHORT else f"The cohort {name}"


def _add_description(
    context: ReportContext, report: CohortReport, runs: Sequence[RunRecord], published_case_counts: list[np.ndarray]
) -> None:
    """Describe the cohort in the marts. `runs` are the cohort's."""
    current_runs = [run for run in runs if run.is_current]
    selections = [run for run in current_runs if "factors" in run.tables][:1]
    blocks: list[Block]
    if isinstance(report.cohort, Note):
        blocks = [report.cohort]
    else:
        features = [name for run in current_runs for name in context.read_results("associations", run)["exposure"]]
        features += [
            name for run in selections for name in context.read_results("factors", run, selected=True)["feature"]
        ]
        blocks = build_cohort_blocks(context, report.cohort, features)
        *other_counts, test_count = report.cohort.counts.splits["cases"]
        published_case_counts.append(np.array([test_count, sum(other_counts), test_count + sum(other_counts)]))
    if len(current_runs) < len(runs):
        blocks.insert(0, Note("This is the present cohort. Results that are out of date may have had other members."))
    design = read_run_design(context, selections[0]) if selections else read_present_design(context, report.name)
    heading = _format_cohort_heading(report.name)
    report.subsections.append(context.create_subsection(heading, blocks, *selections, source="claims", design=design))


def _add_associations(context: ReportContext, report: CohortReport, runs: Sequence[RunRecord]) -> None:
    for group_runs in _group_by_inputs(context, runs):
        results = read_exposure_results(context, group_runs)
        blocks = build_association_blocks(results, context.policy, _can_show_counts(context, report, group_runs[0]))
        subsection = _add_subsection(context, report, "Associations", blocks, *group_runs)
        report.exposures += results
        for result in results:
            if isinstance(result.adjusted, Number):
                description = f"adjusted odds ratio of {result.label}{report.suffix}"
                report.odds_ratio_results.append(_create_key_result(result.adjusted, description, subsection))


def _add_evaluations(
    context: ReportContext, report: CohortReport, runs: Sequence[RunRecord], published_case_counts: list[np.ndarray]
) -> None:
    """Add a subsection for the test results of `runs`, which read the same inputs, and one for cross-validation."""
    results = [result for run in runs for result in evaluate_model(context, run, published_case_counts)]
    evaluations = [result for result in results if isinstance(result, Evaluation)]
    notes = [result for result in results if isinstance(result, Note)]
    tested = [each for each in evaluations if each.split != CROSS_VALIDATION_SPLIT]
    cross_validated = [each for each in evaluations if each.split == CROSS_VALIDATION_SPLIT]
    for heading, split, group, blocks, group_runs in (
        ("Telling cases from controls", "test", tested, list[Block](notes), runs),
        ("Cross-validation", CROSS_VALIDATION_SPLIT, cross_validated, [], [each.run for each in cross_validated]),
    ):
        if group:
            # Subgroups of a larger split would have counts close to those of Table 1.
            show_counts = _can_show_counts(context, report, runs[0]) and (
                not context.policy.limit or all(each.split == "test" and each.case_count for each in group)
            )
            blocks += [
                *build_discrimination_blocks(group, context.policy),
                *build_calibration_blocks(context, group),
                *build_difference_blocks(context, group, split),
                *build_subgroup_blocks(context, group, show_counts),
            ]
        if blocks:
            subsection = _add_subsection(context, report, heading, blocks, *group_runs)
            for evaluation in group:
                description = f"{evaluation.auroc_title} for telling cases from matched controls{report.suffix}"
                auroc = replace(evaluation.auroc, digits=2)
                report.auroc_results.append(_create_key_result(auroc, description, subsection))
    report.evaluations += [*tested, *cross_validated]


def _can_show_counts(context: ReportContext, report: CohortReport, run: RunRecord) -> bool:
    """Return whether `run` can show counts that are not checked against those of other cohorts and older data."""
    return not context.policy.limit or (run.is_current and not report.is_subtractable)


def _create_key_result(number: Number, description: str, subsection: Subsection) -> KeyResult:
    outcome = subsection.runs[0].metadata.get("cohort_design", {}).get("outcome_title")
    return KeyResult(number, f"{outcome}: {description}" if outcome else description, subsection)


def _has_earlier_prediction(context: ReportContext, earlier_reports: Sequence[CohortReport]) -> bool:
    return any(run.cohort == report.name for run in context.list_runs("absolute_risks") for report in earlier_reports)


def _round_counts(block: Block, unit: int) -> Block:
    """Round the counts of people in a table to multiples of `unit`, so that a difference from them is not exact."""
    if not isinstance(block, Table) or not unit:
        return block
    count_mask = [bool(COUNT_COLUMN_PATTERN.search(column)) for column in block.columns]
    rows = [
        [
            f"about {unit * round(cell / unit):,}" if is_count and isinstance(cell, int) else cell
            for cell, is_count in zip(row, count_mask, strict=True)
        ]
        for row in block.rows
    ]
    return replace(block, rows=rows)


def _group_by_inputs(context: ReportContext, runs: Sequence[RunRecord]) -> Iterator[list[RunRecord]]:
    """Yield the current runs, and then the others in groups that read the same inputs. Each group is sorted by name."""
    inputs = dict(context.query_dataframe("select run_id, coalesce(inputs::varchar, fingerprint) from runs").rows())
    groups: dict[str | None, list[RunRecord]] = {None: []}
    for run in sorted(runs, key=lambda run: (bool(run.metadata.get("imported")), run.model, run.scope)):
        groups.setdefault(None if run.is_current else inputs[run.run_id], []).append(run)
    return filter(None, groups.values())


def _build_comparisons(context: ReportContext, reports: Sequence[CohortReport]) -> Iterator[Subsection]:
    """Yield the table of the present cohorts, and that of all models, if they have more than one cohort."""
    columns = [
        CohortColumn(
            report.name,
            report.subsections[0],
            [evaluation for evaluation in report.evaluations if evaluation.run.is_current],
            [exposure for exposure in report.exposures if exposure.run.is_current],
        )
        for report in reports
        if report.subsections[0].design
    ]
    if len(columns) > 1:
        runs = {run.run_id: run for column in columns for run in column.runs}
        table = build_side_by_side_table(columns)
        yield replace(context.create_subsection("Cohorts", [table], *runs.values(), source="claims"), warnings=())

    evaluations = [each for report in reports for each in report.evaluations if each.split != CROSS_VALIDATION_SPLIT]
    if len({evaluation.run.cohort for evaluation in evaluations}) > 1:
        rows: list[list[Cell]] = [
            [each.run.cohort, f"{each.name}, run {each.run_number}", format_marks(each.run), each.auroc]
            for each in evaluations
        ]
        caption = "Every model in this report, on the cases and controls of its own cohort."
        table = Table("Cohorts compared", ["Cohort", "Model", "Marks", "AUROC"], rows, caption, label_column_count=3)
        yield context.create_subsection("Comparison", [table], *(evaluation.run for evaluation in evaluations))
