"""Reading people and their features from the marts, and converting them to arrays."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from scipy import sparse

from analytics.risk.feature_names import get_feature_kind
from models.risk.features import FeatureEvents, Predictors
from models.risk.risk_model import RiskModelMetadata
from warehouse.errors import UserError
from warehouse.study_directory import StudyDirectory

COUNT_KINDS = ("care", "score")  # a member with no row for such a feature has the value 0, not a missing value
EVENT_COLUMNS = ("years_before", "event_count", "days_since_last")  # in the order of `FeatureEvents`


@dataclass(frozen=True)
class Members:
    """The members of matched sets or of landmark samples."""

    rows: pl.DataFrame  # one row per set and person, with sex, birth year, index date and years observed
    features: pl.DataFrame  # row (an index into `rows`), feature, value, and the `EVENT_COLUMNS`

    def build_events(self, features: Sequence[str]) -> FeatureEvents:
        """Tabulate the binary `features`. One that has no date, such as a covariate's level, has 1 in every array."""
        column = pl.col("feature").cast(pl.Enum(features), strict=False).to_physical()
        entries = self.features.select("row", column, pl.col(EVENT_COLUMNS).fill_null(1)).drop_nulls()
        coordinates = entries["row"].to_numpy().astype(np.int32), entries["feature"].to_numpy().astype(np.int32)
        shape = self.rows.height, len(features)
        return FeatureEvents(
            *(sparse.csr_array((entries[name].to_numpy(), coordinates), shape) for name in EVENT_COLUMNS)
        )

    def get_numeric_values(self, feature: str) -> np.ndarray:
        """Return each member's value of `feature`, with NaN for a missing value."""
        values = np.full(self.rows.height, 0.0 if get_feature_kind(feature) in COUNT_KINDS else np.nan)
        if (entries := self._numeric_entries_by_feature.get((feature,))) is not None:
            values[entries["row"].to_numpy()] = entries["value"].to_numpy()
        return np.where(np.isfinite(values), values, np.nan)

    def build_predictors(self, binary_features: Sequence[str] = (), numeric_features: Sequence[str] = ()) -> Predictors:
        events = self.build_events(binary_features)
        numeric_values = np.empty((self.rows.height, len(numeric_features)))
        for column, feature in enumerate(numeric_features):
            numeric_values[:, column] = self.get_numeric_values(feature)
        # Saved models were fitted to this difference of calendar years, and not to the cohort's column `age`.
        age = (self.rows["index_date"].dt.year() - self.rows["birth_year"]).to_numpy()
        is_male = (self.rows["sex"] == "M").to_numpy()
        return Predictors(events, numeric_values, self.rows["observed_years"].to_numpy(), age, is_male)

    def build_model_predictors(self, metadata: RiskModelMetadata) -> Predictors:
        return self.build_predictors(metadata.binary_features, list(metadata.numeric_scales))

    def filter_rows(self, mask: np.ndarray) -> Members:
        features = self.features.filter(mask[self.features["row"].to_numpy()])
        new_indices = np.cumsum(mask) - 1
        return Members(self.rows.filter(mask), features.with_columns(row=new_indices[features["row"].to_numpy()]))

    def get_split_mask(self, *splits: str) -> np.ndarray:
        return self.rows["split"].is_in(splits).to_numpy()

    @property
    def is_case(self) -> np.ndarray:
        return self.rows["is_case"].to_numpy()

    @property
    def set_ids(self) -> np.ndarray:
        return self.rows["set_id"].rle_id().to_numpy()

    @cached_property
    def person_ids(self) -> np.ndarray:
        """An integer for each member, which is the same in every set that the person is in."""
        return self.rows["person_id"].rank("dense").to_numpy().astype(np.int32)

    @cached_property
    def _numeric_entries_by_feature(self) -> dict[tuple[Any, ...], pl.DataFrame]:
        undated_entries = self.features.filter(pl.col("years_before").is_null())
        return undated_entries.partition_by("feature", include_key=False, as_dict=True)


def read_members(
    study: StudyDirectory, members_query: str, features_query: str, variables: Mapping[str, Any]
) -> Members:
    """Run two queries, which may use the DuckDB `variables`. Rows are sorted by set and person."""
    with study.connect() as connection:
        for name, value in variables.items():
            connection.execute(f"set variable {name} = ?", [value])
        row_index = "(row_number() over (order by set_id, person_id) - 1)::integer"
        connection.execute(f"create temp table members as select *, {row_index} as row from ({members_query})")
        rows = connection.sql("select * exclude (row) from members order by row").pl()
        features = connection.sql(
            f"select row, feature, value, {', '.join(EVENT_COLUMNS)} from ({features_query}) "
            "inner join members using (set_id, person_id)"
        ).pl()
        return Members(rows, features)


def read_cohort(study: StudyDirectory, cohort_name: str, features: Sequence[str] | None = None) -> Members:
    """Read the matched sets of a cohort with the given `features`, or by default with all of them."""
    feature_filter = "true" if features is None else "list_contains(getvariable('features')::varchar[], feature)"
    cohort = read_members(
        study,
        "from marts.cohort where cohort = getvariable('cohort_name')",
        f"from marts.features where cohort = getvariable('cohort_name') and {feature_filter}",
        {"cohort_name": cohort_name, "features": list(features or ())},
    )
    if cohort.rows.is_empty():
        description = study.query_dataframe(
            "select description from marts.cohort_attrition where cohort = ? order by persons, step limit 1",
            [cohort_name],
        ).item()
        raise UserError(
            f'The cohort has no cases: nobody is left at the step "{description}" of marts.cohort_attrition for the '
            f"cohort {cohort_name}. Check that the claims are all loaded, and the outcome and the dates in "
            "dbt_project.yml."
        )
    return cohort


def read_feature_catalog(study: StudyDirectory, cohort_name: str) -> pl.DataFrame:
    return study.query_dataframe("from marts.feature_catalog where cohort = ?", [cohort_name])
