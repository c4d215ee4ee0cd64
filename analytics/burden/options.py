"""The options of the burden workflows. The methods of `analytics.Study` declare their defaults and describe them."""

from collections.abc import Sequence
from dataclasses import dataclass

from analytics.burden.filters import SeriesFilters
from analytics.options import DeviceName, RecipeName, SeededOptions, normalize_names
from warehouse.errors import UserError

MAX_HORIZON_YEARS = 50


@dataclass(frozen=True, kw_only=True)
class ForecastOptions(SeededOptions):
    filters: SeriesFilters
    min_age: int | None
    through: int | None
    exclude_year: tuple[int, ...]
    horizon: int
    compare: bool
    recipe: RecipeName
    device: DeviceName

    def __post_init__(self) -> None:
        super().__post_init__()
        if not 1 <= self.horizon <= MAX_HORIZON_YEARS:
            raise UserError(f"--horizon must be from 1 to {MAX_HORIZON_YEARS} years, and is {self.horizon}.")


def parse_years(years: int | Sequence[int] | None) -> tuple[int, ...]:
    """Convert the value of --exclude-year to a tuple of years."""
    names = normalize_names(years)
    if not all(name.isdecimal() for name in names):
        raise UserError(f"--exclude-year cannot be {', '.join(names)}. Repeat it for each year, such as 2020.")
    return tuple(map(int, names))
