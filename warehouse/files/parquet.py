"""Reading a Parquet file's metadata, and casting its typed columns to text."""

import re
from typing import TYPE_CHECKING, NamedTuple

from warehouse.database import quote_identifier, quote_literal
from warehouse.errors import UserError
from warehouse.files.discovery import SourceFile

if TYPE_CHECKING:
    import pyarrow as pa
    import pyarrow.parquet as pq

# A decimal type this narrow may hold ICD-9 codes, whose trailing zeros are significant, as in 250.00.
MAX_CODE_PRECISION = 5
MAX_EXACT_FLOAT32 = 2**24  # a float of 4 bytes rounds larger integers
ROUNDED_FLOAT_FORMAT = "%.8e"  # an id or a date in this notation is recognized as damaged
UTC_OFFSET_PATTERN = re.compile(r"([+-])(\d\d):?(\d\d)?")


class ParquetColumn(NamedTuple):
    name: str
    type: pa.DataType


def read_parquet_columns(file: SourceFile) -> tuple[ParquetColumn, ...]:
    with _open_parquet(file) as parquet_file:
        return tuple(ParquetColumn(field.name, field.type) for field in parquet_file.schema_arrow)


def read_parquet_row_count(file: SourceFile) -> int:
    with _open_parquet(file) as parquet_file:
        return parquet_file.metadata.num_rows


def build_text_cast(column: ParquetColumn) -> str:
    """Return SQL for the values of `column` as text.

    17.0 becomes 17, because ids are often saved as floats or decimals. A time is given in the column's own time
    zone, so that its date is the same on every computer.
    """
    import pyarrow as pa

    name = quote_identifier(column.name)
    if pa.types.is_floating(column.type):
        text = rf"nullif(regexp_replace({name}::varchar, '\.0$', ''), 'nan')"
        if pa.types.is_float64(column.type):  # DuckDB writes a rounded double in scientific notation
            return text
        is_rounded = f"isfinite({name}) and abs({name}) > {MAX_EXACT_FLOAT32}"
        return f"if({is_rounded}, printf('{ROUNDED_FLOAT_FORMAT}', {name}), {text})"
    if pa.types.is_decimal(column.type) and column.type.scale > 0 and column.type.precision > MAX_CODE_PRECISION:
        return rf"regexp_replace({name}::varchar, '\.0+$|(\.\d*[1-9])0+$', '\1')"
    if pa.types.is_timestamp(column.type) and column.type.tz:
        if offset := UTC_OFFSET_PATTERN.fullmatch(column.type.tz):  # DuckDB accepts only named zones
            sign, hours, minutes = offset.groups("0")
            return f"(timezone('UTC', {name}) {sign} interval '{hours} hours {minutes} minutes')::varchar"
        return f"timezone({quote_literal(column.type.tz)}, {name})::varchar"
    return f"{name}::varchar"


def _open_parquet(file: SourceFile) -> pq.ParquetFile:
    import pyarrow as pa  # slow to import, and most files are text
    import pyarrow.parquet as pq

    try:
        return pq.ParquetFile(file.path)
    except pa.ArrowException:
        raise UserError(f"{file.name} is not a valid Parquet file. Copy or export it again.") from None
