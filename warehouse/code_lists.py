"""Lists of codes by code system: their syntax, their comparison, and the CSV files that can hold them."""

import csv
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from warehouse.errors import UserError

type CodeList = dict[str, list[str]]  # the codes or ranges of codes of each system, as a user writes them

ICD9_PATTERN = r"\d{3}(\.?\d{1,2})?|V\d\d(\.?\d{1,2})?|E\d{3}(\.?\d)?"
ICD10_PATTERN = r"[A-Z]\d[0-9A-Z](\.?[0-9A-Z]{1,4})?"
ICD_O_SITE_PATTERN = r"C\d\d(\.?\d)?"
# The systems that take ranges, each with its pattern and an example. The others take single codes.
RANGE_SYNTAX = {
    "icd9": (ICD9_PATTERN, '"162.2-162.9"'),
    "icd10": (ICD10_PATTERN, '"I63-I64"'),
    "site": (ICD_O_SITE_PATTERN, '"C340-C349"'),
}
SYSTEM_TITLES = {
    "icd9": "ICD-9",
    "icd10": "ICD-10",
    "concept": "concept",
    "drug": "drug",
    "procedure": "procedure",
    "measurement": "measurement",
    "snomed": "SNOMED",
    "read": "Read",
}
SYSTEM_ALIASES = {"icd9cm": "icd9", "icd10cm": "icd10", "atc": "drug", "ndc": "drug", "snomedct": "snomed"}
# It sorts after every character of a code, so a range includes all codes that start with its last bound.
MAX_CODE_CHARACTER = "~"


def normalize_system(name: str) -> str:
    """Return the system that `name`, such as ICD-10-CM, denotes. Raise `ValueError` if there is none."""
    system = re.sub(r"[\W_]", "", name.lower())
    system = SYSTEM_ALIASES.get(system, system)
    if system not in SYSTEM_TITLES:
        raise ValueError(f"{name} is not a code system; the systems are {', '.join(SYSTEM_TITLES)}")
    return system


def validate_codes(codes: list[str], system: str) -> list[str]:
    """Return `codes`, or raise `ValueError` for the first that is not valid in `system`."""
    for code in codes:
        if system == "concept" and not re.fullmatch(r"[1-9][0-9]*", code):
            raise ValueError(f"{code} is not an OMOP concept id, such as 192671")
        if system in RANGE_SYNTAX:
            pattern, example = RANGE_SYNTAX[system]
            bounds = [bound.strip().upper() for bound in code.split("-")]
            if len(bounds) > 2 or not all(re.fullmatch(pattern, bound) for bound in bounds):
                raise ValueError(f"{code} is not a code or a range of codes in quotes, such as {example}")
            first, last = parse_range(code)
            if first > last:
                raise ValueError(f"the range {code} starts after it ends")
    return codes


def parse_range(code_range: str) -> tuple[str, str]:
    """Return the bounds between which the undotted codes of `code_range` sort. The range 140-208 includes 208.92."""
    bounds = code_range.upper().replace(".", "").split("-")
    return bounds[0].strip(), bounds[-1].strip() + MAX_CODE_CHARACTER


def has_overlap(left: CodeList, right: CodeList) -> bool:
    """Return whether a code is in both lists."""
    for system in left.keys() & right.keys():
        if system not in RANGE_SYNTAX:
            if set(left[system]) & set(right[system]):
                return True
        elif any(
            left_first <= right_last and right_first <= left_last
            for left_first, left_last in map(parse_range, left[system])
            for right_first, right_last in map(parse_range, right[system])
        ):
            return True
    return False


def merge_code_lists(code_lists: Iterable[Mapping[str, list[str]]]) -> CodeList:
    """Return the union of `code_lists`, without repeated entries or empty systems."""
    merged: CodeList = {}
    for code_list in code_lists:
        for system, codes in code_list.items():
            merged[system] = list(dict.fromkeys([*merged.get(system, []), *codes]))
    return {system: merged[system] for system in SYSTEM_TITLES if merged.get(system)}


def format_code_list(code_list: CodeList) -> str:
    return "; ".join(f"{SYSTEM_TITLES[system]} {', '.join(codes)}" for system, codes in code_list.items()) or "none"


def is_csv_path(value: str) -> bool:
    return value.lower().endswith(".csv")


def find_csv_paths(definition: str | Mapping[str, list[str]]) -> list[str]:
    """Return the files that one entry of the setting `code_lists` names."""
    if isinstance(definition, str):
        return [definition]
    return [code for codes in definition.values() for code in codes if is_csv_path(code)]


def read_code_list(root: Path, name: str, definition: str | Mapping[str, list[str]]) -> CodeList:
    """Resolve the entry `name` of the setting `code_lists`, whose file paths are relative to the study's `root`."""
    if isinstance(definition, str):
        return merge_code_lists([_read_csv_codes(root / definition, name, None)])
    return merge_code_lists(
        _read_csv_codes(root / code, name, system) if is_csv_path(code) else {system: [code]}
        for system, codes in definition.items()
        for code in codes
    )


def _read_csv_codes(path: Path, list_name: str, default_system: str | None) -> CodeList:
    """Read the column `code`. A column `system` overrides `default_system`, and a column `list` selects the rows."""
    code_list: CodeList = {}
    try:
        for line_number, row in _read_csv_rows(path):
            system_name = row.get("system") or row.get("code_system") or default_system
            if "code" not in row or not system_name:
                raise ValueError(f"it needs a column code{'' if default_system else ', and a column system'}")
            if row["code"] and row.get("list", list_name) == list_name:
                try:
                    system = normalize_system(system_name)
                    code_list.setdefault(system, []).extend(validate_codes([row["code"]], system))
                except ValueError as error:
                    raise ValueError(f"line {line_number}: {error}") from None
        if not code_list:
            raise ValueError("it has no code for this list")
    except (OSError, ValueError, csv.Error) as error:
        cause = error.strerror if isinstance(error, OSError) else error
        raise UserError(f"code_lists.{list_name} cannot be read from {path}: {cause}.") from None
    return code_list


def _read_csv_rows(path: Path) -> Iterator[tuple[int, dict[str, str]]]:
    # Only the codes are used, so descriptions in another encoding do no harm.
    with path.open(encoding="utf-8-sig", errors="replace", newline="") as file:
        reader = csv.DictReader(file, restval="")
        for row in reader:
            yield reader.line_num, {name.strip().lower(): value.strip() for name, value in row.items() if name}
