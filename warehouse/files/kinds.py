"""File kinds: the headers that identify a file, and the raw table that stores its rows."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache


@lru_cache(maxsize=4096)
def normalize_header(header: str) -> str:
    """Convert `header` to snake case: `Person ID`, `person.id` and ` PERSON_ID ` all become `person_id`."""
    return re.sub(r"[\W_]+", "_", unicodedata.normalize("NFKC", header).casefold()).strip("_")


@dataclass(frozen=True)
class FileKind:
    """The columns of one kind of file.

    `required` and `optional` map each raw column to space-separated regular expressions for its normalized
    header, in order of preference.
    """

    table: str
    required: Mapping[str, str]
    optional: Mapping[str, str] = field(default_factory=dict)
    list_columns: tuple[str, ...] = ()  # collect the cells under every matching header into a list
    constant_columns: tuple[str, ...] = ()  # have one value per file, which the loader sets
    dates: tuple[str, ...] = ()  # columns from which the order of day and month is inferred at load time

    @property
    def columns(self) -> dict[str, str]:
        return {**self.required, **self.optional}

    def find_column_indices(self, header: Sequence[str]) -> dict[str, list[int]]:
        """Return the indices in `header` of each column of this kind that is present."""
        names = [normalize_header(cell) for cell in header]
        column_indices = {}
        for column, patterns in self.columns.items():
            indices_by_pattern = [
                [index for index, name in enumerate(names) if re.fullmatch(pattern, name)]
                for pattern in patterns.split()
            ]
            if not any(indices_by_pattern):
                continue
            if column in self.list_columns:
                column_indices[column] = sorted(set().union(*indices_by_pattern))
            else:
                column_indices[column] = next(filter(None, indices_by_pattern))
        return column_indices

    def build_ddl(self) -> str:
        definitions = [
            f'"{name}" {"varchar[]" if name in self.list_columns else "varchar"}'
            for name in (*self.columns, *self.constant_columns)
        ]
        return f"create table if not exists raw.{self.table} (file_id integer, {', '.join(definitions)})"
