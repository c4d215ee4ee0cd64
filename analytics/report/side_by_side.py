"""The table that sets cohorts side by side. It copies cells that their own tables publish, so it discloses no more."""

from collections.abc import Sequence
from dataclasses import dataclass

from analytics.report import characteristics
from analytics.report.associations import ExposureResult
from analytics.report.blocks import HIDDEN, Cell, Subsection, Table
from analytics.report.discrimination import Evaluation
from analytics.run_history import RunRecord

TITLE = "Cohorts side by side"
# Each is shown only if the cohorts differ in it.
SETTING_TITLES = {
    "case_source": "Source of cases",
    "cases_from": "Cases from",
    "cases_to": "Cases up to",
    "data_through": "Data through",
    "min_age": "Minimum age",
    "max_age": "Maximum age",
    "washout_days": "Washout, days",
    "lookback_years": "Look-back, years",
    "lag_days": "Lag, days",
    "history_settings": "Care settings",
    "require_confirmation": "Confirmation required",
    "confirmation_window_days": "Confirmation window, days",
    "required_code_lists": "Required code lists",
    "excluded_code_lists": "Excluded code lists",
    "controls_per_case": "Controls per case",
    "control_pool": "Control pool",
    "match_on": "Also matched on",
    "covariates": "Covariates",
}
# Each title, and the row and the column of Table 1 that it copies.
COPIED_CELLS = {
    "Cases": ("All", "Cases"),
    "Controls": ("All", "Controls"),
    "Female, % of cases": ("Female", "% of cases"),
    "Age of cases, mean (SD)": ("Age, mean (SD)", "Cases"),
    "Years observed of cases, mean (SD)": ("Years observed, mean (SD)", "Cases"),
}


@dataclass(frozen=True)
class CohortColumn:
    """A cohort's description, and its current results."""

    name: str
    description: Subsection
    evaluations: Sequence[Evaluation]
    exposures: Sequence[ExposureResult]

    @property
    def runs(self) -> list[RunRecord]:
        return [each.run for each in self.evaluations] + [each.run for each in self.exposures]


def build_side_by_side_table(cohorts: Sequence[CohortColumn]) -> Table:
    settings = [cohort.description.design.settings if cohort.description.design else {} for cohort in cohorts]
    rows: list[list[Cell]] = [["Outcome", *(each.get("outcome_title") for each in settings)]]
    for key, title in SETTING_TITLES.items():
        values = [_format_setting(each.get(key)) for each in settings]
        if len(set(values)) > 1:
            rows.append([title, *values])
    columns = [_copy_characteristics(cohort.description) | _collect_results(cohort) for cohort in cohorts]
    for title in dict.fromkeys(title for column in columns for title in column):
        rows.append([title, *(column.get(title) for column in columns)])
    caption = (
        "Settings are listed where they differ. Each cohort has its own cases and controls, so a difference between "
        "cohorts is not one between models. Any warnings are beside each cohort's own results."
    )
    return Table(TITLE, ["Cohort", *(cohort.name for cohort in cohorts)], rows, caption, is_wide=True)


def _copy_characteristics(description: Subsection) -> dict[str, Cell]:
    cells = {
        (row[0], column): cell
        for block in description.blocks
        if isinstance(block, Table) and block.title == characteristics.TITLE
        for row in block.rows
        for column, cell in zip(block.columns, row, strict=True)
    }
    return {title: cells.get(key, HIDDEN) for title, key in COPIED_CELLS.items()}


def _collect_results(cohort: CohortColumn) -> dict[str, Cell]:
    cells: dict[str, Cell] = {evaluation.auroc_title: evaluation.auroc for evaluation in cohort.evaluations}
    return cells | {f"Adjusted odds ratio of {each.label}": each.adjusted for each in cohort.exposures}


def _format_setting(value: object) -> str:
    if isinstance(value, list):
        return ", ".join(value) or "none"
    return "none" if value is None else str(value)
