"""Converting workbooks, SAS and Stata files, and text in other encodings to temporary UTF-8 CSV files."""

import gzip
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import mkdtemp
from typing import Any, TextIO

import numpy as np
import polars as pl

from warehouse.errors import UserError
from warehouse.files import limits
from warehouse.files.discovery import SAS_STATA_SUFFIXES, WORKBOOK_SUFFIXES, SourceFile, validate_compression_ratio
from warehouse.files.parquet import MAX_EXACT_FLOAT32, ROUNDED_FLOAT_FORMAT
from warehouse.files.workbook_limits import validate_workbook_size

PYREADSTAT_READERS = {".sas7bdat": "read_sas7bdat", ".xpt": "read_xport", ".dta": "read_dta"}
CELLS_PER_CHUNK = 20_000_000  # bounds the memory that converting a SAS or Stata file needs
MIN_ROWS_PER_CHUNK = 1000


def create_csv_path(temporary_directory: Path) -> Path:
    """Return an unused CSV path, in a new subdirectory of `temporary_directory`."""
    return Path(mkdtemp(dir=temporary_directory)) / "table.csv"


@contextmanager
def open_text(file: SourceFile, encoding: str = "utf-8") -> Iterator[TextIO]:
    """Open a plain or gzipped text file. Decoding and decompression errors in the block become `UserError`."""
    open_file = gzip.open if file.is_gzipped else open
    try:
        with open_file(file.path, "rt", encoding=encoding) as stream:
            yield stream
    except UnicodeError:
        raise UserError(
            f"{file.name} is not {encoding.upper()} text. Specify its encoding with --encoding, "
            "such as cp1252, utf-16, big5 or gb18030."
        ) from None
    except (gzip.BadGzipFile, zlib.error, EOFError) as error:
        raise UserError(f"{file.name} cannot be decompressed ({error}). Copy or download it again.") from None


def read_lines(file: SourceFile, stream: TextIO) -> Iterator[str]:
    """Yield the lines of `stream` without byte-order marks, enforcing the line length and compression limits."""
    compressed_bytes = file.path.stat().st_size
    character_count = 0
    for line_number, line in enumerate(iter(lambda: stream.readline(limits.MAX_LINE_LENGTH + 1), ""), 1):
        if len(line) > limits.MAX_LINE_LENGTH:
            raise UserError(
                f"{file.name} line {line_number} exceeds the limit of {limits.MAX_LINE_LENGTH:,} characters."
            )
        character_count += len(line)
        if character_count > limits.MAX_UNCHECKED_BYTES:
            validate_compression_ratio(file.name, character_count, compressed_bytes)
        yield line.removeprefix("\ufeff")


def convert_to_utf8_text(file: SourceFile, temporary_directory: Path, encoding: str | None) -> list[SourceFile]:
    """Return `file` as UTF-8 text, one file per sheet. Parquet, and text with no `encoding`, are not converted."""
    if file.is_gzipped:
        _validate_gzip_ratio(file)
    if file.suffix in WORKBOOK_SUFFIXES:
        return list(_convert_workbook(file, temporary_directory))
    if file.suffix in SAS_STATA_SUFFIXES:
        return [_convert_sas_or_stata(file, create_csv_path(temporary_directory), encoding)]
    if encoding and file.suffix != ".parquet":
        csv_path = create_csv_path(temporary_directory)
        with open_text(file, encoding) as stream, csv_path.open("w", encoding="utf-8") as target:
            target.writelines(read_lines(file, stream))
        return [replace(file, path=csv_path)]
    return [file]


def _validate_gzip_ratio(file: SourceFile) -> None:
    """Check the compression ratio of the first MAX_UNCHECKED_BYTES, because gzip records no reliable total size."""
    with open_text(file) as stream:
        gzip_file: gzip.GzipFile = stream.buffer  # type: ignore[assignment]
        uncompressed_bytes = gzip_file.seek(limits.MAX_UNCHECKED_BYTES + 1)
        compressed_bytes = gzip_file.fileobj.tell()  # type: ignore[union-attr]
        validate_compression_ratio(file.name, uncompressed_bytes, compressed_bytes)


def _convert_workbook(file: SourceFile, temporary_directory: Path) -> Iterator[SourceFile]:
    import fastexcel

    validate_workbook_size(file)
    try:
        workbook = fastexcel.read_excel(file.path)
        sheets = {name: workbook.load_sheet(name, header_row=None, dtypes="string") for name in workbook.sheet_names}
        for name, sheet in sheets.items():
            if not sheet.height:
                continue
            csv_path = create_csv_path(temporary_directory)
            sheet.to_polars().write_csv(csv_path, include_header=False)
            if len(sheets) == 1:
                yield replace(file, path=csv_path, is_converted=True)
            else:
                yield replace(
                    file,
                    name=f"{file.name} [{name}]",
                    origin=f"{file.origin} [{name}]",
                    path=csv_path,
                    is_explicit=False,
                    is_converted=True,
                )
    except fastexcel.FastExcelError as error:
        raise UserError(f"{file.name} is not a readable workbook ({str(error).splitlines()[0]}).") from None


def _convert_sas_or_stata(file: SourceFile, csv_path: Path, encoding: str | None) -> SourceFile:
    import pyreadstat

    read_file = getattr(pyreadstat, PYREADSTAT_READERS[file.suffix])
    read_arguments: dict[str, Any] = {"encoding": encoding, "output_format": "polars"}
    row_count = 0
    try:
        with csv_path.open("wb") as target:
            empty_frame, metadata = read_file(file.path, metadataonly=True, **read_arguments)
            empty_frame.write_csv(target)
            chunk_size = max(MIN_ROWS_PER_CHUNK, CELLS_PER_CHUNK // max(1, empty_frame.width))
            for frame, _ in pyreadstat.read_file_in_chunks(
                read_file, file.path, chunksize=chunk_size, **read_arguments
            ):
                frame = _format_rounded_floats(frame, metadata.readstat_variable_types)
                _format_values(frame, metadata.variable_value_labels).write_csv(target, include_header=False)
                row_count += frame.height
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError) as error:
        raise UserError(f"{file.name} cannot be read ({error}). For a text encoding error, pass --encoding.") from None
    if row_count < (metadata.number_rows or 0):
        raise UserError(
            f"{file.name} declares {metadata.number_rows:,} rows, but holds {row_count:,}. Copy or export it again."
        )
    return replace(file, path=csv_path, is_converted=True)


def _format_rounded_floats(frame: pl.DataFrame, types_by_column: dict[str, str]) -> pl.DataFrame:
    """Write in scientific notation the columns of Stata's default type, float, whose values it has rounded."""
    return frame.with_columns(
        pl.when(column.is_not_null()).then(pl.Series(column.name, np.char.mod(ROUNDED_FLOAT_FORMAT, column.to_numpy())))
        for column in frame.select(pl.selectors.float())
        if types_by_column[column.name] == "float" and (column.abs() > MAX_EXACT_FLOAT32).any()
    )


def _format_values(frame: pl.DataFrame, labels_by_column: dict[str, dict[object, str]]) -> pl.DataFrame:
    """Format 17.0 as 17 and apply value labels: SAS and Stata store ids as doubles and categories as numbers."""
    frame = frame.with_columns(pl.selectors.float().fill_nan(None).cast(pl.String).str.strip_suffix(".0"))
    return frame.with_columns(
        pl.col(name).cast(pl.String).replace({str(value).removesuffix(".0"): label for value, label in labels.items()})
        for name, labels in labels_by_column.items()
    )
