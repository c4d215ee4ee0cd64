"""The one reader of all layouts. It rewrites a table with one number per row, in the columns of a GBD download.

Cells stay text. dbt's staging models parse them, as they do for a GBD download.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from warehouse.errors import UserError
from warehouse.files.conversion import create_csv_path
from warehouse.files.discovery import SourceFile
from warehouse.files.headers import SourceTable
from warehouse.files.kinds import normalize_header
from warehouse.loaders.gbd.cells import read_cells
from warehouse.loaders.gbd.coding import (
    decode_ages,
    expand_two_digit_years,
    format_age_coding_question,
    infer_age_coding,
)
from warehouse.loaders.gbd.detection import LayoutMatch, ValueSource, find_text_labels
from warehouse.loaders.gbd.layouts import GENERIC, RATE_BASE
from warehouse.loaders.omissions import MAX_COLUMN_NAMES_IN_NOTE, format_names
from warehouse.loaders.options import GbdLoadOptions
from warehouse.raw.gbd import ESTIMATES, STANDARD_ERROR_PATTERN

LABELS = ("measure", "metric", "cause", "location", "sex", "age", "year", "scenario")
UNNAMED = "Unnamed"
DEFAULT_LABELS = {"location": UNNAMED, "sex": "Both", "age": "All ages"}
MEASURE_PATTERNS = {
    "Population": "pop|populations?|person_?years|exposures?",
    "Incidence": "cases|incidence",
    "Deaths": "deaths?|mortality",
}
SEX_LABELS = ("male", "males", "men", "m", "female", "females", "women", "f")
# Each is the first choice of its column in ESTIMATES, so that no other column of the file can replace it.
OUTPUT_HEADERS = {label: f"{label}_name" for label in LABELS if label != "year"} | {"value": "val"}
MAX_LABELS_IN_NOTE = 3


@dataclass(frozen=True)
class ReshapedTable:
    table: SourceTable
    note: str  # states how the file was read


def reshape_table(
    file: SourceFile, match: LayoutMatch, options: GbdLoadOptions, temporary_directory: Path, is_only_file: bool
) -> ReshapedTable:
    """Write the numbers of `file` to a temporary file in the columns of ESTIMATES."""
    cells, footer_lines = read_cells(file, match.header)
    has_value = pl.any_horizontal(pl.col(str(source.index)).is_not_null() for source in match.values)
    data_rows = cells.filter(has_value.cum_sum(reverse=True) > 0)  # the rows after the last number are a footer
    constants = _collect_constant_labels(file, match, footer_lines, options, is_only_file)
    _validate_labels(file, match, data_rows, constants)
    extra_columns = _select_extra_columns(match)
    rows = pl.concat(
        _build_value_rows(data_rows, match, source, constants, extra_columns, options) for source in match.values
    )
    rows = _decode_ages_and_years(file, rows, match, options)
    separator = ";" if match.header.separator == ";" else ","  # a semicolon is evidence of decimal commas
    csv_path = create_csv_path(temporary_directory)
    output = rows.rename(OUTPUT_HEADERS)
    output.write_csv(csv_path, separator=separator)
    has_reliable_numbers = file.is_converted or match.layout is not GENERIC or file.suffix == ".parquet"
    table = SourceTable(
        replace(file, path=csv_path, is_converted=has_reliable_numbers or options.population_unit is not None),
        ESTIMATES,
        tuple(output.columns),
        separator,
        header_line_number=1,
        title_line_count=len(match.header.title_lines),
        footer_row_count=len(footer_lines) + cells.height - data_rows.height,
    )
    dropped_names = [match.header.names[index] for index in match.unused_indices if index not in extra_columns]
    return ReshapedTable(table, _describe_reading(file, match, rows, dropped_names))


def _collect_constant_labels(
    file: SourceFile, match: LayoutMatch, footer_lines: list[str], options: GbdLoadOptions, is_only_file: bool
) -> dict[str, str]:
    """Return the labels that hold for the whole file. An option overrides the file's name, title and notes."""
    layout = match.layout
    texts = [*match.header.title_lines, *match.header.names, *footer_lines, Path(file.name).name]
    labels = {**layout.defaults, **find_text_labels(layout, texts)}
    stem = normalize_header(Path(file.name).name)
    if layout is GENERIC:
        measures = [name for name, pattern in MEASURE_PATTERNS.items() if re.search(f"(^|_)({pattern})(_|$)", stem)]
        if len(measures) == 1:
            labels["measure"] = measures[0]
        if re.search("(^|_)rates?(_|$)", stem):
            labels["metric"] = "Rate"
    # --measure describes the counts when a file of populations is loaded with them.
    is_companion_population = labels.get("measure") == "Population" and not is_only_file
    labels |= options.labels
    if is_companion_population:
        labels |= {"measure": "Population", "metric": "Number"}
    return labels | {name: value for name, value in file.partitions.items() if name in LABELS and value}


