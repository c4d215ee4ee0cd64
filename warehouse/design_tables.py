"""The designs as tables, which the dbt models join. A user's text therefore reaches SQL only as data."""

import json
import re
import tomllib
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from warehouse.code_lists import MAX_CODE_CHARACTER, RANGE_SYNTAX, CodeList, format_code_list, parse_range
from warehouse.database import Connection, quote_literal
from warehouse.designs import Design
from warehouse.files.kinds import normalize_header
from warehouse.icd_counterparts import add_counterparts, get_data_directory

DESIGN_TABLES = ("designs", "design_codes", "design_columns", "code_titles")
SCHEMA_FILE = Path(__file__).with_name("design_tables.sql")
CHARLSON_FILE = Path(__file__).with_name("charlson.toml")
HASH_RANGE = 2**52  # of the macro compute_hash
DAYS_PER_YEAR = 365.25
ATC_PATTERN = r"[A-Z](\d\d([A-Z]([A-Z](\d\d)?)?)?)?"
MIN_ICD_LENGTH = 3
COPIED_SETTINGS = {
    *("base_cohort", "outcome_title", "outcome_source", "is_cancer", "is_claimed_outcome_earlier_disease"),
    *("confirmation_window_days", "require_confirmation", "cases_from", "cases_to", "min_age", "max_age"),
    *("controls_per_case", "control_pool", "washout_days", "enrolment_gap_days", "workup_days", "lookback_years"),
    *("lag_days", "data_through", "seed"),
}


@dataclass(frozen=True)
class CodeRange:
    """A row of `design_codes`, without its cohort. The bounds are upper case, and ICD codes undotted."""

    role: str
    system: str
    first_code: str
    last_code: str
    name: str | None = None
    weight: int = 1
    includes_mapped: bool = False  # whether an ICD-10 code matches through its ICD-9 equivalent


def write_design_tables(
    connection: Connection, designs: Mapping[str, Design], has_claims: bool, schema: str = "meta"
) -> None:
    """Replace DESIGN_TABLES in `schema`. The titles of the ICD codes are loaded once, if `has_claims`."""
    connection.execute(SCHEMA_FILE.read_text().format(schema=schema))
    rows_by_table = {
        "designs": list(map(_build_design_row, designs.values())),
        "design_codes": [
            {"cohort": name, **asdict(code_range)}
            for name, design in designs.items()
            for code_range in _list_code_ranges(design)
        ],
        "design_columns": [
            {"cohort": name, "setting": setting, "name": column}
            for name, design in designs.items()
            for setting in ("match_on", "covariates")
            for column in dict.fromkeys(map(normalize_header, getattr(design, setting)))
        ],
    }
    for table, rows in rows_by_table.items():
        # JSON, because DuckDB imports pandas to bind parameters.
        column_types = {row[0]: row[1] for row in connection.execute(f"describe {schema}.{table}").fetchall()}
        arguments = f"{quote_literal(json.dumps(rows))}, {quote_literal(json.dumps([column_types]))}"
        connection.execute(f"insert into {schema}.{table} select unnest(from_json_strict({arguments}), max_depth := 2)")
    if has_claims and not connection.execute(f"from {schema}.code_titles limit 1").fetchall():
        _load_code_titles(connection, schema)


def _build_design_row(design: Design) -> dict[str, Any]:
    care_settings = set(design.history_settings)
    return design.model_dump(mode="json", include=COPIED_SETTINGS) | {
        "cohort": design.name,
        "outcome_codes": format_code_list(design.outcome_codes),
        "outcome_sites": ", ".join(design.outcome_sites or []) or None,
        "earlier_disease_codes": format_code_list(design.earlier_disease_codes),
        "non_feature_codes": format_code_list(design.non_feature_codes),
        "has_sites": bool(design.outcome_sites),
        "required_list_count": len(set(design.required_code_lists)),
        "has_code_list_criteria": bool(design.required_code_lists or design.excluded_code_lists),
        "stated_registry_from": design.registry_from and design.registry_from.isoformat(),
        "stated_registry_to": design.registry_to and design.registry_to.isoformat(),
        "history_setting": care_settings.pop() if len(care_settings) == 1 else None,
        "lookback_days": int(design.lookback_years * DAYS_PER_YEAR),
        "test_hash_limit": int(design.test_fraction * HASH_RANGE),
        "validation_hash_limit": int((design.test_fraction + design.validation_fraction) * HASH_RANGE),
    }


def _list_code_ranges(design: Design) -> Iterator[CodeRange]:
    includes_mapped = design.is_outcome_defined_in_icd9
    yield from _parse_code_list("outcome", design.outcome_codes, includes_mapped=includes_mapped)
    yield from _parse_code_list("outcome", {"site": design.outcome_sites or []})
    yield from _list_shortened_codes(design.outcome_codes)
    yield from _parse_code_list("earlier_disease", design.earlier_disease_codes)
    for codes in (design.outcome_codes, design.earlier_disease_codes, design.non_feature_codes):
        yield from _parse_code_list("non_feature", codes, includes_mapped=True)
    for name, codes in design.resolved_code_lists.items():
        roles = {
            "list": True,
            "required_list": name in design.required_code_lists,
            "excluded_list": name in design.excluded_code_lists,
        }
        extended_codes = add_counterparts(codes)
        for role in filter(roles.get, roles):
            yield from _parse_code_list(role, extended_codes, name=name, includes_mapped="icd10" not in codes)
    for name, condition in tomllib.loads(CHARLSON_FILE.read_text()).items():
        codes = {system: condition[system].split() for system in ("icd9", "icd10")}
        yield from _parse_code_list("charlson", codes, name=condition.get("group", name), weight=condition["weight"])


def _parse_code_list(role: str, code_list: CodeList, **columns: Any) -> Iterator[CodeRange]:
    """An ICD code or an ATC class includes the codes below it, as does any code that ends in an asterisk."""
    for system, codes in code_list.items():
        for code in map(str.upper, codes):
            if system in RANGE_SYNTAX:
                first, last = parse_range(code)
            elif code.endswith("*") or (system == "drug" and re.fullmatch(ATC_PATTERN, code)):
                first, last = code.rstrip("*"), code.rstrip("*") + MAX_CODE_CHARACTER
            else:
                first, last = code, code
            yield CodeRange(role, system, first, last, **columns)


def _list_shortened_codes(outcome_codes: CodeList) -> Iterator[CodeRange]:
    """Yield the prefixes of the outcome's ICD codes, none of which is a feature.

    A prefix is the outcome if its unspecified subcode is: 162 counts as 162.9.
    """
    for system in ("icd9", "icd10"):
        for first, last in map(parse_range, outcome_codes.get(system, [])):
            for prefix in (first[:length] for length in range(MIN_ICD_LENGTH, len(first))):
                role = "outcome" if first <= prefix.ljust(len(first), "9") <= last else "non_feature"
                yield CodeRange(role, system, prefix, prefix)


def _load_code_titles(connection: Connection, schema: str) -> None:
    icd9_path = quote_literal(get_data_directory() / "icd9dx2015.csv")
    icd10_path = quote_literal(get_data_directory() / "ICD_10_CM_2024_release" / "icd10cm-codes-2024.txt")
    connection.execute(
        f"insert into {schema}.code_titles select 'icd9', dgns_cd, longdesc "
        f"from read_csv({icd9_path}, all_varchar = true, encoding = 'latin-1') union all "
        "select 'icd10', split_part(line, ' ', 1), trim(line[9:]) "
        f"from read_csv({icd10_path}, columns = {{line: varchar}}, sep = '\t', quote = '', header = false)"
    )
