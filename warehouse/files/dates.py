"""Inferring, once per file, whether dates put the day or the month first."""

import re
from collections.abc import Iterable

from warehouse.errors import UserError

# Every other format that the `parse_date` macro accepts is unambiguous.
DAY_MONTH_PATTERN = r"^\s*(\d{1,2})[-/. ](\d{1,2})[-/. ](\d{4}|\d\d)(?:$|[ T])"
SERIAL_DATE_PATTERN = r"^\s*-?\d{5}(?:\.\d+)?\s*$"
AMBIGUOUS_DATE_PATTERN = f"{DAY_MONTH_PATTERN}|{SERIAL_DATE_PATTERN}"
MAX_MONTH = 12
MAX_DAY = 31


def parse_date_order(date_format: str | None) -> bool | None:
    """Return whether `date_format` puts the day first, or None if it is unset or puts the year first.

    Accepted forms include `day-first`, `dmy`, `DD/MM/YYYY` and `%d/%m/%Y`.
    """
    if date_format is None:
        return None
    if not (match := re.match(r"%?([dmy])", date_format.lower())):
        raise UserError(f"--date-format cannot be {date_format}; pass day-first or month-first.")
    return None if match[1] == "y" else match[1] == "d"


def validate_no_serial_dates(file_name: str, value_counts: Iterable[tuple[str, int]], row_count: int) -> None:
    """Raise `UserError` if serial day numbers exceed half of `row_count`.

    Excel counts days from 1900 and SAS from 1960, and a number does not identify its epoch.
    """
    serial_counts = [(value, count) for value, count in value_counts if re.match(SERIAL_DATE_PATTERN, value)]
    if 2 * sum(count for _, count in serial_counts) > row_count:
        raise UserError(
            f"{file_name}: {serial_counts[0][0]} is a count of days. Format the column as dates, and save it again."
        )


def is_day_first(name: str, values: Iterable[str], stated_day_first: bool | None) -> bool:
    """Infer whether the file `name` puts the day first, or raise `UserError` if its dates are inconclusive.

    `values` must include the file's distinct dates that match DAY_MONTH_PATTERN. `stated_day_first` is the result
    of `parse_date_order`.
    """
    day_first_example = month_first_example = ambiguous_example = None
    for value in sorted(filter(re.compile(DAY_MONTH_PATTERN).match, values)):
        *leading_fields, year = re.findall(DAY_MONTH_PATTERN, value)[0]
        if len(year) == 2:
            raise UserError(f"{name}: {value} does not give its century. Save the dates with four-digit years.")
        first, second = map(int, leading_fields)
        if second <= MAX_MONTH < first <= MAX_DAY:
            day_first_example = value
        elif first <= MAX_MONTH < second <= MAX_DAY:
            month_first_example = value
        elif first != second and 0 < first <= MAX_MONTH and 0 < second <= MAX_MONTH:
            ambiguous_example = value
    if day_first_example and month_first_example and stated_day_first is None:
        raise UserError(
            f"{name} has both {day_first_example} and {month_first_example}. Fix the dates, or pass --date-format "
            "day-first or month-first to reject those in the other order."
        )
    if bool(day_first_example) != bool(month_first_example):
        if stated_day_first is not None and stated_day_first != bool(day_first_example):
            example = day_first_example or month_first_example
            raise UserError(f"{name}: {example} does not match --date-format. Omit the option.")
        return bool(day_first_example)
    if ambiguous_example and stated_day_first is None:
        raise UserError(
            f"{name}: {ambiguous_example} could have the day or the month first. "
            "Pass --date-format day-first or month-first."
        )
    return bool(stated_day_first)
