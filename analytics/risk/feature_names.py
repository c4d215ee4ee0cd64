"""Parsing and matching feature names, which have the form `kind:code`."""

import re
from collections.abc import Collection, Iterable

from warehouse.code_lists import ICD9_PATTERN
from warehouse.errors import UserError

ICD9_CATEGORY_PATTERN = r"icd9:[^.]+"


def get_feature_kind(feature: str) -> str:
    return feature.partition(":")[0]


def parse_feature_names(values: Iterable[str]) -> list[str]:
    """Return the sorted feature names in `values`, each of which may be a comma-separated list.

    A name without a kind is an ICD-9 code. A value that names a covariate's level is not split at its commas.
    """
    names = (name.strip() for value in values for name in ([value] if "=" in value else value.split(",")))
    return sorted(set(map(_normalize_feature_name, names)))


def match_features(name: str, features: Collection[str]) -> list[str]:
    """Return the feature called `name`, ignoring case, or each level of the covariate called `name`."""
    if name in features:
        return [name]
    return [each for each in features if name.casefold() in (each.casefold(), each.casefold().partition("=")[0])]


def _normalize_feature_name(name: str) -> str:
    kind, code = (part.strip() for part in name.split(":", 1)) if ":" in name else ("icd9", name)
    kind = kind.lower()
    if not code or (kind == "icd9" and not re.fullmatch(ICD9_PATTERN, code.upper())):
        raise UserError(
            f"--keep {name}: that is neither an ICD-9 code, such as 496 or 305.1, nor a feature name, such as "
            "icd10:J44 or measurement:bmi."
        )
    if kind not in ("icd9", "icd10"):
        return f"{kind}:{code}"
    code = code.upper().replace(".", "")
    category_length = 4 if kind == "icd9" and code.startswith("E") else 3
    return f"{kind}:{code[:category_length]}.{code[category_length:]}".removesuffix(".")
