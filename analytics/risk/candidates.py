"""The features that a selection chooses from. Which they are, and their scales, depend on the training split alone."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl
from scipy import sparse

from analytics.risk.feature_names import ICD9_CATEGORY_PATTERN, get_feature_kind, match_features
from analytics.risk.members import Members
from models.risk.features import fit_numeric_scale
from models.risk.selection import Candidates
from warehouse.errors import UserError

# Of two features with equal evidence, the earlier kind is preferred, and then the shorter code, which is more general.
KIND_PREFERENCE = ("list", "icd9", "icd10")
COVARIATE_NAME = pl.col("feature").str.extract(r"^(covariate:[^=]*)=")  # null unless the feature is a level
LEVEL_NAME = pl.col("feature").str.extract(r"^covariate:[^=]*=(.*)")


@dataclass(frozen=True)
class CandidateTable:
    """The candidates of a selection, with their values for every member of the cohort."""

    # One row per candidate: the columns of `marts.feature_catalog`, and kept, reference_feature and increment.
    catalog: pl.DataFrame
    # One row per member. A numeric feature has its difference from the training mean, in increments.
    values: sparse.csc_array

    def build_candidates(self, row_mask: np.ndarray) -> Candidates:
        column_by_feature = {feature: column for column, feature in enumerate(self.catalog["feature"])}
        overlaps = {
            column: {column_by_feature[other] for other in _list_overlaps(row) if other in column_by_feature}
            for column, row in enumerate(self.catalog.iter_rows(named=True))
        }
        keep_mask = self.catalog["kept"].to_numpy()
        return Candidates(self.values[row_mask], keep_mask, self.catalog["is_numeric"].to_numpy(), overlaps)


def list_distinct_features(
    training: Members, catalog: pl.DataFrame, keep: Sequence[str], is_paper_recipe: bool
) -> pl.DataFrame:
    """Return the rows of `catalog` that the `training` members have, without reference levels and duplicates.

    Binary features come first. The paper's recipe has ICD-9 categories, and what `keep` names.
    """
    training_counts = (
        training.features.filter(pl.col("value").is_finite())
        .with_columns(person=pl.lit(pl.Series(training.person_ids)).gather(pl.col("row")))
        .group_by("feature")
        .agg(member_count=pl.len(), person_count=pl.n_unique("person"), member_hash=pl.col("row").hash().bitwise_xor())
    )
    catalog = catalog.join(training_counts, on="feature")
    catalog = _drop_reference_levels(_mark_kept_features(catalog, keep))
    if is_paper_recipe:
        catalog = catalog.filter(pl.col("kept") | pl.col("feature").str.contains(f"^{ICD9_CATEGORY_PATTERN}$"))
    kind_rank = pl.col("feature").str.extract("^([^:]*)").cast(pl.Enum(KIND_PREFERENCE), strict=False)
    catalog = catalog.sort("is_numeric", kind_rank, pl.col("feature").str.len_chars(), "feature", nulls_last=True)
    return _drop_duplicates(catalog)


def build_candidate_table(
    cohort: Members, catalog: pl.DataFrame, keep: Sequence[str], is_paper_recipe: bool
) -> CandidateTable:
    """Tabulate the features of the training split for every member."""
    training_mask = cohort.get_split_mask("train")
    catalog = list_distinct_features(cohort.filter_rows(training_mask), catalog, keep, is_paper_recipe)
    binary_features = catalog.filter(~pl.col("is_numeric"))["feature"].to_list()
    blocks = [cohort.build_events(binary_features).years_before.tocsc()]
    increments: list[float | None] = [None] * len(binary_features)
    for feature in catalog.filter("is_numeric")["feature"]:
        values = cohort.get_numeric_values(feature)
        scale = fit_numeric_scale(values[training_mask])
        increment = float(f"{scale.standard_deviation:.1g}")  # a round number, so that an odds ratio is easy to quote
        increments.append(increment)
        blocks.append(
            sparse.csc_array(replace(scale, standard_deviation=increment).standardize_values(values)[:, None])
        )
    catalog = catalog.with_columns(increment=pl.Series(increments, dtype=pl.Float64))
    return CandidateTable(catalog.with_columns(title=_format_titles(catalog)), sparse.hstack(blocks, format="csc"))


def _mark_kept_features(catalog: pl.DataFrame, keep: Sequence[str]) -> pl.DataFrame:
    features = catalog["feature"].to_list()
    kept_features = []
    for name in keep:
        if not (matches := match_features(name, features)):
            raise UserError(
                f"--keep {name}: nobody in the training split has this feature, or the design rules it out. "
                "marts.feature_catalog lists the features."
            )
        kept_features += matches
    return catalog.with_columns(kept=pl.col("feature").is_in(kept_features), is_named=pl.col("feature").is_in(keep))


def _drop_reference_levels(catalog: pl.DataFrame) -> pl.DataFrame:
    """Drop the most frequent level of each covariate that has several, and name it in `reference_feature`.

    A level that `--keep` names individually is not taken as the reference.
    """
    references = (
        catalog.with_columns(covariate=COVARIATE_NAME)
        .filter(pl.col("covariate").is_not_null(), pl.len().over("covariate") > 1, ~pl.col("is_named"))
        .sort("member_count", "feature", descending=[True, False])
        .unique("covariate", keep="first")
        .select("covariate", reference_feature="feature", reference_level=LEVEL_NAME)
    )
    catalog = catalog.with_columns(covariate=COVARIATE_NAME).join(references, on="covariate", how="left")
    return catalog.filter(pl.col("feature").ne_missing(pl.col("reference_feature")))


def _drop_duplicates(catalog: pl.DataFrame) -> pl.DataFrame:
    """Drop each feature that has the same training members as an overlapping feature that is kept or comes earlier."""
    member_hashes: dict[str, int] = {}  # of the features that remain
    for row in catalog.sort("kept", descending=True, maintain_order=True).iter_rows(named=True):
        if row["kept"] or row["member_hash"] not in map(member_hashes.get, _list_overlaps(row)):
            member_hashes[row["feature"]] = row["member_hash"]
    return catalog.filter(pl.col("feature").is_in(list(member_hashes)))


def _list_overlaps(catalog_row: dict[str, Any]) -> list[str]:
    """Return the features that describe the same condition as that of `catalog_row`.

    An ICD-10 combination code, such as diabetes with retinopathy, maps to ICD-9 codes of distinct conditions. Two
    ICD-9 features therefore overlap only if one is a subdivision of the other.
    """
    feature = catalog_row["feature"]
    return [
        other
        for other in catalog_row["overlapping_features"] or ()
        if not get_feature_kind(feature) == get_feature_kind(other) == "icd9"
        or feature.startswith(other)
        or other.startswith(feature)
    ]


def _format_titles(catalog: pl.DataFrame) -> pl.Series:
    """Add to each title what its odds ratio compares, unless that is ever against never."""
    titles = []
    for feature, title, increment, reference_level in catalog.select(
        "feature", "title", "increment", "reference_level"
    ).iter_rows():
        if increment is not None:
            title = f"{title or feature}, per {increment:g}"
        elif reference_level is not None:
            title = f"{title or feature}, against {reference_level}"
        titles.append(title)
    return pl.Series(titles, dtype=pl.String)
