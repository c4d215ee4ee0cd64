"""The options of absolute risk and model sharing. `analytics.Study` declares their defaults and describes them."""

from dataclasses import dataclass
from datetime import date
from typing import Literal

from analytics.options import Options
from warehouse.errors import UserError

BaselineName = Literal["study", "forecast"]

MAX_HORIZON_YEARS = 100


@dataclass(frozen=True, kw_only=True)
class RiskPredictionOptions(Options):
    as_of: date
    years: float
    model: str | None
    baseline: BaselineName
    cause: str | None
    location: str | None
    round: str | None
    cohort: str
    fit_through: date | None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.as_of is None:
            raise UserError("--as-of is required. Write the date as YYYY-MM-DD.")
        if not 0 < self.years <= MAX_HORIZON_YEARS:
            raise UserError(f"--years must be above 0 and at most {MAX_HORIZON_YEARS}, and is {self.years:g}.")


@dataclass(frozen=True, kw_only=True)
class ModelExportOptions(Options):
    cohort: str
    small_counts: bool


@dataclass(frozen=True, kw_only=True)
class ModelImportOptions(Options):
    name: str | None
    cohort: str
