"""Reading IHME's tables of the Socio-demographic Index: by year, with years across, and with quintiles."""

import re
from dataclasses import replace
from pathlib import Path

import polars as pl

from warehouse.errors import UserError
from warehouse.files.conversion import create_csv_path, open_text, read_lines
from warehouse.files.discovery import SourceFile
from warehouse.files.headers import SourceTable
from warehouse.files.kinds import FileKind, normalize_header
from warehouse.loaders.gbd.cells import Header, read_candidate_headers, read_cells
from warehouse.loaders.gbd.reshaping import ReshapedTable
from warehouse.loaders.options import GbdLoadOptions
from warehouse.raw.gbd import ESTIMATES

MEASURE = "SDI"
NAME_PATTERN = re.compile(r"(^|_)(sdi|socio_?demographic_index)(_|$)")
COLUMNS = FileKind(
    "gbd",
    required={"location": r"location_name\w* location country"},
    optional={
        "location_id": "location_id",
        "year": "year year_id",
        "index": r"(\d{4}_)?sdi(_index)?(_value)?(_\d{4})? mean_value",
        "quintile": "sdi_quintile",
        "covariate": "covariate_name_short",
        "series_label": r"(sex|gender|age|cause|metric)(_\w+)?",
        "other_value": r"val|value|cases|deaths|rate|measure(_name)?",
    },
)
LOCATION_COLUMNS = ("location", "location_id")  # an id stands in for a missing name
QUINTILE_NUMBERS = {"low_sdi": "1", "low_middle_sdi": "2", "middle_sdi": "3", "high_middle_sdi": "4", "high_sdi": "5"}


def read_sdi_table(file: SourceFile, options: GbdLoadOptions, temporary_directory: Path) -> ReshapedTable | None:
    """Rewrite `file` in the columns of ESTIMATES, with the measure SDI. Return None if it is not a table of SDI."""
    file = _replace_undecodable_names(file, temporary_directory)
    header = next((header for header in read_candidate_headers(file) if _is_sdi_header(file, header)), None)
    if header is None:
        return None
    cells, footer_lines = read_cells(file, header)
    rows = _build_rows(file, header, cells, options)
    csv_path = create_csv_path(temporary_directory)
    rows.write_csv(csv_path)
    table = SourceTable(
        replace(file, path=csv_path, is_converted=True),
        ESTIMATES,
        tuple(rows.columns),
        ",",
        header_line_number=1,
        title_line_count=len(header.title_lines),
        footer_row_count=len(footer_lines),
    )
    years = sorted(set(rows["year"].drop_nulls()))
    period = f" in {' to '.join(dict.fromkeys([*years[:1], *years[-1:]]))}" if years else ""
    content = "SDI and its quintile" if "Quintile" in rows["metric"] else "SDI"
    location_count = rows.select("location", "location_id").n_unique()
    return ReshapedTable(table, f"Read {file.name} as the {content} of {location_count:,} locations{period}.")


def _replace_undecodable_names(file: SourceFile, temporary_directory: Path) -> SourceFile:
    """Return a UTF-8 copy of a table of SDI with location ids, which needs no names and so no --encoding."""
    if file.is_converted or file.suffix == ".parquet":
        return file
    with open_text(file, "latin-1") as stream:
        first_line = normalize_header(next(read_lines(file, stream), ""))
    if "location_id" not in first_line or not re.search(r"(^|_)sdi(_|$)|covariate_name", first_line):
        return file
    csv_path = create_csv_path(temporary_directory)
    with open_text(file, "latin-1") as stream, csv_path.open("w", encoding="utf-8") as target:
        target.writelines(line.encode("latin-1").decode(errors="replace") for line in read_lines(file, stream))
    return replace(file, path=csv_path)


def _find_columns(header: Header) -> dict[str, int]:
    return {column: indices[0] for column, indices in COLUMNS.find_column_indices(header.names).items()}


def _find_year_columns(header: Header) -> dict[int, str]:
    matches = (re.fullmatch(r"X?([12]\d{3})(\.0)?", name) for name in header.names)
    return {index: match[1] for index, match in enumerate(matches) if match}


def _is_sdi_header(file: SourceFile, header: Header) -> bool:
    columns = _find_columns(header)
    if not columns.keys() & LOCATION_COLUMNS or "other_value" in columns:
        return False
    if "index" in columns:
        texts = [header.names[columns["index"]], file.name]
        return "covariate" in columns or any(NAME_PATTERN.search(normalize_header(text)) for text in texts)
    has_years_across = bool(_find_year_columns(header)) and "series_label" not in columns
    texts = [Path(file.name).name, *header.title_lines]
    return has_years_across and any(NAME_PATTERN.search(normalize_header(text)) for text in texts)


def _build_rows(file: SourceFile, header: Header, cells: pl.DataFrame, options: GbdLoadOptions) -> pl.DataFrame:
    indices = _find_columns(header)
    columns = {column: pl.col(str(index)) for column, index in indices.items()}
    if "covariate" in columns and not cells.select(columns["covariate"].str.to_lowercase().eq("sdi").all()).item():
        raise UserError(f"{file.name} holds a covariate other than sdi. Keep only the rows of sdi.")
    if "index" not in columns:
        values = [("Index", pl.lit(year), pl.col(str(index))) for index, year in _find_year_columns(header).items()]
    elif "year" in columns:
        values = [("Index", columns["year"], columns["index"])]
    else:
        match = re.search(r"\d{4}", header.names[indices["index"]])
        if not match and not options.year:
            raise UserError(f"{file.name} has no column year. Add one, or pass --year if all of it is for one year.")
        # IHME's table of quintiles differs slightly from its yearly table, so their metrics differ too.
        values = [("Reference index", pl.lit(match[0] if match else str(options.year)), columns["index"])]
    if "quintile" in columns:
        labels = columns["quintile"].str.to_lowercase().str.replace_all(r"\W+", "_")
        values.append(("Quintile", values[-1][1], labels.replace(QUINTILE_NUMBERS)))
    rows = pl.concat(
        cells.select(
            measure=pl.lit(MEASURE),
            metric=pl.lit(metric),
            location=pl.coalesce(columns[column] for column in LOCATION_COLUMNS if column in columns),
            location_id=columns.get("location_id", pl.lit(None, pl.String)).str.strip_suffix(".0"),
            sex=pl.lit("Both"),
            age=pl.lit("All ages"),
            year=year,
            val=value.str.replace("[·,]", ".").replace("NaN", None),  # The Lancet's tables have a middle dot
        )
        for metric, year, value in values
    )
    # A region has no quintile, and nor has a country whose parts IHME estimates.
    rows = rows.filter((pl.col("metric") != "Quintile") | pl.col("val").is_not_null())
    numbers = rows.filter(pl.col("metric") != "Quintile")["val"].cast(pl.Float64, strict=False)
    for number in numbers.filter(~numbers.is_between(0, 1)).head(1):
        raise UserError(f"{file.name} has an SDI of {number:g}, but SDI is from 0 to 1. Divide a percentage by 100.")
    return rows
