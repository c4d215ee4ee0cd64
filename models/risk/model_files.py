"""Saving and loading a risk model. Its files hold numbers and names, and no executable code."""

import json
from collections import Counter
from dataclasses import asdict, astuple
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from pydantic import TypeAdapter, ValidationError
from safetensors import SafetensorError

from models.errors import DataError
from models.risk.features import FeatureEvents, Predictors
from models.risk.risk_model import NetworkScorer, RiskModel, RiskModelMetadata, Scorer, TermScorer, TreeScorer

FORMAT_VERSION = 2
METADATA_FILE = "model.json"
TREES_FILE = "trees.json"
WEIGHTS_FILE = "weights.safetensors"
# The key in model.json of each field of RiskModelMetadata. The keys are stored data, and must not change.
JSON_KEYS = {
    "name": "name",
    "binary_features": "binary_features",
    "numeric_scales": "numeric_features",
    "is_paper_recipe": "paper",
    "history_settings": "history_settings",
    "code_lists": "code_lists",
    "outcome_title": "outcome",
    "is_simulated": "simulated",
    "calibration_slope": "slope",
    "calibration_intercept": "shift",
    "threshold": "threshold",
    "uses_terms": "terms",
}
# The fields of a TermScorer that are saved under their own names.
TERM_ARRAY_NAMES = ("product_columns", "product_coefficients", "layer_columns")


class _InvalidModelError(Exception):
    """A model's files are readable, but a value in them is invalid. The message names the value."""


def serialize_model(model: RiskModel) -> dict[str, bytes]:
    """Return the content of each of the model's files, by file name."""
    if isinstance(model.scorer, TreeScorer):
        files = {TREES_FILE: bytes(model.scorer.booster.save_raw("json"))}
    else:
        arrays = {"linear": model.scorer.coefficients}
        if isinstance(model.scorer, TermScorer):
            arrays |= {name: getattr(model.scorer, name) for name in TERM_ARRAY_NAMES}
        for layer, (weights, bias) in enumerate(model.scorer.layers):
            arrays |= {f"weights.{layer}": weights, f"bias.{layer}": bias}
        # `save_file` is not used, because it creates the file with mode 0600 regardless of the umask.
        files = {WEIGHTS_FILE: safetensors.numpy.save({key: np.ascontiguousarray(arrays[key]) for key in arrays})}
    document = {JSON_KEYS[name]: value for name, value in asdict(model.metadata).items()} | {"format": FORMAT_VERSION}
    return files | {METADATA_FILE: (json.dumps(document, indent=2) + "\n").encode()}


def save_model(model: RiskModel, directory: Path) -> None:
    for file_name, content in serialize_model(model).items():
        (directory / file_name).write_bytes(content)


def load_model(directory: Path) -> RiskModel:
    """Load and validate the model in `directory`, or raise `DataError` with what is wrong with it."""
    remedy = "Copy or export it again."
    try:
        document = json.loads((directory / METADATA_FILE).read_bytes())
        if document["format"] > FORMAT_VERSION:
            raise DataError(f"{directory} holds a model from a newer Epimart. Upgrade Epimart to use it.")
        metadata = _parse_metadata(_upgrade_format_1(document) if document["format"] == 1 else document)
        model = RiskModel(metadata, _load_scorer(directory, metadata.uses_terms))
        _validate_scores(model)
    except DataError:
        raise
    except _InvalidModelError as error:
        raise DataError(f"{directory} is not a valid Epimart risk model: {error}. {remedy}") from None
    except OSError, ValueError, LookupError, TypeError, RecursionError, SafetensorError:
        raise DataError(f"{directory} is not a complete Epimart risk model. {remedy}") from None
    return model


def _upgrade_format_1(document: dict[str, Any]) -> dict[str, Any]:
    """Convert a model.json of format 1, whose only features are the ICD-9 categories in `codes`."""
    codes = document["codes"]
    if not isinstance(codes, list) or not all(isinstance(code, str) for code in codes):
        raise _InvalidModelError(f'`codes` in {METADATA_FILE} must be a list of ICD-9 categories in quotes, as "011"')
    binary_features = [f"icd9:{code}" for code in codes]
    new_keys: dict[str, object] = {"numeric_features": {}, "code_lists": {}, "outcome": None, "terms": False}
    return document | {"binary_features": binary_features} | new_keys


def _parse_metadata(document: dict[str, Any]) -> RiskModelMetadata:
    if missing_keys := [key for key in JSON_KEYS.values() if key not in document]:
        raise _InvalidModelError(f"{METADATA_FILE} has no `{missing_keys[0]}`")
    fields_json = json.dumps({name: document[key] for name, key in JSON_KEYS.items()})
    try:
        metadata = TypeAdapter(RiskModelMetadata).validate_json(fields_json, strict=True)
    except ValidationError as error:
        first_error = error.errors()[0]
        key = JSON_KEYS[str(first_error["loc"][0])]
        requirement = first_error["msg"].removeprefix("Input ")
        value = json.dumps(first_error["input"])
        raise _InvalidModelError(f"`{key}` in {METADATA_FILE} has {value}, which {requirement}") from None
    if repeated_features := [feature for feature, count in Counter(metadata.features).items() if count > 1]:
        raise _InvalidModelError(f"{METADATA_FILE} lists the feature {repeated_features[0]} more than once")
    if not 0 <= metadata.threshold <= 1:
        raise _InvalidModelError(f"`threshold` in {METADATA_FILE} is {metadata.threshold}, and must be from 0 to 1")
    if not (0 < metadata.calibration_slope < np.inf and np.isfinite(metadata.calibration_intercept)):
        raise _InvalidModelError(f"`slope` in {METADATA_FILE} must be positive and finite, and `shift` finite")
    for feature, scale in metadata.numeric_scales.items():
        if not (np.isfinite(astuple(scale)).all() and scale.minimum <= scale.maximum and scale.standard_deviation > 0):
            raise _InvalidModelError(f"the range or the standard deviation of {feature} in {METADATA_FILE} is invalid")
    return metadata


def _load_scorer(directory: Path, uses_terms: bool) -> Scorer:
    if (directory / TREES_FILE).exists():
        from xgboost import Booster

        content = (directory / TREES_FILE).read_bytes()
        json.loads(content)  # rejects anything but JSON, for which XGBoost would try its binary formats
        return TreeScorer(Booster(model_file=bytearray(content)))
    arrays = safetensors.numpy.load_file(directory / WEIGHTS_FILE)
    if not all(np.isfinite(array).all() for array in arrays.values()):
        raise _InvalidModelError(f"{WEIGHTS_FILE} has weights that are NaN or infinite")
    term_arrays = {name: arrays.pop(name) for name in TERM_ARRAY_NAMES if uses_terms}
    layers = [(arrays[f"weights.{layer}"], arrays[f"bias.{layer}"]) for layer in range(len(arrays) // 2)]
    if uses_terms:
        return TermScorer(arrays["linear"], layers=layers, **term_arrays)
    return NetworkScorer(arrays["linear"], layers)


def _validate_scores(model: RiskModel) -> None:
    """Score one row, which raises `ValueError` if the shapes of the weights do not match the features."""
    events = FeatureEvents.from_years(np.ones((1, len(model.metadata.binary_features))))
    numeric_values = np.ones((1, len(model.metadata.numeric_scales)))
    if not np.isfinite(model.predict_log_odds(Predictors(events, numeric_values, *np.ones((3, 1))))).all():
        raise _InvalidModelError("its scores are NaN or infinite")
