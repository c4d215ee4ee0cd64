"""Saving and loading the hazard models that turn a risk model's relative risks into probabilities."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
from pydantic import ConfigDict, Field, TypeAdapter, ValidationError

from models.errors import DataError
from models.risk.absolute_risk import PRIOR_SCALES, HazardBasis, HazardModel, HazardModels

HAZARDS_FILE = "hazards.json"


@dataclass(frozen=True)
class _StoredHazardModel:
    """One entry of hazards.json. The names of its fields, and those of `HazardBasis`, are stored data."""

    max_years: Annotated[float, Field(gt=0)]
    basis: HazardBasis
    outcome: dict[str, float]  # the coefficient of each term
    death: dict[str, float]


_DOCUMENT = TypeAdapter(dict[Literal["full", "age_sex"], _StoredHazardModel], config=ConfigDict(allow_inf_nan=False))


def serialize_hazards(hazards: HazardModels) -> dict[str, bytes]:
    """Return the content of the file, by its name."""

    def convert_model(model: HazardModel) -> _StoredHazardModel:
        outcome, death = (dict(zip(PRIOR_SCALES, column, strict=True)) for column in model.coefficients.T.tolist())
        return _StoredHazardModel(model.max_years, model.basis, outcome, death)

    content = _DOCUMENT.dump_json(
        {"full": convert_model(hazards.full), "age_sex": convert_model(hazards.age_sex)}, indent=2
    )
    return {HAZARDS_FILE: content + b"\n"}


def load_hazards(directory: Path) -> HazardModels | None:
    """Return None if `directory` has no hazards, and raise `DataError` if they are invalid."""
    path = directory / HAZARDS_FILE
    if not path.exists():
        return None

    def convert_model(stored: _StoredHazardModel) -> HazardModel:
        coefficients = np.array([[stored.outcome[term], stored.death[term]] for term in PRIOR_SCALES])
        return HazardModel(stored.basis, coefficients, stored.max_years)

    try:
        document = _DOCUMENT.validate_json(path.read_bytes(), strict=True)
        return HazardModels(convert_model(document["full"]), convert_model(document["age_sex"]))
    except ValidationError as error:
        first_error = error.errors()[0]
        cause = ": ".join(filter(None, [".".join(map(str, first_error["loc"])), first_error["msg"]]))
    except KeyError as error:
        cause = f"it has no {error}"
    raise DataError(f"{path} is not valid ({cause}). Copy or export the model again.")
