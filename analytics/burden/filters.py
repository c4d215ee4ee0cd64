"""Selection of GBD series by name."""

import difflib
import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Self

from analytics.options import normalize_names
from warehouse.errors import UserError

if TYPE_CHECKING:  # every command imports this module, and DuckDB is slow to import
    from warehouse.study_directory import StudyDirectory

MAX_SUGGESTIONS = 8


@dataclass(frozen=True)
class SeriesFilters:
    """The accepted values of each column, compared case-insensitively. An empty tuple accepts all values."""

    round: tuple[str, ...] = ()
    measure: tuple[str, ...] = ()
    metric: tuple[str, ...] = ()
    cause: tuple[str, ...] = ()
    risk: tuple[str, ...] = ()
    location: tuple[str, ...] = ()
    age: tuple[str, ...] = ()

    @classmethod
    def from_names(cls, **names_by_column: str | int | Sequence[str | int] | None) -> Self:
        return cls(**{column: normalize_names(names or None) for column, names in names_by_column.items()})

    @property
    def names(self) -> dict[str, tuple[str, ...]]:
        """The columns that are filtered, with their accepted values."""
        return {column: names for column, names in asdict(self).items() if names}

    def __str__(self) -> str:
        return ", ".join(name for names in self.names.values() for name in names)

    def build_condition(self, study: StudyDirectory, table: str) -> tuple[str, dict[str, list[str]]]:
        """Return a SQL condition that selects the matching rows of `table`, and its parameters.

        Raise `UserError` for the first name that matches no row.
        """
        conditions = ["true"]
        parameters: dict[str, list[str]] = {}
        for column, names in self.names.items():
            alias_columns = "location, location_id" if column == "location" else column
            aliases_sql = f"list_transform([{alias_columns}], lambda name: lower(name))"
            loaded_rows = study.query_dataframe(
                f"select distinct {column}, {aliases_sql} from {table} "
                f"where {column} is not null and {' and '.join(conditions)} order by 1",
                parameters,
            ).rows()
            # The marts abbreviate the Results Tool's `DALYs (Disability-Adjusted Life Years)` to `DALYs`.
            normalized_names = [re.sub(r"^(dalys|ylds|ylls) \(.*", r"\1", name.lower()) for name in names]
            for name, normalized_name in zip(names, normalized_names, strict=True):
                if not any(normalized_name in aliases for _, aliases in loaded_rows):
                    loaded_names = [loaded_name for loaded_name, _ in loaded_rows]
                    raise UserError(_format_no_match_message(column, name, loaded_names, bool(parameters)))
            parameters[column] = normalized_names
            conditions.append(f"list_has_any({aliases_sql}, ${column})")
        return " and ".join(conditions), parameters


def _format_no_match_message(column: str, name: str, loaded_names: list[str], has_other_filters: bool) -> str:
    qualifier = " along with the other filters" if has_other_filters else ""
    cause = f"No loaded series has the {column} {name!r}{qualifier}."
    if not loaded_names:
        return f"{cause} Leave out --{column}."
    substring_matches = [loaded_name for loaded_name in loaded_names if name.lower() in loaded_name.lower()]
    close_matches = difflib.get_close_matches(name, loaded_names, MAX_SUGGESTIONS, cutoff=0)
    suggestions = list(dict.fromkeys(substring_matches + close_matches))[:MAX_SUGGESTIONS]
    return f"{cause} Pass --{column} with one such as {', '.join(map(repr, suggestions))}."
