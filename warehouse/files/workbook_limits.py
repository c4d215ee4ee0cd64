"""Size checks that precede the reading of a workbook. Its reader aborts the process if an allocation fails."""

import struct
import zipfile
import zlib
from xml.etree.ElementTree import ParseError

from warehouse.errors import UserError
from warehouse.files import limits
from warehouse.files.discovery import SourceFile, validate_compression_ratio
from warehouse.files.sheet_extents import SheetExtent, measure_sheets


def validate_workbook_size(file: SourceFile) -> None:
    """Raise `UserError` if `file` exceeds a limit. The .xls format is not a zip archive, and is too small to."""
    if not zipfile.is_zipfile(file.path):
        return
    try:
        with zipfile.ZipFile(file.path) as archive:
            uncompressed_bytes = sum(member.file_size for member in archive.infolist())
            validate_compression_ratio(file.name, uncompressed_bytes, file.path.stat().st_size)
            if uncompressed_bytes > limits.MAX_WORKBOOK_BYTES:
                raise UserError(
                    f"{file.name} exceeds the limit of {limits.MAX_WORKBOOK_BYTES:,} uncompressed bytes for a "
                    "workbook. Save its sheets as CSV."
                )
            for extent in measure_sheets(archive):
                _validate_sheet_area(file, extent)
    except (zipfile.BadZipFile, zlib.error, EOFError, ParseError, struct.error, ValueError) as error:
        raise UserError(f"{file.name} is not a readable workbook ({error}).") from None


def _validate_sheet_area(file: SourceFile, extent: SheetExtent) -> None:
    """Refuse a large and mostly empty sheet. The reader allocates every cell up to the last filled row and column."""
    max_area = max(limits.MAX_UNCHECKED_SHEET_CELLS, limits.MAX_SHEET_CELLS_PER_VALUE * extent.value_count)
    if extent.last_row * extent.last_column > max_area:
        raise UserError(
            f"{file.name} has a sheet of {extent.value_count:,} values that extends to the cell "
            f"{extent.format_last_cell()}. Delete the cells outside the table, or copy the table to a new workbook."
        )
