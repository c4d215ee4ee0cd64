"""The options of `analytics estimate`. `Study.estimate` declares their defaults and describes them."""

import math
from dataclasses import dataclass

from analytics.options import Options
from warehouse.errors import UserError


@dataclass(frozen=True, kw_only=True)
class EstimationOptions(Options):
    exposure: str
    adjust: tuple[str, ...]
    increment: float | None
    linear: bool
    cohort: str

    def __post_init__(self) -> None:
        if not isinstance(self.exposure, str) or not self.exposure.strip():
            raise UserError("--exposure takes the name of one feature, such as icd9:496 or drug:N05.")
        if self.increment is not None and not 0 < self.increment < math.inf:
            raise UserError(f"--increment must be a positive number, and is {self.increment}.")
