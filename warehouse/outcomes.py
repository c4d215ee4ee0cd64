"""An outcome and the rules that it brings, derived from its name or its codes. The lists are in outcomes.toml."""

import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from warehouse.code_lists import CodeList, format_code_list, has_overlap, merge_code_lists
from warehouse.icd_counterparts import OTHER_SYSTEM, find_broader_codes, find_counterparts

DEFAULT_OUTCOME = "lung_cancer"
NON_NEOPLASM_CODES = {"icd9": ["001-139", "240-999", "E000-V09", "V11-V99"], "icd10": ["A00-B99", "D50-Z84", "Z86-Z99"]}
# ICD-10 defines these cancers by histology or as secondary, so a registry's site cannot identify them.
NON_SITE_CANCER_CODES = {"icd10": ["C43", "C45-C46", "C4A", "C77-C7B", "C81-C97"]}
SITE_CODE_LENGTH = len("C34.1")


@dataclass(frozen=True)
class Outcome:
    name: str | None  # None for an outcome given by codes alone
    title: str
    source: str
    is_cancer: bool
    codes: CodeList
    sites: list[str]  # empty if a cancer registry cannot identify the outcome
    prior_cancer_codes: CodeList  # empty unless it is a cancer
    earlier_disease_codes: CodeList  # its sequelae and history codes
    excluded_codes: CodeList
    is_defined_in_icd9: bool  # whether an ICD-10 code is also the outcome if it maps to one of the ICD-9 codes


@cache
def read_outcome_catalog() -> dict[str, Any]:
    return tomllib.loads(Path(__file__).with_name("outcomes.toml").read_text(encoding="utf-8"))


def resolve_outcome(
    name: str | None = None,
    codes: Mapping[str, list[str]] | None = None,
    sites: Sequence[str] = (),
    concept_source_codes: Mapping[str, list[str]] | None = None,
) -> Outcome:
    """Derive an outcome from any of its `name`, its `codes` by system and its registry `sites`.

    With none of them it is DEFAULT_OUTCOME. ICD codes replace those of a named outcome, and concepts are added to its
    own. `concept_source_codes` are the ICD codes that the data records with the outcome's concepts, which decide its
    rules too. Raise `ValueError` if the arguments describe different diseases.
    """
    catalog = read_outcome_catalog()
    given_codes = merge_code_lists([codes or {}])
    if not (name or given_codes or sites):
        name = DEFAULT_OUTCOME
    entry = catalog["outcomes"][name] if name else {}
    icd_codes = _select_icd_codes(given_codes)
    if sites and not icd_codes and not name:
        icd_codes = {"icd10": list(sites)}
    if name and icd_codes and not has_overlap(icd_codes, entry["codes"]):
        raise ValueError(f"outcome is {name}, which has none of {format_code_list(icd_codes)}; remove one of the two")

    counterparts: CodeList = {}
    broader_codes: CodeList = {}
    if len(icd_codes) == 1:
        ((system, ranges),) = icd_codes.items()
        counterparts[OTHER_SYSTEM[system]] = find_counterparts(ranges, system)
        broader_codes[OTHER_SYSTEM[system]] = find_broader_codes(ranges, system)
    outcome_codes = merge_code_lists([icd_codes or entry.get("codes", {}), counterparts, given_codes])

    source_codes = merge_code_lists([concept_source_codes or {}])
    disease_codes = _select_icd_codes(outcome_codes) or merge_code_lists(
        [source_codes, *_find_named_codes(outcome_codes.get("concept", []))]
    )
    cancer_rule = catalog["cancer_rule"]
    # The GEMs map a few cancers to codes of other chapters, so derived codes do not decide this.
    defining_codes = icd_codes or disease_codes
    is_cancer = has_overlap(defining_codes, cancer_rule["applies_to"]) and not has_overlap(
        defining_codes, NON_NEOPLASM_CODES
    )
    if sites and not is_cancer:
        raise ValueError("outcome_sites names a cancer, but the other outcome settings do not; remove one of the two")
    rules = [rule for rule in catalog["rules"].values() if has_overlap(defining_codes, rule["applies_to"])]
    return Outcome(
        name=name,
        title=entry.get("title") or format_code_list(given_codes or icd_codes),
        source=entry["source"] if name and not icd_codes else "The study's settings",
        is_cancer=is_cancer,
        codes=outcome_codes,
        sites=list(sites or (_derive_sites(outcome_codes) if icd_codes and is_cancer else entry.get("sites", []))),
        prior_cancer_codes=cancer_rule["earlier_disease"] if is_cancer else {},
        earlier_disease_codes=merge_code_lists(rule.get("earlier_disease", {}) for rule in rules),
        excluded_codes=merge_code_lists(
            [
                cancer_rule["excluded"] if is_cancer else {},
                *(rule.get("excluded", {}) for rule in rules),
                {} if is_cancer else merge_code_lists([broader_codes, source_codes]),
            ]
        ),
        is_defined_in_icd9=icd_codes.keys() == {"icd9"},
    )


def _select_icd_codes(codes: CodeList) -> CodeList:
    return {system: ranges for system, ranges in codes.items() if system in OTHER_SYSTEM}


def _find_named_codes(concepts: list[str]) -> list[CodeList]:
    """Return the ICD codes of each named outcome that has one of `concepts`."""
    code_lists = (entry["codes"] for entry in read_outcome_catalog()["outcomes"].values())
    return [_select_icd_codes(codes) for codes in code_lists if has_overlap(codes, {"concept": concepts})]


def _derive_sites(codes: CodeList) -> list[str]:
    """ICD-O-3's sites are ICD-10's codes for solid tumours, to four characters."""
    if has_overlap(codes, NON_SITE_CANCER_CODES):
        return []
    sites = (
        "-".join(bound.strip().upper()[: SITE_CODE_LENGTH - ("." not in bound)] for bound in code_range.split("-"))
        for code_range in codes.get("icd10", [])
    )
    return list(dict.fromkeys(site for site in sites if site.startswith("C")))
