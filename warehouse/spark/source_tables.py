"""Reading the `simple` layout's tables in Spark, with every column cast to text as in the `raw` schema."""

import re
from functools import reduce
from operator import or_

from pyspark.errors import AnalysisException
from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as sql

from warehouse.errors import UserError
from warehouse.files.dates import DAY_MONTH_PATTERN
from warehouse.files.kinds import FileKind
from warehouse.raw.claims import ATTRIBUTE_COLUMN, DIAGNOSES, PERSONS, add_attribute_columns, get_attribute_names
from warehouse.spark.request import is_schema_name
from warehouse.spark.validation import TableProfile, find_column_indices

REQUIRED_TABLES = (PERSONS.table, DIAGNOSES.table)
FORMAT_2_COLUMNS = (ATTRIBUTE_COLUMN, "observable", "behaviour", "histology")
MAX_CODE_LENGTH = 8  # longer values are not ICD codes, and would make the set of distinct codes unbounded


def read_table(spark: SparkSession, source: str, kind: FileKind) -> tuple[DataFrame, list[str]] | None:
    """Return the columns of `kind` from its table in `source`, and the names of its attributes.

    Return None if an optional table is missing.
    """
    try:
        table = (
            spark.table(f"{source}.{kind.table}")
            if is_schema_name(source)
            else _read_parquet(spark, source, kind.table)
        )
    except AnalysisException as error:
        if error.getCondition() not in ("PATH_NOT_FOUND", "TABLE_OR_VIEW_NOT_FOUND", "SCHEMA_NOT_FOUND"):
            raise
        if kind.table not in REQUIRED_TABLES:
            return None
        raise UserError(
            f"Spark finds no {kind.table} in {source}. --source takes a directory with {kind.table}.parquet or "
            f"{kind.table}/ in it, or a schema with a table of that name."
        ) from None
    table.createOrReplaceTempView("source_table")  # `table.dtypes` fails on a timestamp with nanoseconds
    header, types, _ = zip(*spark.sql("describe source_table").collect(), strict=True)
    table = table.toDF(*(f"c{index}" for index in range(len(header))))  # so that no header needs quoting
    kind = add_attribute_columns(kind, header)
    columns = _build_null_columns(kind)
    if attribute_indices := kind.find_column_indices(header).get(ATTRIBUTE_COLUMN):
        columns[ATTRIBUTE_COLUMN] = sql.array(
            *(_cast_to_text(sql.col(f"c{index}"), types[index]) for index in attribute_indices)
        )
    text_columns = {
        name: _cast_to_text(sql.col(f"c{index}"), types[index])
        for name, index in find_column_indices(kind, header).items()
    }
    table = table.where(reduce(or_, [sql.trim(column) != "" for column in text_columns.values()]))
    select_list = [column.alias(name) for name, column in (columns | text_columns).items()]
    return table.select(*select_list), get_attribute_names(kind, header)


def create_empty_table(spark: SparkSession, kind: FileKind) -> DataFrame:
    return spark.range(0).select(*(column.alias(name) for name, column in _build_null_columns(kind).items()))


def _build_null_columns(kind: FileKind) -> dict[str, Column]:
    return {
        name: sql.lit(None).cast("array<string>" if name in kind.list_columns else "string") for name in kind.columns
    }


def _read_parquet(spark: SparkSession, directory: str, name: str) -> DataFrame:
    """Read the subdirectory `name`, or the Parquet files with the prefix `name`, ignoring case."""
    name_pattern = "".join(f"[{letter}{letter.upper()}]" for letter in name)
    escaped_directory = re.sub(r"[\\*?\[\]{}]", r"\\\g<0>", directory.rstrip("/"))
    return spark.read.parquet(f"{escaped_directory}/{name_pattern}{{,*.parquet}}", mergeSchema=True)


def _cast_to_text(column: Column, type_name: str) -> Column:
    """Cast `column` to text. Integer columns with nulls are often saved as floats, so 2.0070304E7 becomes 20070304."""
    if type_name in ("float", "double"):
        integer_value = column.cast("bigint")
        return sql.when(column == integer_value, integer_value.cast("string")).when(
            ~sql.isnan(column), column.cast("string")
        )
    return column.cast("string")


def profile_table(table: DataFrame, kind: FileKind) -> TableProfile:
    """Profile `table` in one scan. The result's size depends on the distinct dates and codes, not on the row count."""

    def collect_matches(name: str, pattern: str, prefilter: Column) -> Column:
        return sql.collect_set(sql.when(prefilter, sql.regexp_extract(name, pattern, 0)))

    dates = [collect_matches(name, DAY_MONTH_PATTERN, ~sql.col(name).like("____-__-__%")) for name in kind.dates]
    codes = sql.array().cast("array<string>")
    if "code" in kind.columns:
        codes = sql.collect_set(sql.when(sql.length(sql.trim("code")) <= MAX_CODE_LENGTH, sql.trim("code")))
    # The hash skips nulls, so they become empty strings. A sum does not depend on the order of the rows.
    # Columns that format 1 lacks are hashed only if they have a value, so that its checksums stay valid.
    hashed_columns = [
        sql.col(name).cast("string") if name in FORMAT_2_COLUMNS else sql.coalesce(name, sql.lit(""))
        for name in kind.columns
    ]
    checksum = sql.sum(sql.xxhash64(*hashed_columns))
    ((row_count, digest, distinct_dates, distinct_codes),) = table.agg(
        sql.count("*"), checksum, sql.concat(*dates), codes
    ).collect()
    return TableProfile(
        row_count,
        f"{kind.table}:{row_count}:{digest}",
        [day.strip(" T") for day in distinct_dates if day],
        distinct_codes,
    )
