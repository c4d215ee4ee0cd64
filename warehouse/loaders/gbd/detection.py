"""Matching a file's header to a layout, which gives the role of each column."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from warehouse.errors import UserError
from warehouse.files.discovery import SourceFile
from warehouse.files.kinds import normalize_header
from warehouse.loaders.gbd.cells import Header, read_candidate_headers
from warehouse.loaders.gbd.layouts import GENERIC, LAYOUTS, SEX_PATTERN, Layout, ValueColumn

# A normalized header that is an age group, a year or a period. R puts X before a header that starts with a digit.
AGE_OR_YEAR_HEADER_PATTERN = re.compile(
    r"((x|y|a|age[ds]?|year|under|less_than|y_lt|y_ge)_?)*\d+(_(to_)?\d+)?"
    r"(_?(years?|yrs?|y|plus|(and|or)_(over|older|above|more)|over))*"
)
TOTAL_OR_UNKNOWN_HEADER_PATTERN = re.compile(r"total|all(_ages)?|(age_)?(unknown|unk|not_stated)(_age)?")
SEX_AFFIX_PATTERN = re.compile(f"^({SEX_PATTERN}|m|f)_|_({SEX_PATTERN}|m|f)$")
ROW_NAME_HEADERS = ("", "row_names", "x", "unnamed_0")
MIN_WIDE_COLUMN_COUNT = 2


@dataclass(frozen=True)
class ValueSource:
    """A column of numbers, and the labels that its header gives them."""

    index: int
    column: ValueColumn
    labels: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class LayoutMatch:
    layout: Layout
    header: Header
    label_indices: Mapping[str, int]
    values: Sequence[ValueSource]
    subgroup_indices: Sequence[int] = ()
    subtotal_index: int | None = None

    @property
    def unused_indices(self) -> list[int]:
        used_indices = {*self.label_indices.values(), *self.subgroup_indices, self.subtotal_index}
        used_indices |= {source.index for source in self.values}
        return [index for index in range(len(self.header.names)) if index not in used_indices]


def detect_layout(file: SourceFile) -> LayoutMatch | None:
    """Return the match of the first line of `file` that is the header of a layout. Earlier layouts win ties."""
    for header in read_candidate_headers(file):
        for layout in LAYOUTS:
            if match := _match_layout(file, header, layout):
                return match
    return None


def find_text_labels(layout: Layout, texts: Iterable[str]) -> dict[str, str]:
    """Return the labels that `layout.text_labels` find in `texts`. An earlier text wins."""
    return {
        label: match[1].strip()
        for text in reversed(list(texts))
        for label, pattern in layout.text_labels.items()
        if (match := re.search(pattern, text))
    }


def _match_layout(file: SourceFile, header: Header, layout: Layout) -> LayoutMatch | None:
    names = [normalize_header(name) for name in header.names]
    if not all(_find_columns(pattern, names) for pattern in layout.signature.split()):
        return None
    if not set(layout.required_text_labels) <= find_text_labels(layout, header.title_lines).keys():
        return None
    label_indices = {}
    for label, patterns in layout.labels.items():
        if indices := next(filter(None, (_find_columns(pattern, names) for pattern in patterns.split())), None):
            if len(indices) > 1:
                raise UserError(f"{file.name} has two columns for {label}. Remove or rename one.")
            label_indices[label] = indices[0]
    values = [
        source
        for index, name in enumerate(names)
        if index not in label_indices.values() and (source := _match_value_column(layout, index, name))
    ]
    match = LayoutMatch(
        layout,
        header,
        label_indices,
        _drop_derivable_rates(_drop_lone_total_label(values)),
        _find_columns(layout.subgroups, names),
        next(iter(_find_columns(layout.subtotal_column, names)), None),
    )
    if layout is GENERIC:
        match = _match_wide_table(match, names) or match
        if not match.label_indices.keys() & {"age", "year"} and not any("year" in s.labels for s in match.values):
            return None
    return match if match.values else None


def _find_columns(pattern: str, names: Sequence[str]) -> list[int]:
    return [index for index, name in enumerate(names) if pattern and re.fullmatch(pattern, name)]


def _match_value_column(layout: Layout, index: int, name: str) -> ValueSource | None:
    """Match the header `name`. In the generic layout it may start or end with a sex, as in `deaths_male`."""
    candidates: list[tuple[str, dict[str, str]]] = [(name, {})]
    if layout is GENERIC and (affix := SEX_AFFIX_PATTERN.search(name)):
        sex = (affix[1] or affix[2]).replace("_", " ")
        candidates.insert(0, (name.replace(affix[0], "", 1), {"sex": sex}))
    for candidate, labels in candidates:
        for column in layout.values:
            if match := re.fullmatch(column.pattern, candidate):
                groups = {label: text.replace("_", " ").capitalize() for label, text in match.groupdict().items()}
                return ValueSource(index, column, labels | groups)
    return None


def _drop_lone_total_label(values: Sequence[ValueSource]) -> list[ValueSource]:
    """Read `total`, as in `total_deaths`, as both sexes only if another header names a sex."""
    if any(source.labels.get("sex", "total").lower() != "total" for source in values):
        return list(values)
    return [
        replace(source, labels={label: text for label, text in source.labels.items() if label != "sex"})
        for source in values
    ]


def _drop_derivable_rates(values: Sequence[ValueSource]) -> list[ValueSource]:
    """Drop crude rates that stand beside their counts and populations, because published rates are rounded."""
    is_population = {source.column.measure == "Population" for source in values if source.column.metric == "Number"}
    if is_population != {True, False}:
        return list(values)
    return [source for source in values if source.column.metric != "Rate" or source.column.age]


def _match_wide_table(match: LayoutMatch, names: Sequence[str]) -> LayoutMatch | None:
    """Return `match` with a value column for each header that is an age or a year, if it has such headers."""
    header_labels = {
        index: _restore_label(match.header.names[index])
        for index, name in enumerate(names)
        if AGE_OR_YEAR_HEADER_PATTERN.fullmatch(name)
    }
    label_indices = dict(match.label_indices)
    has_years_across = all(re.search(r"\d{4}", text) for text in header_labels.values())
    if len(header_labels) < MIN_WIDE_COLUMN_COUNT or {"age", "year"} <= label_indices.keys():
        return None
    if not label_indices.keys() & {"age", "year"} and names[0] in ROW_NAME_HEADERS:
        has_ages_across = any(re.search(r"[+<]|^0\b", text) for text in header_labels.values())
        label_indices["year" if has_ages_across else "age"] = 0
    if "year" in label_indices:
        across = "age"
        header_labels |= {
            index: match.header.names[index] for index in _find_columns(TOTAL_OR_UNKNOWN_HEADER_PATTERN.pattern, names)
        }
    elif "age" in label_indices or (has_years_across and label_indices):
        across = "year"
    else:
        return None
    values = [ValueSource(index, ValueColumn(""), {across: text}) for index, text in header_labels.items()]
    return replace(match, label_indices=label_indices, values=values)


def _restore_label(header: str) -> str:
    """Undo the changes that make a header an identifier: `X40.44` is 40-44, `X85.` is 85+, and `y2019` is 2019."""
    if re.fullmatch(r"X[\d.]+", header):
        return re.sub(r"\.$", "+", header[1:]).replace(".", "-")
    return re.sub(r"(?i)^(a|y|year)_?(?=\d)", "", header)
