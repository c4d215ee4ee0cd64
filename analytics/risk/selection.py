"""`analytics select`: the features that are associated with the outcome, and their odds ratios."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from threadpoolctl import threadpool_limits

from analytics.progress import track_progress
from analytics.risk.candidates import CandidateTable, build_candidate_table
from analytics.risk.cohorts import CohortChoice, choose_cohort, start_cohort_run
from analytics.risk.feature_names import parse_feature_names
from analytics.risk.members import Members, read_cohort, read_feature_catalog
from analytics.risk.odds_ratios import estimate_held_out_odds_ratios
from analytics.risk.options import RiskTrainingOptions, SelectionOptions
from analytics.run_history import RunRecord, read_runs
from analytics.summary import Summary, format_count
from models.risk.features import encode_covariates
from models.risk.selection import SelectionResult, select_factors
from models.risk.stability import SUBSAMPLE_COUNT
from warehouse.errors import UserError
from warehouse.results.risk import Factor, LassoStep
from warehouse.run_writer import RunWriter
from warehouse.study_directory import StudyDirectory

MIN_TRAINING_CASES = 3
# A run is superseded only within its scope, so a selection does not make the other recipe's models stale.
SCOPE_BY_RECIPE = {"default": "", "paper": "paper"}


@dataclass(frozen=True)
class SelectionRun:
    run_id: str
    factors: list[str]
    keep: list[str]


def run_selection(study: StudyDirectory, options: SelectionOptions) -> Summary:
    """Select factors on the training split, estimate odds ratios on the other splits, and write `factors`."""
    options = replace(options, keep=tuple(parse_feature_names(options.keep)))
    choice = choose_cohort(study, options.cohort, options.fit_through)
    with start_cohort_run(study, "select", choice, options, scope=SCOPE_BY_RECIPE[options.recipe]) as run:
        cohort = read_cohort(study, choice.name)
        return _record_selection(run, choice, cohort, read_feature_catalog(study, choice.name), options)


def ensure_selection(
    study: StudyDirectory,
    choice: CohortChoice,
    cohort: Members,
    catalog: pl.DataFrame,
    options: RiskTrainingOptions,
    seed: int,
) -> SelectionRun:
    """Return the selection that belongs to a training.

    The newest selection of the cohort and recipe is reused if it is current and has the same options. Otherwise a
    new one runs. Unless `options.keep` is given, it inherits `keep` from that selection, or else from the newest of
    the cohort, or else from the newest of the cohort's base.
    """
    selections = read_runs(study, "factors")
    cohort_selections = [run for run in selections if run.cohort == choice.name]
    scope_selections = [run for run in cohort_selections if run.scope == SCOPE_BY_RECIPE[options.recipe]]
    base_selections = [run for run in selections if run.cohort == choice.base_name]
    inherited_keep = next(map(_get_kept_features, scope_selections + cohort_selections + base_selections), [])
    keep = inherited_keep if options.keep is None else parse_feature_names(options.keep)
    for run in scope_selections[:1]:
        if run.is_current and (run.metadata["recipe"], _get_kept_features(run), run.seed) == (
            options.recipe,
            keep,
            seed,
        ):
            # Format 1 recorded bare ICD-9 categories.
            factors = [name if ":" in name else f"icd9:{name}" for name in run.metadata["selected"]]
            return SelectionRun(run.run_id, factors, keep)
    selection_options = SelectionOptions(
        recipe=options.recipe, keep=tuple(keep), seed=seed, cohort=options.cohort, fit_through=options.fit_through
    )
    scope = SCOPE_BY_RECIPE[options.recipe]
    with start_cohort_run(study, "select", choice, selection_options, scope=scope, store=False) as new_run:
        _record_selection(new_run, choice, cohort, catalog, selection_options)
    return SelectionRun(new_run.run_id, new_run.metadata["selected"], keep)


def select_in_training_split(
    cohort: Members, catalog: pl.DataFrame, keep: Sequence[str], is_paper_recipe: bool, seed: int
) -> tuple[CandidateTable, SelectionResult]:
    training_mask = cohort.get_split_mask("train")
    if (case_count := cohort.is_case[training_mask].sum()) < MIN_TRAINING_CASES:
        raise UserError(
            f"The training split has {format_count(case_count, 'case')}, too few to fit anything. Load more claims."
        )
    table = build_candidate_table(cohort, catalog, keep, is_paper_recipe)
    return table, select_factors(
        table.build_candidates(training_mask),
        cohort.is_case[training_mask],
        cohort.set_ids[training_mask],
        encode_covariates(cohort.build_predictors(), is_paper_recipe)[training_mask],
        is_paper_recipe,
        seed,
    )


def _get_kept_features(selection: RunRecord) -> list[str]:
    return parse_feature_names(selection.metadata["keep"])


def _record_selection(
    run: RunWriter, choice: CohortChoice, cohort: Members, catalog: pl.DataFrame, options: SelectionOptions
) -> Summary:
    is_paper_recipe = options.recipe == "paper"
    # The fits are small, so more BLAS threads gain little, and they spin when the cores are busy.
    with track_progress("Selecting factors"), threadpool_limits(1, "blas"):
        table, selection = select_in_training_split(cohort, catalog, options.keep, is_paper_recipe, run.seed)
        features = table.catalog["feature"]
        superseding_columns = pl.Series(map(selection.superseding_columns.get, range(len(features))), dtype=pl.UInt32)
        factors = table.catalog.with_columns(
            *estimate_held_out_odds_ratios(cohort, table, selection.selected_mask),
            chi2_p=selection.chi_square_p_values,
            superseded_by=features.gather(superseding_columns),
            lasso_coefficient=selection.lasso_coefficients,
            after_aic=selection.aic_mask,
            selected=selection.selected_mask,
            adjusted_p=selection.adjusted_p_values,
            stability=selection.stability,
        ).sort("chi2_p", "feature")
        run.write(Factor, factors)
        run.write(LassoStep, _tabulate_lasso_path(selection, table.catalog))
        if unbounded_features := factors.filter("selected", pl.col("odds_ratio").is_nan())["feature"].to_list():
            run.add_warnings(
                f"There is no odds ratio for {', '.join(unbounded_features)}: in the validation and test sets, too few "
                "cases or too few controls have it. Check that it is not a consequence of how the data were selected."
            )
        run.metadata["selected"] = factors.filter("selected")["feature"].sort().to_list()
        if not np.isnan(selection.stability).all():
            run.metadata["subsample_count"] = SUBSAMPLE_COUNT

    screening = (
        f"Of {format_count(len(features), 'feature')}, {selection.screened_mask.sum()} passed the chi-square screen"
    )
    notes = [*choice.notes, *run.warnings]
    if not selection.selected_mask.any():
        return Summary(f"{screening}, and no factor was selected. That is a result too.", None, notes, run.run_id)
    columns = ["feature", "title", "odds_ratio", "lower", "upper", *([] if is_paper_recipe else ["stability"])]
    selected_factors = factors.filter("selected").select(columns)
    headline = f"{screening}, and {format_count(selected_factors.height, 'factor was', 'factors were')} selected."
    return Summary(headline, selected_factors.fill_nan(None), notes, run.run_id)


def _tabulate_lasso_path(selection: SelectionResult, catalog: pl.DataFrame) -> pl.DataFrame:
    if (path := selection.lasso_path) is None:
        return pl.DataFrame()
    steps = pl.DataFrame({"penalty": path.penalties, "deviance": path.deviance})
    steps = steps.with_columns(is_best=np.arange(steps.height) == path.best_index)
    screened_features = catalog.filter(selection.screened_mask).select("feature", "icd9")
    rows = steps.join(screened_features, how="cross", maintain_order="left_right")
    return rows.with_columns(coefficient=path.coefficients[:, : screened_features.height].ravel())
