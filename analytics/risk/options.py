"""The options of the risk workflows. The methods of `analytics.Study` declare their defaults and describe them."""

from dataclasses import dataclass
from datetime import date
from typing import Literal, get_args

from analytics.options import DeviceName, Options, RecipeName, SeededOptions
from warehouse.errors import UserError

RiskModelName = Literal["risk-dnn", "risk-xgboost", "risk-logistic"]
WorldName = Literal["strong", "weak", "mixed", "interactions", "confounding", "none"]
MAX_INCIDENCE_RATIO = 100


@dataclass(frozen=True, kw_only=True)
class SelectionOptions(SeededOptions):
    recipe: RecipeName
    keep: tuple[str, ...]
    cohort: str
    fit_through: date | None


@dataclass(frozen=True, kw_only=True)
class RiskTrainingOptions(SeededOptions):
    model: RiskModelName
    recipe: RecipeName
    device: DeviceName
    epochs: int | None
    depths: bool
    folds: int | None
    keep: tuple[str, ...] | None
    cohort: str
    fit_through: date | None

    def __post_init__(self) -> None:
        if self.model not in get_args(RiskModelName):
            raise UserError(f"There is no model {self.model}. The models are {', '.join(get_args(RiskModelName))}.")
        super().__post_init__()
        if self.epochs is not None and (self.epochs < 1 or self.model != "risk-dnn"):
            raise UserError("--epochs is for risk-dnn, and must be 1 or more.")
        if self.folds is not None and self.folds < 2:
            raise UserError(f"--folds must be 2 or more, and is {self.folds}.")
        if self.depths and (self.model, self.recipe) != ("risk-dnn", "paper"):
            raise UserError("--depths repeats the paper's table, so it needs risk-dnn with --recipe paper.")


@dataclass(frozen=True, kw_only=True)
class SimulationOptions(Options):
    persons: int
    seed: int
    effects: bool
    outcome: str
    world: WorldName
    incidence_ratio: float

    def __post_init__(self) -> None:
        super().__post_init__()
        if not 0 < self.incidence_ratio <= MAX_INCIDENCE_RATIO:
            raise UserError(
                f"--incidence-ratio must be above 0 and at most {MAX_INCIDENCE_RATIO}, and is {self.incidence_ratio:g}."
            )
