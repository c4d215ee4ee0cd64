"""Converting Taiwan's fixed-width NHIRD files to CSV. The record length identifies a file's kind and era."""

import re
from collections import Counter
from dataclasses import replace
from itertools import islice
from pathlib import Path

import polars as pl

from warehouse.errors import UserError
from warehouse.files import limits
from warehouse.files.conversion import create_csv_path, open_text
from warehouse.files.discovery import TEXT_SUFFIXES, SourceFile

type FieldSpans = dict[str, tuple[int, int]]  # the zero-based byte offset and the width of each field

SAMPLE_RECORD_COUNT = 20
SEPARATOR_SEARCH_LENGTH = 100
RECORD_BATCH_SIZE = 200_000
LATIN_1_BYTE_ORDER_MARK = "\xef\xbb\xbf"  # UTF-8's byte-order mark, decoded as Latin-1
DATE_PATTERN = r"^(19[89]|20\d)\d(0[1-9]|1[0-2])\d\d$"


def _build_outpatient_spans(code_offset: int, code_width: int) -> FieldSpans:
    codes = {f"ACODE_ICD9_{index + 1}": (code_offset + index * code_width, code_width) for index in range(3)}
    return {"ID": (91, 32), "FUNC_DATE": (67, 8), **codes}


def _build_inpatient_spans(id_offset: int, date_offset: int, code_offset: int, code_width: int) -> FieldSpans:
    codes = {f"ICD9CM_CODE_{index}": (code_offset + index * code_width, code_width) for index in range(5)}
    return {"ID": (id_offset, 32), "IN_DATE": (date_offset, 8), **codes}


ILLNESS_SPANS: FieldSpans = {"ID": (0, 32), "ICD9CM_CODE": (32, 5), "HV_TYPE": (37, 2), "APPL_DATE": (48, 8)}
ILLNESS_WITH_DEATH_SPANS = ILLNESS_SPANS | {"DEATH_DATE": (293, 8)}
ENROLMENT_SPANS: FieldSpans = {"ID": (0, 32), "ID_BIRTHDAY": (71, 8), "ID_SEX": (79, 1)}

SPANS_BY_RECORD_LENGTH: dict[int, FieldSpans] = {
    299: _build_outpatient_spans(130, 5),  # CD, 1996-2003
    300: _build_outpatient_spans(131, 5),  # CD, 2004-2011
    377: _build_outpatient_spans(131, 15),  # CD, from 2012
    492: _build_inpatient_spans(56, 103, 189, 5),  # DD, 1996-2003
    493: _build_inpatient_spans(56, 104, 190, 5),  # DD, 2004-2006
    494: _build_inpatient_spans(57, 105, 191, 5),  # DD, 2007-2011
    633: _build_inpatient_spans(57, 105, 211, 15),  # DD, from 2012
    312: ILLNESS_SPANS,  # HV, 1996-2004
    317: ILLNESS_WITH_DEATH_SPANS,  # HV, 2005-2009
    348: ILLNESS_WITH_DEATH_SPANS,  # HV, 2010-2011
    365: ILLNESS_WITH_DEATH_SPANS,  # HV, from 2012
    106: ENROLMENT_SPANS,  # ID: see _extract_enrolment_dates
}


def convert_fixed_width(file: SourceFile, temporary_directory: Path) -> SourceFile | None:
    """Write the fields that Epimart uses to a CSV file with NHIRD headers. Return None if `file` is not fixed-width.

    Widths are in bytes and the extracted fields are ASCII, so the Big5 text between them is never decoded as such.
    """
    if file.suffix not in (*TEXT_SUFFIXES, ""):
        return None
    with open_text(file, "latin-1") as stream:
        lines = (line.rstrip("\n\x1a") for line in iter(lambda: stream.readline(limits.MAX_LINE_LENGTH), ""))
        records = (line.removeprefix(LATIN_1_BYTE_ORDER_MARK) for line in lines if line.strip())
        batch = list(islice(records, SAMPLE_RECORD_COUNT))
        if (record_length := _detect_record_length(batch)) is None:
            return None
        spans = SPANS_BY_RECORD_LENGTH[record_length]
        columns = {name: _extract_field(*span) for name, span in spans.items()}
        if spans is ENROLMENT_SPANS:
            columns |= _extract_enrolment_dates()
        csv_path = create_csv_path(temporary_directory)
        written_count = 0
        with csv_path.open("wb") as target:
            while batch:
                frame = pl.DataFrame({"record": batch})
                invalid_indices = (frame["record"].str.len_chars() != record_length).arg_true()
                if len(invalid_indices):
                    index = invalid_indices[0]
                    raise UserError(
                        f"{file.name} record {written_count + index + 1} has {len(batch[index])} bytes, but the others "
                        f"have {record_length}. Load the file as the NHIRD delivered it."
                    )
                frame.select(**columns).write_csv(target, include_header=written_count == 0)
                written_count += len(batch)
                batch = list(islice(records, RECORD_BATCH_SIZE))
    return replace(file, path=csv_path)


def _detect_record_length(sample: list[str]) -> int | None:
    """Return the NHIRD record length that most lines of `sample` have, counting only lines without a separator."""
    length_counts = Counter(len(line) for line in sample if not re.search("[,;\t|]", line[:SEPARATOR_SEARCH_LENGTH]))
    return next((length for length in SPANS_BY_RECORD_LENGTH if 2 * length_counts[length] > len(sample)), None)


def _extract_field(offset: int, width: int) -> pl.Expr:
    return pl.col("record").str.slice(offset, width).str.strip_chars().replace("", None)


def _extract_enrolment_dates() -> dict[str, pl.Expr]:
    """Return expressions for the enrolment dates of ID records, which have the same length in both eras.

    The start date is at offset 89 until 2010 and at offset 90 from 2011. A value read at the wrong offset does not
    match DATE_PATTERN.
    """
    early_era_date = _extract_field(89, 8)
    late_era_date = _extract_field(90, 8)
    return {
        "ID_IN_DATE": pl.when(early_era_date.str.contains(DATE_PATTERN)).then(early_era_date).otherwise(late_era_date),
        "ID_OUT_DATE": _extract_field(98, 8),
    }
