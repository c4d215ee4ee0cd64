"""A fitted risk model, and scoring with it."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import sparse

from models.risk.features import NumericScale, Predictors, encode_features
from models.risk.terms import (
    COVARIATE_TRANSFORMS,
    NO_FEATURE,
    TermLayout,
    count_basic_terms,
    describe_terms,
    encode_terms,
    multiply_terms,
)

if TYPE_CHECKING:
    from xgboost import Booster

SCORING_BATCH_SIZE = 10_000

type Layer = tuple[np.ndarray, np.ndarray]  # weights of shape (inputs, outputs), and the bias


def apply_layers(layers: list[Layer], x: np.ndarray) -> np.ndarray | float:
    """Return the single output of fully connected `layers` with ReLU between them, or 0 if there are none."""
    for weights, bias in layers[:-1]:
        x = np.maximum(x @ weights + bias, 0)
    return (x @ layers[-1][0] + layers[-1][1])[:, 0] if layers else 0


@dataclass(frozen=True)
class NetworkScorer:
    """Computes log odds from dense inputs, as a linear term plus ReLU layers. With no layers it is a regression."""

    coefficients: np.ndarray  # of the linear term; the last is the intercept
    layers: list[Layer] = field(default_factory=list)

    def __call__(self, x: np.ndarray) -> np.ndarray:
        return x @ self.coefficients[:-1] + self.coefficients[-1] + apply_layers(self.layers, x)


@dataclass(frozen=True)
class TermScorer:
    """Computes log odds from sparse terms: a linear part, products of two terms, and ReLU layers on some terms."""

    coefficients: np.ndarray  # of the basic terms or of all terms; the last is the intercept
    product_columns: np.ndarray = field(default_factory=lambda: np.empty((0, 2), int))
    product_coefficients: np.ndarray = field(default_factory=lambda: np.empty(0))
    layer_columns: np.ndarray = field(default_factory=lambda: np.empty(0, int))  # the inputs of `layers`
    layers: list[Layer] = field(default_factory=list)

    def __call__(self, terms: sparse.csr_array) -> np.ndarray:
        return terms @ self.coefficients[:-1] + self.coefficients[-1] + self.compute_nonlinear_part(terms)

    def compute_nonlinear_part(self, terms: sparse.csr_array) -> np.ndarray:
        log_odds = np.zeros(terms.shape[0])
        if len(self.product_columns):
            log_odds += multiply_terms(terms, self.product_columns) @ self.product_coefficients
        if self.layers:
            log_odds += apply_layers(self.layers, terms[:, self.layer_columns].toarray())
        return log_odds


@dataclass(frozen=True)
class TreeScorer:
    """Computes log odds with gradient-boosted trees."""

    booster: Booster

    def __call__(self, x: np.ndarray | sparse.csr_array) -> np.ndarray:
        from xgboost import DMatrix  # `inplace_predict` takes no sparse array

        if x.shape[1] != self.booster.num_features():
            raise ValueError(f"The trees read {self.booster.num_features()} columns, and x has {x.shape[1]}.")
        return self.booster.predict(DMatrix(x), output_margin=True)


type Scorer = NetworkScorer | TermScorer | TreeScorer


@dataclass(frozen=True)
class Term:
    """A coefficient, and the transform of a feature that it multiplies. A product has a second transform."""

    feature: str | None  # None for the intercept and the covariates
    transform: str  # a key of `TRANSFORMS`
    coefficient: float
    other_feature: str | None = None
    other_transform: str | None = None


@dataclass(frozen=True, kw_only=True)
class RiskModelMetadata:
    """The contents of model.json: everything about a model except its weights."""

    name: str
    binary_features: list[str]
    numeric_scales: dict[str, NumericScale]  # by feature name
    is_paper_recipe: bool
    history_settings: dict[str, Any]  # the settings under which the training features were computed
    code_lists: dict[str, Any] = field(default_factory=dict)  # the definition of each `list:` feature
    outcome_title: str | None = None  # format 1 did not record it
    is_simulated: bool = False
    calibration_slope: float = 1.0  # on the log odds scale
    calibration_intercept: float = 0.0
    threshold: float = 0.5
    uses_terms: bool = False  # whether the scorer reads `encode_terms`, and not `encode_features`

    @property
    def features(self) -> list[str]:
        return [*self.binary_features, *self.numeric_scales]

    def encode_predictors(self, predictors: Predictors) -> np.ndarray:
        """Return the dense inputs of a model that does not use terms."""
        return encode_features(predictors, self.numeric_scales.values(), self.is_paper_recipe)

    def describe_columns(self) -> TermLayout:
        """Return the meaning of each input of the scorer."""
        binary_indices = range(len(self.binary_features))
        if self.uses_terms:
            return describe_terms(len(binary_indices), len(self.numeric_scales))
        event_transforms = ["years"] if self.is_paper_recipe else ["present", "log_years"]
        covariate_transforms = ["whole_observed_years"] if self.is_paper_recipe else COVARIATE_TRANSFORMS
        numeric_indices = range(len(binary_indices), len(self.features))
        return TermLayout.from_blocks(
            [
                *((transform, binary_indices) for transform in event_transforms),
                *((transform, [NO_FEATURE]) for transform in covariate_transforms),
                *((transform, [index]) for index in numeric_indices for transform in ("z_score", "missing")),
            ]
        )


@dataclass(frozen=True)
class RiskModel:
    metadata: RiskModelMetadata
    scorer: Scorer

    def predict_log_odds(self, predictors: Predictors) -> np.ndarray:
        if self.metadata.is_paper_recipe:
            # The paper's network is slow, and its inputs are whole years, so each distinct row is scored once.
            unique_x, inverse = np.unique(self.metadata.encode_predictors(predictors), axis=0, return_inverse=True)
            batch_scores = [self.scorer(unique_x[batch]) for batch in _split_into_batches(len(unique_x))]
        else:
            inverse = np.arange(len(predictors))
            batches = _split_into_batches(len(predictors))
            batch_scores = [self.scorer(self._encode_batch(predictors[batch])) for batch in batches]
        raw_scores = np.concatenate([[], *batch_scores])[inverse]
        # Rounding keeps identical rows tied, whatever their position in a matrix product.
        return np.round(self.metadata.calibration_slope * raw_scores + self.metadata.calibration_intercept, 9)

    def predict_log_relative_risk(self, predictors: Predictors) -> np.ndarray:
        """Compare each person with one who has the same covariates, no binary feature and mean numeric features."""
        reference = predictors.reset_features(range(len(self.metadata.features)), self.metadata.numeric_scales.values())
        return self.predict_log_odds(predictors) - self.predict_log_odds(reference)

    def compute_feature_effects(self, predictors: Predictors) -> sparse.csr_array:
        """Return how far each person's (row's) log odds fall if one feature (column) has its reference value.

        A missing numeric value has no effect here.
        """
        batch_effects = [
            self._compute_batch_effects(predictors[batch]) for batch in _split_into_batches(max(len(predictors), 1))
        ]
        return sparse.vstack(batch_effects, format="csr")

    def list_terms(self) -> list[Term]:
        """Return the intercept, and each linear term and product whose coefficient is not 0. Trees have none."""
        if isinstance(self.scorer, TreeScorer):
            return []
        layout = self.metadata.describe_columns()
        features = [*self.metadata.features, None]  # `NO_FEATURE` is the index of the last

        def describe_column(column: int) -> tuple[str | None, str]:
            return features[layout.feature_indices[column]], str(layout.transforms[column])

        *coefficients, intercept = self.scorer.coefficients.tolist()
        terms = [Term(None, "intercept", intercept)]
        terms += [Term(*describe_column(column), value) for column, value in enumerate(coefficients) if value]
        if isinstance(self.scorer, TermScorer):
            products = zip(self.scorer.product_columns, self.scorer.product_coefficients.tolist(), strict=True)
            terms += [Term(*describe_column(left), value, *describe_column(right)) for (left, right), value in products]
        return terms

    def _encode_batch(self, predictors: Predictors) -> np.ndarray | sparse.csr_array:
        metadata = self.metadata
        if not metadata.uses_terms:
            return metadata.encode_predictors(predictors).astype(float)
        basic_count = count_basic_terms(len(metadata.binary_features), len(metadata.numeric_scales))
        is_regression = isinstance(self.scorer, TermScorer) and len(self.scorer.coefficients) == basic_count + 1
        return encode_terms(predictors, list(metadata.numeric_scales.values()), has_details=not is_regression)

    def _compute_batch_effects(self, predictors: Predictors) -> sparse.csr_array:
        """Read the effects of features that enter linearly from the coefficients, and rescore people for the rest."""
        feature_count = len(self.metadata.features)
        is_known = sparse.csr_array(~np.isnan(predictors.numeric_values))
        is_present = sparse.hstack([predictors.events.years_before > 0, is_known], format="csc")
        feature_indices = self.metadata.describe_columns().feature_indices
        effects = sparse.csc_array(is_present.shape)
        rescored_mask = np.ones(feature_count, bool)
        if isinstance(self.scorer, TermScorer):
            nonlinear_columns = np.r_[self.scorer.product_columns.ravel(), self.scorer.layer_columns]
            rescored_mask = np.isin(np.arange(feature_count), feature_indices[nonlinear_columns])
            coefficients = self.metadata.calibration_slope * self.scorer.coefficients[:-1]
            columns = np.flatnonzero(np.isin(feature_indices[: len(coefficients)], np.flatnonzero(~rescored_mask)))
            shape = len(coefficients), feature_count
            weights = sparse.csr_array((coefficients[columns], (columns, feature_indices[columns])), shape)
            effects = (self._encode_batch(predictors) @ weights) * is_present
        elif isinstance(self.scorer, TreeScorer):
            split_columns = [int(name.removeprefix("f")) for name in self.scorer.booster.get_score()]
            rescored_mask = np.isin(np.arange(feature_count), feature_indices[split_columns])
        log_odds = self.predict_log_odds(predictors) if rescored_mask.any() else np.empty(0)
        rescored_effects = is_present.astype(float)
        rescored_effects.data[:] = 0
        for index in np.flatnonzero(rescored_mask).tolist():
            entries = slice(*is_present.indptr[index : index + 2])
            if len(rows := is_present.indices[entries]):
                counterfactual = predictors[rows].reset_features([index], self.metadata.numeric_scales.values())
                rescored_effects.data[entries] = log_odds[rows] - self.predict_log_odds(counterfactual)
        return sparse.csr_array(effects + rescored_effects)


def _split_into_batches(row_count: int) -> list[slice]:
    return [slice(start, start + SCORING_BATCH_SIZE) for start in range(0, row_count, SCORING_BATCH_SIZE)]
