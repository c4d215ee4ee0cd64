"""The report's content types. The page and the exports render the same blocks, so both suppress the same values."""

import math
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, Self

import polars as pl
from matplotlib.figure import Figure as Canvas

from analytics.run_history import RunRecord

SIMULATED = "Simulated data"
OUT_OF_DATE = "Out of date"
HIDDEN = "hidden"  # the text of a suppressed cell
MIN_SIGNIFICANT_DIGITS = 3

type StatusLabels = tuple[str, ...]  # a subset of SIMULATED and OUT_OF_DATE


@dataclass(frozen=True)
class Number:
    """An estimate, and its 95% interval if it has one."""

    value: float | None
    lower: float | None = None
    upper: float | None = None
    digits: int = 2

    @classmethod
    def from_row(cls, row: dict[str, Any], column: str = "value", digits: int = 2) -> Self:
        return cls(row[column], row["lower"], row["upper"], digits)

    @classmethod
    def with_significant_digits(cls, value: float, lower: float | None = None, upper: float | None = None) -> Self:
        """Create a number of any magnitude, with at least `MIN_SIGNIFICANT_DIGITS` significant digits."""
        magnitude = abs(value) or abs(upper or 0)
        if not magnitude or magnitude >= 1000:
            return cls(value, lower, upper, digits=0)
        return cls(value, lower, upper, max(1, MIN_SIGNIFICANT_DIGITS - 1 - math.floor(math.log10(magnitude))))

    @property
    def is_finite(self) -> bool:
        return self.value is not None and math.isfinite(self.value)

    @property
    def value_text(self) -> str:
        return self._format_value(self.value)

    @property
    def interval_text(self) -> str:
        if self.value is None or self.lower is None or self.upper is None:
            return ""
        return f"({self._format_value(self.lower)} to {self._format_value(self.upper)})"

    def __str__(self) -> str:
        return f"{self.value_text} {self.interval_text}".strip()

    def _format_value(self, value: float | None) -> str:
        return "" if value is None else f"{value:z,.{self.digits}f}".replace("-", "−")


type Cell = str | int | Number | None


@dataclass(frozen=True)
class Table:
    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    caption: str = ""
    _: KW_ONLY
    status_labels: StatusLabels = ()  # set by `ReportContext.create_subsection`
    group: str = ""  # set by `group_subsections`
    label_column_count: int = 1  # the leading columns that identify a row; they are aligned left
    heading_rows: Collection[int] = ()  # the indices of rows that head a group, and are printed in bold
    is_collapsed: bool = False
    is_wide: bool = False


@dataclass(frozen=True)
class Figure:
    title: str
    draw_content: Callable[[Canvas], object]
    caption: str = ""
    _: KW_ONLY
    status_labels: StatusLabels = ()  # set by `ReportContext.create_subsection`
    group: str = ""  # set by `group_subsections`
    is_wide: bool = False
    height_inches: float = 3.4
    data: pl.DataFrame | None = None  # what is plotted, after suppression; it is published as CSV


@dataclass(frozen=True)
class Note:
    """An explanation of why expected content is omitted."""

    text: str


type Block = Table | Figure | Note


@dataclass(frozen=True)
class CohortDesign:
    """The definition of a cohort when it was built, for the methods."""

    name: str
    settings: dict[str, Any]  # a run's `cohort_design`, or the study's settings if format 1 stored the run


@dataclass(frozen=True, kw_only=True)
class Subsection:
    """The blocks of one run, of a comparison of runs, or of the marts. See `ReportContext.create_subsection`."""

    heading: str
    blocks: Sequence[Block]
    runs: Sequence[RunRecord] = ()
    ancestors: Sequence[RunRecord] = ()  # the other runs whose results or models `runs` used
    warnings: Sequence[str] = ()  # of `runs` and `ancestors`, without small counts
    status_labels: StatusLabels = ()
    design: CohortDesign | None = None
    group: str = ""  # a prefix of `heading` that adjacent subsections share, and that the contents show once

    @property
    def short_heading(self) -> str:
        return self.heading.removeprefix(f"{self.group}. ")


@dataclass(frozen=True)
class KeyResult:
    """The main estimate of a section, which the page's header shows with the labels of `subsection`."""

    number: Number
    description: str
    subsection: Subsection


@dataclass(frozen=True)
class Section:
    name: str
    heading: str
    subsections: Sequence[Subsection]
    key_result: KeyResult | None = None

    @property
    def blocks(self) -> list[Block]:
        return [block for subsection in self.subsections for block in subsection.blocks]

    @property
    def status_labels(self) -> StatusLabels:
        return tuple(dict.fromkeys(label for subsection in self.subsections for label in subsection.status_labels))


def group_subsections(subsections: Iterable[Subsection], group: str) -> list[Subsection]:
    """Set the `group` of `subsections` and of their blocks, so that an exported block still names its subject."""
    return [
        replace(
            subsection,
            group=group,
            blocks=[block if isinstance(block, Note) else replace(block, group=group) for block in subsection.blocks],
        )
        for subsection in subsections
    ]


def format_full_title(block: Figure | Table) -> str:
    """Return the title of `block` for use away from the page's headings."""
    return block.title if block.group in block.title else f"{block.title}. {block.group}"


def choose_key_result(candidates: Sequence[KeyResult]) -> KeyResult | None:
    """Return the first current candidate, or else the first. Choosing the best test result would bias it upwards."""
    return min(candidates, key=lambda result: OUT_OF_DATE in result.subsection.status_labels, default=None)
