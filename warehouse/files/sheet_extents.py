"""Measuring the rectangle that a sheet's values span, without allocating it, in the formats .xlsx, .xlsb and .ods."""

import re
import struct
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO
from xml.etree import ElementTree

from warehouse.files import limits

READ_BLOCK_BYTES = 2**20
LETTER_COUNT = 26
DIMENSION_PATTERN = re.compile(rb'<(?:\w+:)?dimension ref="[A-Z]+\d+:([A-Z]+)(\d+)"')
FILLED_CELL_PATTERN = re.compile(rb'<(?:\w+:)?c [^>]*?\br="([A-Z]+)(\d+)"[^>]*(?<!/)>')
# Record types of [MS-XLSB]. The data of a row starts with its index, and that of a cell with its column's.
XLSB_ROW_TYPE = 0
XLSB_VALUE_TYPES = range(2, 12)
ODS_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
ODS_VALUE_TYPE = "{urn:oasis:names:tc:opendocument:xmlns:office:1.0}value-type"


@dataclass
class SheetExtent:
    last_row: int = 0  # counted from 1
    last_column: int = 0
    value_count: int = 0

    def add_values(self, last_row: int, last_column: int, value_count: int = 1) -> None:
        self.last_row = max(self.last_row, last_row)
        self.last_column = max(self.last_column, last_column)
        self.value_count += value_count

    def format_last_cell(self) -> str:
        letters, number = "", self.last_column
        while number:
            number, letter_index = divmod(number - 1, LETTER_COUNT)
            letters = chr(ord("A") + letter_index) + letters
        return f"{letters}{self.last_row}"


def measure_sheets(archive: zipfile.ZipFile) -> Iterator[SheetExtent]:
    for name in archive.namelist():
        with archive.open(name) as stream:
            if name == "content.xml":
                yield from _measure_ods_sheets(stream)
            elif re.fullmatch(r"xl/worksheets/[^/]+\.xml", name):
                yield _measure_xlsx_sheet(stream)
            elif re.fullmatch(r"xl/worksheets/(?!binaryIndex)[^/]+\.bin", name):
                yield _measure_xlsb_sheet(stream.read())


def _measure_xlsx_sheet(stream: IO[bytes]) -> SheetExtent:
    """Scan the cells, unless that is slow and the sheet declares a dimension that needs no check."""
    block = stream.read(READ_BLOCK_BYTES)
    if len(block) == READ_BLOCK_BYTES and (dimension := DIMENSION_PATTERN.search(block)):
        last_row, last_column = int(dimension[2]), _parse_column_number(dimension[1])
        # A streaming writer declares A1:A1. A large dimension may consist of cells that are only formatted.
        if 1 < last_row * last_column <= limits.MAX_UNCHECKED_SHEET_CELLS:
            return SheetExtent(last_row, last_column)
    extent = SheetExtent()
    while block:
        if cells := FILLED_CELL_PATTERN.findall(block):
            columns, rows = zip(*cells, strict=True)
            extent.add_values(max(map(int, set(rows))), max(map(_parse_column_number, set(columns))), len(cells))
        next_block = stream.read(READ_BLOCK_BYTES)
        block = next_block and block[block.rfind(b">") + 1 :] + next_block
    return extent


def _parse_column_number(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * LETTER_COUNT**power for power, letter in enumerate(reversed(letters)))


def _measure_xlsb_sheet(content: bytes) -> SheetExtent:
    extent = SheetExtent()
    offset = row_index = 0
    while offset < len(content):
        record_type, offset = _read_varint(content, offset)
        data_bytes, offset = _read_varint(content, offset)
        if record_type == XLSB_ROW_TYPE:
            (row_index,) = struct.unpack_from("<I", content, offset)
        elif record_type in XLSB_VALUE_TYPES:
            (column_index,) = struct.unpack_from("<I", content, offset)
            extent.add_values(row_index + 1, column_index + 1)
        offset += data_bytes
    return extent


def _read_varint(content: bytes, offset: int) -> tuple[int, int]:
    """Return the integer at `offset`, which has 7 bits in each of up to 4 bytes, and the offset after it."""
    value = 0
    for index, byte in enumerate(content[offset : offset + 4]):
        value |= (byte & 0x7F) << 7 * index
        if byte < 0x80:
            return value, offset + index + 1
    raise EOFError("a record is incomplete")


def _measure_ods_sheets(stream: IO[bytes]) -> Iterator[SheetExtent]:
    """A row or a cell can be repeated. A repeated value counts once, because it does not enlarge the file."""
    extent = SheetExtent()
    row_number = 0
    for _, element in ElementTree.iterparse(stream):
        if element.tag == f"{ODS_TABLE}table-row":
            row_number += int(element.get(f"{ODS_TABLE}number-rows-repeated", 1))
            column_number = 0
            for cell in element:
                column_number += int(cell.get(f"{ODS_TABLE}number-columns-repeated", 1))
                if ODS_VALUE_TYPE in cell.attrib:
                    extent.add_values(row_number, column_number)
            element.clear()
        elif element.tag == f"{ODS_TABLE}table":
            yield extent
            extent, row_number = SheetExtent(), 0
