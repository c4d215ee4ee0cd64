"""The options of the trend analyses. `analytics.Study` declares their defaults and describes them."""

from dataclasses import dataclass

from analytics.burden.filters import SeriesFilters
from analytics.options import Options
from warehouse.errors import UserError


@dataclass(frozen=True, kw_only=True)
class JoinpointOptions(Options):
    filters: SeriesFilters
    max_joins: int | None

    def __post_init__(self) -> None:
        if self.max_joins is not None and self.max_joins < 0:
            raise UserError(f"--max-joins must be 0 or more, and is {self.max_joins}.")


@dataclass(frozen=True, kw_only=True)
class AgePeriodCohortOptions(Options):
    filters: SeriesFilters
