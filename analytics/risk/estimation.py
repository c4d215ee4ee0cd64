"""`analytics estimate`: the crude and the adjusted odds ratio of one exposure."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass

import numpy as np
import polars as pl

from analytics.risk.cohorts import choose_cohort, require_current_claims, start_cohort_run
from analytics.risk.estimation_options import EstimationOptions
from analytics.risk.members import Members, read_cohort, read_feature_catalog
from analytics.risk.variables import Variable, encode_adjustment, resolve_variable
from analytics.summary import Summary, format_count
from models.risk.association import OddsRatios, estimate_associations
from models.risk.matched_sets import MatchedSets
from warehouse.designs import Design
from warehouse.errors import UserError
from warehouse.files.kinds import normalize_header
from warehouse.results.evaluation import EVER_AGAINST_NEVER, Association
from warehouse.run_writer import RunWriter
from warehouse.study_directory import StudyDirectory

OBSERVED_YEARS = "observed_years"
MATCHED_NAMES = ("sex", "age", "birth_year", "birth_date", "index_date")
MIN_CASES_PER_PARAMETER = 10
MIN_DISCORDANT_SETS = 10  # of each direction; with fewer, a Wald interval is a poor approximation


@dataclass(frozen=True)
class Exposure:
    """The exposure columns of the regression, for the members whose exposure is known."""

    features: list[str]
    values: np.ndarray
    comparison: str


def run_estimation(study: StudyDirectory, options: EstimationOptions) -> Summary:
    """Fit the crude and the adjusted model to the matched sets of all splits, and write `associations`."""
    choice = choose_cohort(study, options.cohort)
    require_current_claims(study)
    catalog = read_feature_catalog(study, choice.name)
    variable, adjustments, notes = _resolve_variables(options, catalog, choice.design)
    with start_cohort_run(study, "estimate", choice, options, scope=variable.name) as run:
        features = [feature for each in (variable, *adjustments) for feature in each.levels or each.features]
        members = _drop_unknown_exposure(run, read_cohort(study, choice.name, features), variable)
        exposure = _encode_exposure(members, variable, options.increment)
        sets = MatchedSets(members.is_case, members.set_ids, members.rows["person_id"].rank("dense").to_numpy())
        crude = estimate_associations(exposure.values, np.empty((members.rows.height, 0)), sets)
        covariates = _encode_adjustments(run, members, adjustments, options.linear)
        adjusted = estimate_associations(exposure.values, covariates, sets)

        adjusted_for = [*(each.name for each in adjustments), OBSERVED_YEARS]
        description = _describe_exposure(members, variable, exposure, catalog)
        rows = pl.concat([_tabulate_fit(description, crude, []), _tabulate_fit(description, adjusted, adjusted_for)])
        rows = rows.sort("exposure", "adjusted").fill_nan(None)
        run.write(Association, rows)
        run.metadata |= {"exposure": variable.name, "adjust": adjusted_for[:-1]}
        run.add_warnings(*_list_overlap_warnings(variable, adjustments, catalog))
        run.add_warnings(*_list_sparsity_warnings(sets, exposure, crude, adjusted))

    headline = (
        f"Odds ratios of {variable.name} ({exposure.comparison}) for {choice.design.outcome_title}, "
        f"in {format_count(int(members.is_case.sum()), 'matched set')}:"
    )
    adjusted_names = ", ".join(["the matching", *adjusted_for[:-1]])
    notes.append(f"The adjusted model allows for {adjusted_names} and the years observed. Results are in associations.")
    table = rows.select("exposure", "adjusted", "odds_ratio", "lower", "upper", "p_value")
    return Summary(headline, table, [*run.warnings, *notes], run.run_id)


def _resolve_variables(
    options: EstimationOptions, catalog: pl.DataFrame, design: Design
) -> tuple[Variable, list[Variable], list[str]]:
    """Return the exposure, the adjustments, and a note for each name in `options.adjust` that the sets match on."""
    matched_names = {*MATCHED_NAMES, *map(normalize_header, design.match_on)}

    def is_matched(name: str) -> bool:
        return normalize_header(name.removeprefix("covariate:").partition("=")[0]) in matched_names

    if is_matched(options.exposure):
        raise UserError(f"--exposure {options.exposure}: the sets are matched on it, so it has no odds ratio.")
    exposure = resolve_variable(options.exposure.strip(), catalog, "--exposure")
    if options.increment is not None and not exposure.is_numeric:
        raise UserError(f"--increment is for a numeric exposure, and {exposure.name} is not one. Omit it.")
    names = [name.strip() for value in options.adjust for name in ([value] if "=" in value else value.split(","))]
    names = [name for name in names if name]
    variables = (resolve_variable(name, catalog, "--adjust") for name in names if not is_matched(name))
    adjustments = {variable.name: variable for variable in variables}
    for name, adjustment in adjustments.items():
        if set(adjustment.features) & set(exposure.features):
            raise UserError(f"--adjust {name}: it is or includes the exposure. Remove it.")
    notes = [f"The sets are matched on {name}, so both models allow for it." for name in names if is_matched(name)]
    return exposure, list(adjustments.values()), notes


def _drop_unknown_exposure(run: RunWriter, cohort: Members, variable: Variable) -> Members:
    """Drop the members whose exposure is unknown, and then the sets that lack a case or a control."""
    is_known = pl.lit(pl.Series(~np.isnan(variable.read_values(cohort)[:, 0])))
    rows = cohort.rows.select("set_id", "is_case", is_known=is_known)
    has_case = (pl.col("is_known") & pl.col("is_case")).any().over("set_id")
    mask = rows.select(pl.col("is_known") & has_case & (pl.col("is_known").sum().over("set_id") > 1)).to_series()
    if not mask.any():
        raise UserError(f"--exposure {variable.name}: no set has a value of it for both its case and a control.")
    if not mask.all():
        run.add_warnings(
            f"Members with no value of {variable.name} are left out, and so are sets that then lack a case or a "
            "control. That biases the odds ratio if having a value depends on both the exposure and the outcome."
        )
    return cohort.filter_rows(mask.to_numpy())


def _encode_exposure(members: Members, variable: Variable, increment: float | None) -> Exposure:
    values = variable.read_values(members)
    if not np.ptp(values, axis=0).any():
        cause = "every member has the same value of it" if values.any() else "no member has it before the index date"
        raise UserError(f"--exposure {variable.name}: {cause}, so it has no odds ratio. Choose another feature.")
    if variable.is_numeric:
        return Exposure(variable.features, values / (increment or 1), f"per {increment or 1:g}")
    if len(variable.features) == 1:
        return Exposure(variable.features, values, "against all others" if variable.levels else EVER_AGAINST_NEVER)
    counts = values.sum(axis=0)
    reference = counts.argmax()
    columns = [column for column in np.flatnonzero(counts) if column != reference]
    comparison = f"against {variable.features[reference].partition('=')[2]}"
    return Exposure([variable.features[column] for column in columns], values[:, columns], comparison)


def _encode_adjustments(
    run: RunWriter, members: Members, adjustments: Sequence[Variable], is_linear: bool
) -> np.ndarray:
    """Encode `adjustments` and the years observed, without which "never recorded" can mean "not yet enrolled"."""
    case_count = int(members.is_case.sum())
    blocks = [encode_adjustment(members.rows[OBSERVED_YEARS].to_numpy()[:, None], case_count, is_linear)]
    for variable in adjustments:
        values = variable.read_values(members)
        blocks.append(encode_adjustment(values, case_count, is_linear))
        if not np.ptp(blocks[-1], axis=0).any():
            run.add_warnings(f"Adjusting for {variable.name} has no effect, since all members have the same value.")
        elif np.isnan(values).any():
            run.add_warnings(
                f"Some members have no value of {variable.name}. They form a category of their own, in which its "
                "confounding remains."
            )
    return np.column_stack(blocks)


def _describe_exposure(members: Members, variable: Variable, exposure: Exposure, catalog: pl.DataFrame) -> pl.DataFrame:
    """Return the columns of `associations` that both models have in common."""
    titles = dict(catalog.select("feature", "title").rows())
    group_masks = {"cases": members.is_case, "controls": ~members.is_case}
    return pl.DataFrame({"exposure": exposure.features}).with_columns(
        title=pl.Series([titles[feature] for feature in exposure.features], dtype=pl.String),
        comparison=pl.lit(exposure.comparison),
        **{group: pl.lit(int(mask.sum())) for group, mask in group_masks.items()},
        **{
            f"exposed_{group}": None if variable.is_numeric else exposure.values[mask].sum(axis=0).astype(int)
            for group, mask in group_masks.items()
        },
    )


def _tabulate_fit(description: pl.DataFrame, fit: OddsRatios, adjusted_for: list[str]) -> pl.DataFrame:
    return description.with_columns(
        **asdict(fit), adjusted=bool(adjusted_for), adjusted_for=pl.lit(adjusted_for, pl.List(pl.String))
    )


def _list_overlap_warnings(exposure: Variable, adjustments: Sequence[Variable], catalog: pl.DataFrame) -> Iterator[str]:
    overlaps = set(catalog.filter(feature=exposure.features[0]).row(0, named=True)["overlapping_features"] or ())
    for adjustment in adjustments:
        if adjustment.name in overlaps:
            yield (
                f"{adjustment.name} shares codes with {exposure.name}, so adjusting for it removes part of the "
                "exposure's own effect."
            )


def _list_sparsity_warnings(
    sets: MatchedSets, exposure: Exposure, crude: OddsRatios, adjusted: OddsRatios
) -> Iterator[str]:
    differences = sets.subtract_case_values(exposure.values)
    discordant_counts = np.minimum(
        *((sets.sum_by_set((sign * differences > 0).astype(int)) > 0).sum(axis=0) for sign in (1, -1))
    )
    for column, feature in enumerate(exposure.features):
        if np.isnan(crude.odds_ratio[column]):
            yield f"There is no odds ratio for {feature}: too few cases or controls differ from their sets in it."
        elif np.isnan(adjusted.odds_ratio[column]):
            yield f"There is no adjusted odds ratio for {feature}: the adjustments determine it or the outcome."
        elif discordant_counts[column] < MIN_DISCORDANT_SETS:
            yield f"Few cases differ from their controls in {feature}, so its odds ratio and interval are unreliable."
    if adjusted.parameter_count > max(1, sets.is_case.sum() / MIN_CASES_PER_PARAMETER):
        yield (
            f"The adjusted model has more than one parameter for each {MIN_CASES_PER_PARAMETER} sets, which biases "
            "an odds ratio away from 1. Adjust for less, or pass --linear."
        )
