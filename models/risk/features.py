"""The inputs of a risk model, and their encoding as a dense matrix.

A binary feature is a code, a code list or a level of a covariate. A numeric feature is a measurement, a count or a
score. Only `NumericScale` is fitted to data; every other scale is a constant.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np
from scipy import sparse

CLIP_QUANTILES = (0.005, 0.995)  # limits the leverage of data entry errors, such as a BMI of 999
# A model holds no value that fewer people support, so that it can be shared. The report hides smaller counts.
MIN_PERSON_COUNT = 11


@dataclass(frozen=True)
class NumericScale:
    """The range to which a numeric feature is clipped, and the mean and standard deviation after clipping."""

    minimum: float
    maximum: float
    mean: float
    standard_deviation: float

    def standardize_values(self, values: np.ndarray) -> np.ndarray:
        """Return the z-scores of `values`. A missing value (NaN) is imputed with the mean, and so becomes 0."""
        return np.nan_to_num((values.clip(self.minimum, self.maximum) - self.mean) / self.standard_deviation)


def fit_numeric_scale(training_values: np.ndarray, person_ids: np.ndarray | None = None) -> NumericScale:
    """Fit the scale to the values that are not NaN, of which there must be at least one.

    At least `MIN_PERSON_COUNT` people reach each end of the range, or else the range is the median alone.
    Without `person_ids`, each value is of another person.
    """
    known_mask = ~np.isnan(training_values)
    known_values = training_values[known_mask]
    known_ids = np.arange(len(known_values)) if person_ids is None else person_ids[known_mask]

    def find_supported_minimum(values: np.ndarray) -> float:
        order = values.argsort()
        first_positions = np.sort(np.unique(known_ids[order], return_index=True)[1])
        return values[order][first_positions[:MIN_PERSON_COUNT][-1]]

    lowest, highest = find_supported_minimum(known_values), -find_supported_minimum(-known_values)
    if lowest > highest:
        lowest = highest = float(np.median(known_values))
    minimum, maximum = np.quantile(known_values, CLIP_QUANTILES, method="nearest").clip(lowest, highest)
    if minimum == maximum:  # the quantiles would make a rare count constant
        minimum, maximum = lowest, highest
    clipped_values = known_values.clip(minimum, maximum)
    standard_deviation = clipped_values.std() if minimum < maximum else 1
    return NumericScale(float(minimum), float(maximum), float(clipped_values.mean()), float(standard_deviation))


@dataclass(frozen=True)
class FeatureEvents:
    """A summary of the events of each person (row) and binary feature (column). The arrays share one pattern."""

    years_before: sparse.csr_array  # since the first event, rounded up
    event_counts: sparse.csr_array
    days_since_last: sparse.csr_array

    @classmethod
    def from_years(cls, years_before: np.ndarray) -> FeatureEvents:
        """Create one event for each non-zero value of `years_before`."""
        years = sparse.csr_array(years_before, dtype=np.int32)
        return cls(years, years.sign(), years * 365)

    def __getitem__(self, rows: np.ndarray | slice) -> FeatureEvents:
        return FeatureEvents(self.years_before[rows], self.event_counts[rows], self.days_since_last[rows])

    def remove_features(self, feature_mask: np.ndarray) -> FeatureEvents:
        """Return a copy of the same shape, without the entries of the columns in `feature_mask`."""
        arrays = [array.copy() for array in (self.years_before, self.event_counts, self.days_since_last)]
        for array in arrays:
            array.data[feature_mask[array.indices]] = 0
            array.eliminate_zeros()
        return FeatureEvents(*arrays)


@dataclass(frozen=True)
class Predictors:
    """The inputs of a risk model, with one row per person."""

    events: FeatureEvents
    numeric_values: np.ndarray  # one column per numeric feature, with NaN for a missing value
    observed_years: np.ndarray
    age: np.ndarray
    is_male: np.ndarray

    @property
    def years_before(self) -> np.ndarray:
        """A dense array of the years since each binary feature's first event, with 0 where it is absent."""
        return self.events.years_before.astype(np.uint8).toarray()

    def __len__(self) -> int:
        return len(self.age)

    def __getitem__(self, rows: np.ndarray | slice) -> Self:
        return replace(self, **{field.name: getattr(self, field.name)[rows] for field in fields(self)})

    def reset_features(self, indices: Sequence[int], scales: Iterable[NumericScale]) -> Self:
        """Return a copy in which each feature in `indices` has its reference value: absent, or the training mean.

        The indices count the binary features first, and then the numeric ones.
        """
        means = np.array([scale.mean for scale in scales])
        binary_count = self.events.years_before.shape[1]
        reset_mask = np.isin(np.arange(binary_count + len(means)), indices)
        return replace(
            self,
            events=self.events.remove_features(reset_mask[:binary_count]),
            numeric_values=np.where(reset_mask[binary_count:], means, self.numeric_values),
        )


def encode_covariates(predictors: Predictors, is_paper_recipe: bool) -> np.ndarray:
    """Encode the years observed and, under the default recipe, the matching variables age and sex.

    Every model needs the years observed, because 0 in `years_before` can mean "not yet enrolled".
    """
    observed_years = predictors.observed_years
    if is_paper_recipe:
        return np.round(observed_years)[:, None]
    # The constants center and scale each column approximately. Saved models depend on them.
    return np.column_stack(
        [
            observed_years / 5 - 1,
            np.log(observed_years + 0.25) - 1.5,
            (predictors.age - 65) / 10,
            predictors.is_male - 0.5,
        ]
    )


def encode_features(predictors: Predictors, scales: Iterable[NumericScale], is_paper_recipe: bool) -> np.ndarray:
    """Encode the binary features, then the covariates, then the numeric features. Saved models depend on this order.

    The paper's recipe uses `years_before` unchanged. The default models of format 1 use an indicator per feature,
    then the log years. A numeric feature has its z-score, and an indicator of a missing value.
    """
    years_before = predictors.years_before
    if is_paper_recipe:
        columns = [years_before]
    else:
        is_exposed = years_before > 0
        columns = [is_exposed, is_exposed * (np.log(years_before.clip(1), dtype=np.float32) - 1)]
    columns.append(encode_covariates(predictors, is_paper_recipe))
    for scale, values in zip(scales, predictors.numeric_values.T, strict=True):
        columns += [scale.standardize_values(values), np.isnan(values)]
    return np.column_stack(columns).astype(np.float32)
