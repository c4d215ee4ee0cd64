"""Inputs of the default risk models that need no study."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from models.risk.features import FeatureEvents, Predictors, fit_numeric_scale
from models.risk.linear_model import NAMED_FAMILY, FeatureStructure, TrainingData
from models.risk.risk_model import RiskModelMetadata
from models.risk.terms import encode_terms


def generate_predictors(rng, person_count, code_count, prevalence):
    """Return independent codes, and one standard normal measurement."""
    has_code = rng.random((person_count, code_count)) < prevalence
    years = has_code * rng.integers(1, 11, has_code.shape)
    counts = has_code * rng.integers(1, 16, has_code.shape)
    days = has_code * rng.integers(1, 365, has_code.shape) * years
    return Predictors(
        FeatureEvents(*map(sparse.csr_array, (years, counts, days))),
        rng.standard_normal((person_count, 1)),
        rng.uniform(1, 10, person_count),
        rng.uniform(40, 90, person_count),
        rng.random(person_count) < 0.5,
    )


def predict_log_odds(model, predictors):
    """Score `predictors`, which have every feature, with a model that may have been pruned."""
    codes = [int(feature.removeprefix("icd9:")) for feature in model.metadata.binary_features]
    events = FeatureEvents(*(array[:, codes] for array in vars(predictors.events).values()))
    numeric_values = predictors.numeric_values[:, : len(model.metadata.numeric_scales)]
    return model.predict_log_odds(replace(predictors, events=events, numeric_values=numeric_values))


def build_training_data(predictors, y, blocks=None, person_ids=None):
    """Return the metadata and the training data of `predictors`, which have one numeric feature."""
    code_count = predictors.events.years_before.shape[1]
    scale = fit_numeric_scale(predictors.numeric_values[:, 0])
    metadata = RiskModelMetadata(
        name="m",
        binary_features=[f"icd9:{code:03}" for code in range(code_count)],
        numeric_scales={"measurement:bmi": scale},
        is_paper_recipe=False,
        history_settings={},
        uses_terms=True,
    )
    structure = FeatureStructure(
        np.array([*["icd9"] * code_count, NAMED_FAMILY]),
        np.zeros(code_count + 1, bool),
        sparse.csr_array((code_count, 0)) if blocks is None else blocks,
    )
    rows = np.arange(len(y))
    person_ids = rows if person_ids is None else person_ids
    terms = encode_terms(predictors, [scale])
    return metadata, TrainingData(terms, metadata.describe_columns(), structure, y, rows, person_ids, seed=0)