def _validate_labels(file: SourceFile, match: LayoutMatch, cells: pl.DataFrame, constants: Mapping[str, str]) -> None:
    """Raise `UserError` if nothing gives the year, the sex where rows differ in it, or the kind of the numbers."""
    named_labels = {*match.label_indices, *constants, *match.values[0].labels}
    if "year" not in named_labels:
        raise UserError(f"{file.name} has no column year. Add one, or pass --year if all of it is for one year.")
    if "measure" not in named_labels and not all(source.column.metric for source in match.values):
        raise UserError(
            f"{file.name} does not state what its numbers are. "
            "Pass --measure with Incidence, Deaths, Population or another name, and --metric Rate if they are rates."
        )
    for index in match.unused_indices if "sex" not in named_labels else []:
        if cells[str(index)].str.to_lowercase().is_in(SEX_LABELS).any():
            raise UserError(f"{file.name} has no column sex. Rename its column {match.header.names[index]} to sex.")


def _select_extra_columns(match: LayoutMatch) -> dict[int, str]:
    """Return the headers, by index, of the unused columns to copy: those that may be read or distinguish series."""
    if not match.layout.has_user_chosen_columns:
        return {}
    names = [normalize_header(name) for name in match.header.names]
    reserved_names = {"", "year", *OUTPUT_HEADERS.values()}
    if len(match.values) > 1:
        reserved_names |= {"lower", "upper", "lower_bound", "upper_bound"}  # they belong to one of the value columns
    return {
        index: match.header.names[index]
        for index in match.unused_indices
        if names[index] not in reserved_names
        and names.count(names[index]) == 1
        and names[index].removesuffix("_code") not in set(names) - {names[index]}
    }


def _is_standard_error(header: str) -> bool:
    return bool(re.fullmatch(STANDARD_ERROR_PATTERN, normalize_header(header)))


def _build_value_rows(
    cells: pl.DataFrame,
    match: LayoutMatch,
    source: ValueSource,
    constants: Mapping[str, str],
    extra_columns: Mapping[int, str],
    options: GbdLoadOptions,
) -> pl.DataFrame:
    """Return a row for each cell of the column `source`."""
    layout = match.layout
    column = source.column
    value = pl.col(str(source.index))
    if len(match.values) > 1 and not column.age:  # a standard error beside several numbers is the adjusted rate's
        error_columns = (str(index) for index, name in extra_columns.items() if _is_standard_error(name))
        cells = cells.with_columns(pl.lit(None, pl.String).alias(name) for name in error_columns)
    is_subtotal = pl.col(str(match.subtotal_index)) == "Total" if match.subtotal_index is not None else pl.lit(False)
    rows = cells.with_columns(
        *(_build_label(label, cells, match, source, constants, options).alias(label) for label in LABELS)
    ).select(
        *LABELS,
        value=value.str.replace_all(",", "") if layout.has_thousands_commas else value,
        epimart_layout=pl.lit(layout.name),
        epimart_subtotal=pl.when(is_subtotal).then(pl.lit("true")),
        **{name: pl.col(str(index)) for index, name in extra_columns.items()},
    )
    if column.age:
        is_total = pl.col("age").str.contains(r"(?i)^\W*(all|total)")
        rows = rows.filter(is_total).with_columns(age=pl.lit(column.age))
    if column.metric == "Rate" and any(other.column.metric == "Number" for other in match.values):
        rows = rows.drop_nulls("value")  # the count's row records that the cell is missing
    is_population = pl.col("measure") == "Population"
    is_rate = pl.col("metric").str.to_lowercase() == "rate"
    rate_multiplier = RATE_BASE / options.rate_per if options.rate_per else None
    multiplier = pl.when(is_population).then(options.population_unit).when(is_rate).then(rate_multiplier)
    rows = rows.with_columns(
        cause=pl.when(is_population).then(None).otherwise("cause"),
        epimart_multiplier=pl.coalesce(pl.lit(column.multiplier, pl.Float64), multiplier).cast(pl.Float64),
    )
    if column.measure == "Population" and len({other.column.measure for other in match.values}) > 1:
        # A table repeats its population beside each cause.
        rows = rows.unique([*LABELS, "value"], keep="first", maintain_order=True)
    return rows


