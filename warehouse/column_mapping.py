"""The setting `claims_columns`, which maps the headers of a user's extract to the columns of the `simple` layout."""

from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator

type ColumnMapping = dict[str, dict[str, list[str]]]

SPELL_ROLES = ("enrolled_from", "enrolled_to", "observable")
# These roles list values of the column `setting` and patterns of file names, where all others list headers.
INPATIENT_RULE_ROLES = ("inpatient_values", "inpatient_files")
ROLES_BY_TABLE = {
    "persons": ("person_id", "sex", "birth_date", *SPELL_ROLES, "death_date"),
    "spells": ("person_id", *SPELL_ROLES, "death_date"),
    "diagnoses": (
        *("person_id", "date", "code", "code_system", "setting", "procedure", "admission_date"),
        *INPATIENT_RULE_ROLES,
    ),
    "prescriptions": ("person_id", "date", "drug", "setting"),
    "procedures": ("person_id", "date", "procedure", "setting"),
    "measurements": ("person_id", "date", "name", "value", "setting"),
    "registry": ("person_id", "date", "site", "behaviour", "histology"),
}
MULTI_VALUED_DIAGNOSIS_ROLES = ("code", "procedure", *INPATIENT_RULE_ROLES)


def _parse_names(value: Any) -> list[str]:
    """Accept a list, one name, or a comma-separated string."""
    if isinstance(value, list):
        return [str(name) for name in value]
    return [name.strip() for name in str("" if value is None else value).split(",") if name.strip()]


def _validate_roles(mapping: ColumnMapping) -> ColumnMapping:
    for table, names_by_role in mapping.items():
        if table not in ROLES_BY_TABLE:
            raise ValueError(f"claims_columns has {table}; its tables are {', '.join(ROLES_BY_TABLE)}")
        for role, names in names_by_role.items():
            if role not in ROLES_BY_TABLE[table]:
                raise ValueError(f"claims_columns.{table} takes {', '.join(ROLES_BY_TABLE[table])}, not {role}")
            if table == "diagnoses" and role in MULTI_VALUED_DIAGNOSIS_ROLES:
                if not names:
                    raise ValueError(f"claims_columns.{table}.{role} is empty")
            elif len(names) != 1:
                raise ValueError(f"claims_columns.{table}.{role} must name one column")
    return mapping


ClaimsColumns = Annotated[
    dict[str, dict[str, Annotated[list[str], BeforeValidator(_parse_names)]]], AfterValidator(_validate_roles)
]
