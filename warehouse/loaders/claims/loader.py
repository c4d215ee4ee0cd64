"""Loading claims in any layout."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from warehouse.build_state import BuildState
from warehouse.column_mapping import ColumnMapping
from warehouse.errors import UserError
from warehouse.files.conversion import convert_to_utf8_text
from warehouse.files.dates import parse_date_order
from warehouse.files.discovery import SourceFile, find_files
from warehouse.files.headers import SourceTable, detect_table
from warehouse.files.kinds import FileKind, normalize_header
from warehouse.loaders.claims.column_records import build_inpatient_constants, find_files_without_record, record_columns
from warehouse.loaders.claims.icd import load_code_lists, validate_leading_zeros
from warehouse.loaders.claims.nhird_fixed_width import convert_fixed_width
from warehouse.loaders.claims.omop_vocabulary import convert_athena_concepts
from warehouse.loaders.file_registry import LoadResult, LoadTransaction
from warehouse.loaders.options import ClaimsLoadOptions
from warehouse.loaders.tables import load_tables
from warehouse.raw.claims import (
    ALL_LAYOUT_KINDS,
    DEMOGRAPHICS,
    LAYOUTS,
    OMOP_DEATH,
    PERSONS,
    SPELLS,
    SYNPUF_BENEFICIARIES,
    UNUSED_KIND,
    WIDE_DIAGNOSES,
    add_attribute_columns,
    build_custom_file_kinds,
)
from warehouse.study_directory import StudyDirectory

OMOP_DEATH_HEADER_PATTERN = re.compile("person_?id|death|cause|$")
MEDS_METADATA_PATTERN = re.compile(r"(^|/)metadata/(codes|(subject|patient)_splits)\.\w+$")
YEAR_PATTERN = re.compile(r"(?<!\d)(?:19|20)\d\d(?!\d)")
ADMISSION_DATE_HEADERS = {"clm_admsn_dt", "in_date"}


def load_claims(study: StudyDirectory, paths: Iterable[str | Path], options: ClaimsLoadOptions) -> LoadResult:
    settings = study.read_settings()
    with study.connect() as connection:
        if BuildState(connection, settings).spark_source:
            raise UserError("This study's claims are on Spark. To use files instead, run `analytics unload claims`.")
    layout_kinds = LAYOUTS[options.layout] if options.layout else ALL_LAYOUT_KINDS
    kinds = [*build_custom_file_kinds(settings.claims_columns), *layout_kinds, UNUSED_KIND]
    tables = []
    notes = []
    with study.create_temporary_directory() as temporary_directory:
        for file, table in _find_claims_tables(paths, kinds, temporary_directory, options.encoding):
            if table and table.kind is not UNUSED_KIND:
                table = _add_constants(table, settings.claims_columns)
                tables.append(replace(table, kind=add_attribute_columns(table.kind, table.header)))
            elif table or _is_skippable(file):
                notes.append(f"Skipped {file.name}, which has no columns of people, enrolment or events.")
            else:
                raise UserError(
                    f"{file.name} has the columns of no {options.layout or 'known'} layout. Map them in the setting "
                    "claims_columns, or pass the other files individually to exclude this one."
                )
        if not tables:
            raise UserError("None of these files holds people, enrolment or events.")
        result = load_tables(
            study,
            "claims",
            tables,
            temporary_directory,
            options,
            before_commit=partial(_finish_load, options, tables),
            stated_day_first=parse_date_order(options.date_format),
        )
    result.notes += notes
    return result


def _find_claims_tables(
    paths: Iterable[str | Path], kinds: Sequence[FileKind], temporary_directory: Path, encoding: str | None
) -> Iterator[tuple[SourceFile, SourceTable | None]]:
    for original_file in find_files(paths, temporary_directory):
        if MEDS_METADATA_PATTERN.search(original_file.origin):
            yield original_file, None
            continue
        converted_file = convert_fixed_width(original_file, temporary_directory)
        if converted_file := converted_file or convert_athena_concepts(original_file, temporary_directory):
            files = [converted_file]
        else:
            files = convert_to_utf8_text(original_file, temporary_directory, encoding)
        for file in files:
            candidate_kinds = kinds
            while (table := detect_table(file, candidate_kinds)) and _is_false_match(table, kinds):
                candidate_kinds = [kind for kind in candidate_kinds if kind is not table.kind]
            yield file, table


def _is_false_match(table: SourceTable, kinds: Sequence[FileKind]) -> bool:
    """Return whether `table` has the few columns of its kind only because it is an incomplete file of another."""
    if table.kind is OMOP_DEATH:
        return not all(OMOP_DEATH_HEADER_PATTERN.match(normalize_header(cell)) for cell in table.header)
    if table.kind.table in (DEMOGRAPHICS.table, SPELLS.table):
        person_kinds = [kind for kind in kinds if kind.table == PERSONS.table]
        other_columns = PERSONS.required.keys() - table.kind.required.keys()
        return any(other_columns & kind.find_column_indices(table.header).keys() for kind in person_kinds)
    return False


def _is_skippable(file: SourceFile) -> bool:
    """Return whether `file` is metadata, or is empty, text or a sheet and was not passed explicitly."""
    if MEDS_METADATA_PATTERN.search(file.origin):
        return True
    return not file.is_explicit and (file.suffix == ".txt" or file.name.endswith("]") or not file.path.stat().st_size)


def _add_constants(table: SourceTable, mapping: ColumnMapping) -> SourceTable:
    """Set the year or the care setting of `table`, which its file name, its header or `mapping` indicates."""
    base_name = Path(table.file.name).name
    if table.kind.table == WIDE_DIAGNOSES.table:
        return replace(table, constants=build_inpatient_constants(table.file.name, mapping))
    if table.kind is SYNPUF_BENEFICIARIES:
        years = set(YEAR_PATTERN.findall(base_name))
        if len(years) != 1:
            raise UserError(
                f"{table.file.name} must have its year in its name, as DE1_0_2008_Beneficiary_Summary_File has."
            )
        return replace(table, constants={"year": years.pop()})
    if "setting" in table.kind.constant_columns:
        has_admission_date = any(normalize_header(cell) in ADMISSION_DATE_HEADERS for cell in table.header)
        is_inpatient = has_admission_date or "inpatient" in base_name.lower()
        return replace(table, constants={"setting": "inpatient" if is_inpatient else "outpatient"})
    return table


def _finish_load(options: ClaimsLoadOptions, tables: Sequence[SourceTable], transaction: LoadTransaction) -> None:
    """Record the columns of the new files, load the ICD code lists, and check the new codes against them."""
    record_columns(transaction, tables)
    if names := find_files_without_record(transaction.connection, transaction.result.unchanged_names):
        transaction.result.notes.append(
            f"An earlier version of Epimart loaded {', '.join(names)}. To read the columns that it left out, or to "
            "apply a change to claims_columns, pass --replace."
        )
    load_code_lists(transaction.connection)
    if not options.codes_are_whole:
        validate_leading_zeros(transaction)