def _build_label(
    label: str,
    cells: pl.DataFrame,
    match: LayoutMatch,
    source: ValueSource,
    constants: Mapping[str, str],
    options: GbdLoadOptions,
) -> pl.Expr:
    """Return the expression for `label`, from the first of: the value's header, a column, a constant, a default."""
    layout = match.layout
    header_labels = {"measure": source.column.measure, "metric": source.column.metric, **source.labels}
    text = header_labels.get(label)
    if label == "measure" and text == "Incidence" and layout is GENERIC and _count_measures(match) == 1:
        text = options.measure or text  # a column `cases` may hold prevalent cases
    if label == "cause" and text and sum("cause" in other.labels for other in match.values) == 1:
        text = None if label in match.label_indices else options.cause or text  # as in `confirmed_cases`
    if label == "measure" and not text and source.column.metric and _count_measures(match) == 1:
        text = next(other.column.measure for other in match.values if other.column.measure not in (None, "Population"))
    if text:
        expression = pl.lit(text)
    elif label in match.label_indices:
        expression = _read_label_column(label, cells, match, options)
    elif label == "metric" and label not in constants:
        measure = _build_label("measure", cells, match, source, constants, options)
        is_rate = measure.str.contains(r"(?i)\brate\b|per 100") | pl.lit(options.rate_per is not None)
        expression = pl.when(is_rate & (measure != "Population")).then(pl.lit("Rate")).otherwise(pl.lit("Number"))
    else:
        expression = pl.lit(constants.get(label, (DEFAULT_LABELS | {"measure": UNNAMED}).get(label)), pl.String)
    if codes := layout.codes.get(label):
        expression = expression.str.to_lowercase().replace_strict(codes, default=expression)
    if label == "measure":
        for measure_name, pattern in MEASURE_PATTERNS.items():
            expression = expression.str.replace(f"(?i)^({pattern})$", measure_name)
    subgroups = [pl.col(str(index)) for index in match.subgroup_indices]
    subgroups += [pl.lit(constants["subgroup"])] if "subgroup" in constants and not subgroups else []
    if label == "location" and subgroups:
        expression = pl.format("{} ({})", expression, pl.concat_str(subgroups, separator=", ", ignore_nulls=True))
    return expression


def _count_measures(match: LayoutMatch) -> int:
    """Count the measures, other than the population, that the headers of value columns name."""
    return len({source.column.measure for source in match.values} - {None, "Population"})


def _read_label_column(label: str, cells: pl.DataFrame, match: LayoutMatch, options: GbdLoadOptions) -> pl.Expr:
    """Return the column of `label`. A numeric code gets a prefix, or the option's name if it is the only code."""
    column_name = str(match.label_indices[label])
    prefix = match.layout.code_prefixes.get(label)
    if not prefix or not cells[column_name].str.contains(r"^\d+$").all():
        return pl.col(column_name)
    if label in options.labels and cells[column_name].n_unique() == 1:
        return pl.lit(options.labels[label])
    return pl.lit(f"{prefix} ") + pl.col(column_name)


def _decode_ages_and_years(
    file: SourceFile, rows: pl.DataFrame, match: LayoutMatch, options: GbdLoadOptions
) -> pl.DataFrame:
    ages = rows["age"].drop_nulls().unique().to_list()
    stated_coding = options.ages or match.layout.age_coding
    age_coding = stated_coding or infer_age_coding(ages)
    if age_coding == "codes" and not stated_coding:
        if match.layout is GENERIC:
            raise UserError(format_age_coding_question(file.name))
        age_coding = "years"
    years = rows["year"].drop_nulls().unique().to_list()
    replacements = {
        "age": decode_ages(file.name, ages, age_coding),
        "year": expand_two_digit_years(file.name, years, options.century),
    }
    return rows.with_columns(pl.col(label).replace(mapping) for label, mapping in replacements.items() if mapping)


def _describe_reading(file: SourceFile, match: LayoutMatch, rows: pl.DataFrame, dropped_names: list[str]) -> str:
    def format_labels(label: str) -> str:
        labels = rows[label].drop_nulls().unique(maintain_order=True).to_list()
        return f"{label} {format_names(labels, MAX_LABELS_IN_NOTE)}" if labels else ""

    parts = filter(None, map(format_labels, ("measure", "metric", "cause", "location", "sex", "age", "year")))
    layout_name = "" if match.layout is GENERIC else f" ({match.layout.name})"
    note = f"Read {file.name}{layout_name} as: {'; '.join(parts)}."
    if dropped_names:
        names = [name or "one with no header" for name in dropped_names]
        note += f" Columns not used: {format_names(names, MAX_COLUMN_NAMES_IN_NOTE)}."
    if UNNAMED in rows["location"]:
        note += " To keep it apart from other registries, load it with --location NAME --replace."
    return note
