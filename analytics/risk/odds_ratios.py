"""The odds ratios of a selection, from the validation and test sets, which the selection did not see."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from analytics.risk.candidates import CandidateTable
from analytics.risk.members import Members
from models.risk.selection import estimate_odds_ratios

COLUMN_NAMES = ("odds_ratio", "lower", "upper", "adjusted_odds_ratio", "adjusted_lower", "adjusted_upper")


def estimate_held_out_odds_ratios(cohort: Members, table: CandidateTable, selected_mask: np.ndarray) -> pl.DataFrame:
    """Return the odds ratio columns of `factors`: of each candidate alone, and of the selected ones in one model."""
    held_out_mask = cohort.get_split_mask("validation", "test")
    members = cohort.filter_rows(held_out_mask)
    exposure = table.build_candidates(held_out_mask).compute_exposure()
    is_case = members.is_case
    set_ids = members.set_ids
    observed_years = members.rows["observed_years"].to_numpy()
    features = table.catalog.to_dicts()

    def fit_columns(columns: Sequence[int]) -> np.ndarray:
        adjustments = [observed_years, *_build_adjustments(members, [features[column] for column in columns])]
        return estimate_odds_ratios(exposure[:, columns].toarray(), np.column_stack(adjustments), is_case, set_ids)

    single_estimates, joint_estimates = np.full((2, len(selected_mask), 3), np.nan)
    is_nonzero = (exposure != 0).astype(float)
    for column in np.flatnonzero((is_case @ is_nonzero > 0) & (~is_case @ is_nonzero > 0)).tolist():
        single_estimates[column] = fit_columns([column])
    if held_out_mask.any() and selected_mask.any():
        joint_estimates[selected_mask] = fit_columns(np.flatnonzero(selected_mask).tolist())
    return pl.DataFrame(np.hstack([single_estimates, joint_estimates]), list(COLUMN_NAMES), orient="row")


def _build_adjustments(members: Members, features: Sequence[dict]) -> list[np.ndarray]:
    """Return indicators of the members who must not count as the reference group of one of `features`.

    They are those with a missing numeric value, and those whose level of a covariate is missing, or is neither the
    reference nor among `features`.
    """
    indicators = [np.isnan(members.get_numeric_values(each["feature"])) for each in features if each["is_numeric"]]
    for reference in sorted({each["reference_feature"] for each in features} - {None}):
        levels = [reference, *(each["feature"] for each in features if each["reference_feature"] == reference)]
        indicators.append(~members.build_predictors(levels).years_before.any(axis=1))
    return [indicator for indicator in indicators if indicator.any()]
