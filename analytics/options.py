"""The base classes and the parsing of options, and the options of `build` and `erase`.

An option's type, default and help are declared by a method of `analytics.Study`. The command is generated from
that method, which passes the normalized values to its workflow as a frozen dataclass. `start_run` stores the
dataclass with the run, so its field names are stored data: they are the keys of `results.runs.settings`.
"""

from collections.abc import Iterable
from dataclasses import dataclass, fields
from datetime import date
from pathlib import Path
from typing import Literal, get_args, get_origin, overload

from warehouse.errors import UserError

RecipeName = Literal["default", "paper"]
DeviceName = Literal["auto", "cpu", "cuda"]
BuildTarget = Literal["duckdb", "spark"]
ErasableSource = Literal["claims", "images"]

MAX_SEED = 2**31 - 1


@dataclass(frozen=True, kw_only=True)
class Options:
    """Validates that each field annotated with `Literal` holds one of the listed values."""

    def __post_init__(self) -> None:
        for field in fields(self):
            value, choices = getattr(self, field.name), get_args(field.type)
            if get_origin(field.type) is Literal and value not in choices:
                raise UserError(f"There is no {field.name} {value}. Pass --{field.name} {' or '.join(choices)}.")


@dataclass(frozen=True, kw_only=True)
class SeededOptions(Options):
    seed: int | None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.seed is not None and not 0 <= self.seed <= MAX_SEED:
            raise UserError(f"--seed must be from 0 to {MAX_SEED}, and is {self.seed}.")


@dataclass(frozen=True, kw_only=True)
class BuildOptions(Options):
    target: BuildTarget
    source: str | Path | None
    date_format: str | None
    codes_are_whole: bool

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.target != "spark" and (self.source is not None or self.date_format or self.codes_are_whole):
            raise UserError(
                "--source and its options need --target spark. For DuckDB, run `analytics load claims PATH`."
            )


@dataclass(frozen=True, kw_only=True)
class ErasureOptions(Options):
    source: ErasableSource
    persons: Path | None
    yes: bool

    def __post_init__(self) -> None:
        if self.source not in get_args(ErasableSource):
            raise UserError(f"The sources that can be erased are claims and images, not {self.source}.")


def normalize_names(names: str | int | Iterable[str | int] | None) -> tuple[str, ...]:
    """Convert one name, several names or None into a tuple of distinct, stripped strings in the given order."""
    values = [names] if isinstance(names, str | int) else () if names is None else names
    return tuple(dict.fromkeys(str(value).strip() for value in values))


@overload
def parse_date(value: date | str, option: str) -> date: ...
@overload
def parse_date(value: None, option: str) -> None: ...
def parse_date(value: date | str | None, option: str) -> date | None:
    """Parse an ISO date, or a timestamp at midnight. `option` names the value in the error message."""
    try:
        return None if value is None else date.fromisoformat(str(value).removesuffix(" 00:00:00"))
    except ValueError:
        raise UserError(f"{option} cannot be {value}. Write the date as YYYY-MM-DD.") from None
