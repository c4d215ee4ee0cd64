"""The result of every command and `Study` method, and its text formatting."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from rich.cells import cell_len

if TYPE_CHECKING:
    import polars as pl


@dataclass(frozen=True, repr=False)
class Summary:
    """The outcome of a workflow. Printing it gives the text that the command prints.

    Attributes
    ----------
    headline : str
        What was done.
    table : polars.DataFrame or None
        The main results, such as test metrics.
    notes : sequence of str
        Warnings and next steps.
    run_id : str or None
        The key of the run in the view `runs`, if the workflow recorded one.
    """

    headline: str
    table: pl.DataFrame | None = None
    notes: Sequence[str] = ()
    run_id: str | None = None

    def __repr__(self) -> str:
        table = [] if self.table is None else [format_table(self.table.columns, self.table.rows(), digits=3)]
        return "\n".join([self.headline, *table, *self.notes])


def format_table(columns: Sequence[str], rows: Sequence[Sequence[Any]], digits: int = 6) -> str:
    """Align `rows` under `columns`, with floats rounded to `digits` significant digits. No cell is truncated."""
    cells = [[_format_cell(value, digits) for value in row] for row in (columns, *rows)]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    is_numeric = [any(type(row[index]) in (int, float) for row in rows) for index in range(len(columns))]
    cells.insert(1, ["-" * width for width in widths])
    return "\n".join("  ".join(map(_pad_cell, row, widths, is_numeric, strict=True)).rstrip() for row in cells)


def format_count(count: int, noun: str, plural: str | None = None) -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def _format_cell(value: Any, digits: int) -> str:
    """Control characters become spaces, so that data cannot send escape sequences to the terminal."""
    if isinstance(value, float):
        return f"{value:.0f}" if 10**digits <= abs(value) < 1e15 else f"{value:.{digits}g}"
    text = "" if value is None else str(value)
    return "".join(character if character.isprintable() else " " for character in text)


def _pad_cell(text: str, width: int, align_right: bool) -> str:
    padding = " " * (width - cell_len(text))
    return padding + text if align_right else text + padding
