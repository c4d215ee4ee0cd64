"""Notes that name the files, columns and rows that a load did not store."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from warehouse.files.headers import SourceTable

MAX_FILE_NAMES_IN_NOTE = 3
MAX_UNREAD_NAMES_IN_NOTE = 50
MAX_COLUMN_NAMES_IN_NOTE = 30


class Omissions(NamedTuple):
    table: SourceTable
    empty_row_count: int  # includes repeated headers
    footer_row_count: int


def describe_omissions(omissions: Iterable[Omissions]) -> list[str]:
    """Return a note for each group of files that have the same omissions."""
    names_by_description = defaultdict(list)
    for table, empty_row_count, footer_row_count in omissions:
        column_names = [" ".join(name.split()) for name in table.ignored_columns if name.strip()]
        counts = {
            "columns with no header": len(table.ignored_columns) - len(column_names),
            "lines above the header": table.title_line_count,
            "rows that repeat the header or are empty in the columns read": empty_row_count,
            "footer rows": footer_row_count,
        }
        parts = [f"{label} ({count:,})" for label, count in counts.items() if count]
        if column_names:
            noun = "column" if len(column_names) == 1 else "columns"
            remainder = " (see raw.files.ignored_columns)" if len(column_names) > MAX_COLUMN_NAMES_IN_NOTE else ""
            parts.insert(0, f"the {noun} {format_names(column_names, MAX_COLUMN_NAMES_IN_NOTE)}{remainder}")
        if parts:
            names_by_description["; ".join(parts)].append(table.file.name)
    return [f"Ignored in {format_names(names)}: {text}." for text, names in names_by_description.items()]


def format_names(names: Sequence[str], max_count: int = MAX_FILE_NAMES_IN_NOTE) -> str:
    """Join the first `max_count` of `names`, and count the others."""
    text = ", ".join(names[:max_count])
    return f"{text} and {len(names) - max_count:,} more" if len(names) > max_count else text
