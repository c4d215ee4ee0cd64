"""Table 1: the characteristics of a cohort's cases and controls, with standardised differences."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from analytics.report.blocks import HIDDEN, Cell, Number, Table
from analytics.report.cohort_counts import CohortCounts, DescribedCohort, merge_aligned_rows
from analytics.report.factors import format_feature
from analytics.report.suppression import SuppressionPolicy
from analytics.risk.subgroups import SEX_NAMES, format_age_bands

TITLE = "Cases beside controls"
MAX_FEATURE_ROWS = 15
MAX_MEAN_ROWS = 8
# The kinds of feature that are listed without being selected. The other diagnosis systems would repeat `condition`.
LISTED_CHARACTERISTICS = ("condition", "list", "covariate", "drug", "procedure")
COVARIATE_NAME = pl.col("feature").str.extract(r"^(covariate:[^=]*)=")
START_AGE = pl.when(characteristic="age").then(pl.col("level").str.extract(r"^(-?\d+)")).cast(int).alias("start_age")


@dataclass(frozen=True)
class CountedRow:
    name: str
    counts: np.ndarray  # cases and controls, in one row for the cohort and then one for each earlier cohort
    standardised_difference: float | None = None


def build_characteristics_table(
    cohort: DescribedCohort, listed_features: Sequence[str], policy: SuppressionPolicy
) -> Table:
    size = cohort.counts.size
    cohorts = [cohort.counts, *cohort.earlier_cohorts]
    totals = np.array([[each.size.case_count, each.size.control_count] for each in cohorts])
    matched_rows = [CountedRow("All", totals), *_count_by_sex(cohorts, policy), *_count_by_age(cohort, policy)]
    # The matching ratio is fixed, so the control count of a matched group discloses how many controls it lacks.
    show_control_counts = not (
        policy.has_small_part_or_complement(size.incomplete_set_count, size.case_count)
        or any(
            policy.has_small_difference(
                row.counts[0, 1], [size.controls_per_case * row.counts[0, 0], *row.counts[:, 1]]
            )
            for row in matched_rows
        )
    )

    def build_row(row: CountedRow, is_matched: bool, is_hidden: bool = False) -> list[Cell]:
        cells: list[Cell] = [row.name]
        is_any_hidden = False
        for counts, group_totals, show_count in zip(row.counts.T, totals.T, (True, show_control_counts), strict=True):
            if is_matched and not show_count:
                cells.append("matched")
            elif is_hidden or _is_disclosive(counts, group_totals, policy):
                cells += [HIDDEN] * (1 + show_count)
                is_any_hidden = True
            else:
                percentage = Number(100 * float(counts[0] / group_totals[0]), digits=int(show_count))
                cells += [int(counts[0]), percentage] if show_count else [percentage]
        return [*cells, HIDDEN if is_any_hidden else _format_difference(row.standardised_difference)]

    rows = [build_row(row, is_matched=True) for row in matched_rows]
    rows += _build_mean_rows(cohort.counts.means, listed_features, show_control_counts, policy)
    hidden_levels = set(_list_complementary_levels(cohorts, totals, policy))
    is_listed = pl.col("feature").is_in(listed_features)
    features = (
        cohort.counts.characteristics.filter(is_listed | pl.col("characteristic").is_in(LISTED_CHARACTERISTICS))
        .sort(is_listed, pl.col("characteristic") == "covariate", "controls", "level", descending=True)
        .head(MAX_FEATURE_ROWS)
        .sort(pl.col("characteristic") != "covariate", "feature")
    )
    for feature, title, difference in features.select("feature", "title", "standardised_difference").rows():
        row = CountedRow(format_feature(feature, title), _sum_counts(cohorts, pl.col("feature") == feature), difference)
        rows.append(build_row(row, is_matched=False, is_hidden=feature in hidden_levels))

    columns = ["Characteristic", "Cases", "% of cases", "Controls", "% of controls", "Standardised difference"]
    caption = (
        "Age is at the index date. The history rows are exposures, selected factors, covariates and the "
        "commonest other features. A standardised difference is that of cases from controls, in standard deviations."
    )
    if not show_control_counts:
        columns.remove("Controls")
        caption += " Controls are in whole percentages, since their numbers would tell a small count."
    if cohort.earlier_cohorts and policy.limit:
        caption += f" A count is also hidden if it differs from an earlier cohort's by {policy.limit} or fewer."
    return Table(TITLE, columns, rows, caption, is_wide=True)


def _is_disclosive(counts: np.ndarray, totals: np.ndarray, policy: SuppressionPolicy) -> bool:
    """Return whether the first of `counts` or its complement is small, or differs from another by a small count."""
    return any(policy.has_small_difference(values[0], [0, *values]) for values in (counts, totals - counts))


def _sum_counts(cohorts: Sequence[CohortCounts], condition: pl.Expr) -> np.ndarray:
    return np.array(
        [each.characteristics.filter(condition).select("cases", "controls").sum().row(0) for each in cohorts]
    )


def _count_by_sex(cohorts: Sequence[CohortCounts], policy: SuppressionPolicy) -> list[CountedRow]:
    is_sex = pl.col("characteristic") == "sex"
    levels = cohorts[0].characteristics.filter(is_sex).sort("level").select("level", "standardised_difference")
    rows = [
        CountedRow(SEX_NAMES.get(sex) or sex, _sum_counts(cohorts, is_sex & (pl.col("level") == sex)), difference)
        for sex, difference in levels.rows()
    ]
    is_disclosive = any(
        policy.has_small_count(row.counts[0]) or policy.has_small_difference(row.counts[0, 0], row.counts[:, 0])
        for row in rows
    )
    return [] if is_disclosive else rows


def _count_by_age(cohort: DescribedCohort, policy: SuppressionPolicy) -> list[CountedRow]:
    """Merge age bands until none is small, in this cohort or in one that overlaps it."""
    tables = [each.characteristics.select(START_AGE, "cases", "controls").drop_nulls() for each in cohort.group]
    groups = merge_aligned_rows(tables, "start_age", policy)
    cohorts = [cohort.counts, *cohort.earlier_cohorts]
    rows = [
        CountedRow(name, _sum_counts(cohorts, START_AGE.is_in(start_ages.to_list())))
        for name, start_ages in zip(format_age_bands([group[0] for group in groups[1:]]), groups, strict=False)
    ]
    rows = [row for row in rows if row.counts[0].any()]
    return rows if len(rows) > 1 else []


def _list_complementary_levels(
    cohorts: Sequence[CohortCounts], totals: np.ndarray, policy: SuppressionPolicy
) -> Iterator[str]:
    """Yield a level to hide for each covariate whose other levels and total would determine a hidden count."""
    levels = cohorts[0].characteristics.with_columns(covariate=COVARIATE_NAME).drop_nulls("covariate")
    for (features,) in levels.sort("controls", "feature").group_by("covariate").agg("feature").drop("covariate").rows():
        counts = {feature: _sum_counts(cohorts, pl.col("feature") == feature) for feature in features}
        counts["any level"] = np.sum([*counts.values()], axis=0)  # its complement has the members with no value
        safe_names = [
            name
            for name, level_counts in counts.items()
            if not any(_is_disclosive(*pair, policy) for pair in zip(level_counts.T, totals.T, strict=True))
        ]
        if len(safe_names) < len(counts):
            yield from safe_names[:1]


def _build_mean_rows(
    means: pl.DataFrame, listed_features: Sequence[str], show_control_counts: bool, policy: SuppressionPolicy
) -> Iterator[list[Cell]]:
    """Yield the means, with one decimal, so that the mean of a rare 0 or 1 does not give its count."""
    means = means.filter(pl.min_horizontal("cases", "controls") > max(policy.limit, 1))
    is_feature = pl.col("variable").str.contains(":")
    order = (is_feature, ~pl.col("variable").is_in(listed_features), -pl.col("controls"), "variable")
    for row in means.sort(order).head(MAX_MEAN_ROWS).to_dicts():
        case_cell, control_cell = (
            f"{Number(row[f'{group}_mean'], digits=1)} ({Number(row[f'{group}_sd'], digits=1)})"
            for group in ("case", "control")
        )
        control_cells = [control_cell, None] if show_control_counts else [control_cell]
        difference = _format_difference(row["standardised_difference"])
        yield [f"{row['title']}, mean (SD)", case_cell, None, *control_cells, difference]


def _format_difference(value: float | None) -> Cell:
    return None if value is None else Number(value)
