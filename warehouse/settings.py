"""The study design: the `vars` of a study's dbt_project.yml, with their defaults and their rules."""

import difflib
import re
from collections.abc import Mapping
from datetime import date
from functools import partial
from typing import Annotated, Any, Literal, Self

import yaml
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    Field,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_validator,
)

from warehouse.code_lists import is_csv_path, normalize_system, validate_codes
from warehouse.column_mapping import ClaimsColumns
from warehouse.errors import UserError
from warehouse.outcomes import Outcome, read_outcome_catalog, resolve_outcome

MAIN_COHORT = "main"
CUTOFF_COHORT_PATTERN = r".*_through_\d{4}_\d\d_\d\d"
OUTCOME_SETTINGS = ("outcome", "outcome_sites", "outcome_icd9", "outcome_icd10", "outcome_concepts")
BURDEN_SETTINGS = ("burden_from", "burden_to", "burden_min_age", "burden_max_age", "burden_standard", "max_band_years")
# Format 1 wrote these lung cancer lists into every dbt_project.yml, so a setting that still has one counts as unset.
FORMAT_1_DEFAULTS = {
    "outcome_sites": ["C340-C349"],
    "outcome_icd9": ["162.2-162.9"],
    "prior_cancer_codes": ["140-172", "174-208", "V10.1"],
    "excluded_codes": ["140-208", "231", "235", "239", "V10"],
}
NULL_STRINGS = ("", "null", "none", "~")


def _parse_list(value: Any) -> Any:
    """Accept one value or a comma-separated string as a list."""
    if isinstance(value, Mapping):
        raise ValueError("it must be one value or a list")
    if isinstance(value, list | tuple):
        return [str(each).strip() for each in value]
    return [each.strip() for each in str(value if value is not None else "").split(",") if each.strip()]


def _parse_codes(value: Any) -> list[str]:
    """No code has a comma, so an item of a list can hold several too."""
    return _parse_list(",".join(_parse_list(value)))


def _validate_iso_date(value: Any) -> Any:
    if value is not None and not re.fullmatch(r"\d{4}-\d\d-\d\d", str(value)):
        raise ValueError("write the date as YYYY-MM-DD")
    return value


def _reject_boolean(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("it must be a number")
    return value


def _validate_outcome_name(name: str) -> str:
    if name not in (names := read_outcome_catalog()["outcomes"]):
        raise ValueError(
            f"the named outcomes are {', '.join(names)}. For another, set outcome_icd9, outcome_icd10 or "
            "outcome_concepts"
        )
    return name


def _parse_named_entries(value: Any, example: str) -> dict[str, Any]:
    """Validate a mapping from names, which may be any printable text."""
    if not isinstance(value or {}, Mapping):
        raise ValueError(f"it must be a mapping, such as {example}")
    entries = {str(name): entry for name, entry in (value or {}).items()}
    if not all(name and name == name.strip() and name.isprintable() for name in entries):
        raise ValueError("a name must be printable text with no space at either end")
    return entries


def _parse_code_lists(value: Any) -> dict[str, str | dict[str, list[str]]]:
    code_lists: dict[str, str | dict[str, list[str]]] = {}
    for name, definition in _parse_named_entries(value, "{copd: {icd9: 496, icd10: J44}}").items():
        if isinstance(definition, str) and is_csv_path(definition):
            code_lists[name] = definition
            continue
        if not isinstance(definition, Mapping) or not any(map(_parse_list, definition.values())):
            raise ValueError(f"{name} must be a CSV file or codes by system, such as {{icd9: 496, icd10: J44}}")
        codes_by_system: dict[str, list[str]] = {}
        for system_name, entries in definition.items():
            system, codes = normalize_system(str(system_name)), _parse_list(entries)
            validate_codes([code for code in codes if not is_csv_path(code)], system)
            codes_by_system.setdefault(system, []).extend(codes)
        code_lists[name] = codes_by_system
    return code_lists


def _parse_cohorts(value: Any) -> dict[str, dict[str, Any]]:
    cohorts = _parse_named_entries(value, "{long_lag: {lag_days: 730}}")
    for name, changes in cohorts.items():
        if name == MAIN_COHORT or re.fullmatch(CUTOFF_COHORT_PATTERN, name):
            raise ValueError(f"the name {name} is reserved for the settings themselves or for --fit-through")
        if not isinstance(changes or {}, Mapping):
            raise ValueError(f"{name} must be a mapping of settings, such as {{lag_days: 730}}")
    return {name: dict(changes or {}) for name, changes in cohorts.items()}


def _validate_ranges(settings: BaseModel, *name_pairs: tuple[str, str]) -> None:
    for first, last in name_pairs:
        bounds = getattr(settings, first), getattr(settings, last)
        if None not in bounds and bounds[0] > bounds[1]:
            raise ValueError(f"{first} is {'above' if first.endswith('age') else 'after'} {last}")


ParseList = BeforeValidator(_parse_list)
Names = Annotated[list[str], ParseList]
Codes = Annotated[list[str], BeforeValidator(_parse_codes)]
Icd9Codes = Annotated[Codes, AfterValidator(partial(validate_codes, system="icd9"))]
Icd10Codes = Annotated[Codes, AfterValidator(partial(validate_codes, system="icd10"))]
Concepts = Annotated[Codes, AfterValidator(partial(validate_codes, system="concept"))]
Sites = Annotated[Codes, AfterValidator(partial(validate_codes, system="site"))]
OptionalDate = Annotated[date | None, BeforeValidator(_validate_iso_date)]
Integer = Annotated[int, BeforeValidator(_reject_boolean)]
CareSettings = Annotated[list[Literal["inpatient", "outpatient"]], ParseList]


def _declare_setting(default: Any, description: str, **limits: Any) -> Any:
    return Field(default, description=description, **limits)


class CohortSettings(BaseModel, extra="forbid", frozen=True):
    """The settings that each cohort can change."""

    outcome: Annotated[str, AfterValidator(_validate_outcome_name)] | None = _declare_setting(
        None, "A named outcome, such as stroke. Any one outcome setting is enough; with none it is lung_cancer"
    )
    outcome_icd9: Icd9Codes | None = _declare_setting(None, "The outcome as ICD-9 codes")
    outcome_icd10: Icd10Codes | None = _declare_setting(None, "The outcome as ICD-10 codes")
    outcome_concepts: Concepts | None = _declare_setting(None, "The outcome as OMOP concept ids")
    outcome_sites: Sites | None = _declare_setting(None, "The outcome in a cancer registry, as ICD-O-3 sites")
    confirmation_window_days: Integer = _declare_setting(
        365, "The longest gap between an outpatient outcome claim and the one that confirms it", ge=0, le=36500
    )
    require_confirmation: bool = _declare_setting(True, "false if one outpatient claim is enough to make a case")
    cases_from: OptionalDate = _declare_setting(None, "The first index date; null for all the data")
    cases_to: OptionalDate = _declare_setting(None, "The last index date; null for all the data")
    min_age: Integer | None = _declare_setting(None, "The lowest age on the index date, in whole years", ge=0, le=150)
    max_age: Integer | None = _declare_setting(None, "The highest age on the index date, in whole years", ge=0, le=150)
    controls_per_case: Integer = _declare_setting(4, "Controls matched to each case", ge=1, le=100)
    control_pool: Literal["risk_set", "never_case"] = _declare_setting(
        "risk_set", "risk_set: no outcome by the index date; never_case: no outcome or earlier disease at any time"
    )
    match_on: Names = _declare_setting([], "Columns of persons to match on, beside sex and birth year")
    washout_days: Integer = _declare_setting(
        365, "Days of enrolment, covered by the claims, needed before the index date", ge=0, le=36500
    )
    enrolment_gap_days: Integer = _declare_setting(31, "Uncovered days that do not break a spell", ge=0, le=36500)
    prior_cancer_codes: Icd9Codes | None = _declare_setting(
        None, "ICD-9 codes of cancers that make a person ineligible; null to derive them from the outcome"
    )
    workup_days: Integer | None = _declare_setting(
        None, "Days before the index date in which earlier disease is ignored; null for 90 if a cancer", ge=0, le=36500
    )
    code_lists: Annotated[dict[str, str | dict[str, list[str]]], BeforeValidator(_parse_code_lists)] = _declare_setting(
        {}, "Named lists of codes, such as {copd: {icd9: 496, icd10: J44}, statins: statins.csv}"
    )
    required_code_lists: Names = _declare_setting([], "Code lists that a person must have had before the index date")
    excluded_code_lists: Names = _declare_setting([], "Code lists that a person must not have had before it")
    registry_from: OptionalDate = _declare_setting(None, "The registry's first day; null to infer it from its dates")
    registry_to: OptionalDate = _declare_setting(None, "The registry's last day; null to infer it from its dates")
    history_settings: CareSettings = _declare_setting(
        ["inpatient", "outpatient"], "The diagnoses and procedures that count as history", min_length=1
    )
    lookback_years: Integer = _declare_setting(10, "Years of history before the index date", ge=1, le=100)
    lag_days: Integer = _declare_setting(90, "Days before the index date that features leave out", ge=0)
    excluded_codes: Icd9Codes | None = _declare_setting(
        None, "ICD-9 codes that announce the outcome, and are never features; null to derive them from the outcome"
    )
    covariates: Names = _declare_setting([], "Columns of persons that are predictors")
    data_through: OptionalDate = _declare_setting(None, "Ignore everything after this day; null for all the data")
    validation_fraction: float = _declare_setting(0.1, "The share of people kept for validation", gt=0, lt=1)
    test_fraction: float = _declare_setting(0.2, "The share of people kept for testing", ge=0, lt=1)
    seed: Integer = _declare_setting(2021, "Decides the splits and the controls", ge=0, lt=2**31)

    @field_validator("*", mode="before")
    @classmethod
    def _parse_null(cls, value: Any) -> Any:
        """Values can arrive as typed, so that null is a string."""
        return None if isinstance(value, str) and value.strip().lower() in NULL_STRINGS else value

    @field_validator(*FORMAT_1_DEFAULTS)
    @classmethod
    def _unset_format_1_default(cls, value: list[str] | None, info: ValidationInfo) -> list[str] | None:
        return None if value == FORMAT_1_DEFAULTS[str(info.field_name)] else value

    @model_validator(mode="after")
    def _validate_consistency(self) -> Self:
        _validate_ranges(self, ("cases_from", "cases_to"), ("registry_from", "registry_to"), ("min_age", "max_age"))
        if self.validation_fraction + self.test_fraction >= 1:
            raise ValueError("validation_fraction and test_fraction leave nobody to train on")
        if self.lag_days >= self.lookback_years * 365:
            raise ValueError("lag_days covers all of lookback_years, which leaves no history")
        for name in [*self.required_code_lists, *self.excluded_code_lists]:
            if name not in self.code_lists:
                raise ValueError(f"code_lists has no list {name}; it has {', '.join(self.code_lists) or 'none'}")
            if name in self.required_code_lists and name in self.excluded_code_lists:
                raise ValueError(f"{name} is in both required_code_lists and excluded_code_lists")
        if self.outcome_sites or self.outcome:  # only these can contradict the other outcome settings
            self.resolve_outcome()
        return self

    def resolve_outcome(self, concept_source_codes: Mapping[str, list[str]] | None = None) -> Outcome:
        codes = {"icd9": self.outcome_icd9, "icd10": self.outcome_icd10, "concept": self.outcome_concepts}
        given_codes = {system: ranges for system, ranges in codes.items() if ranges}
        return resolve_outcome(self.outcome, given_codes, self.outcome_sites or [], concept_source_codes)


class Settings(CohortSettings, frozen=True):
    """The settings of the cohort `main`, and those of the whole study."""

    cohorts: Annotated[dict[str, dict[str, Any]], BeforeValidator(_parse_cohorts)] = _declare_setting(
        {}, "Further cohorts, each as changes to the settings above, such as {long_lag: {lag_days: 730}}"
    )
    event_models: Names = _declare_setting([], "The study's own dbt models that hold further events")
    icd10_from: OptionalDate = _declare_setting(
        None, "The day claims changed to ICD-10; null to tell it from each file"
    )
    max_rejected_share: float = _declare_setting(0.1, "The build fails above this share of rejected rows", ge=0, le=1)
    claims_columns: ClaimsColumns = _declare_setting(
        {}, "Your own extract's column names, such as {diagnoses: {code: [dx1, dx2]}}"
    )
    burden_from: Integer | None = _declare_setting(
        None, "The first year of burden tables and trends; null for all the data", ge=1000, lt=3000
    )
    burden_to: Integer | None = _declare_setting(
        None, "The last year of burden tables and trends; null for all the data", ge=1000, lt=3000
    )
    burden_min_age: Integer | None = _declare_setting(
        None, "The lowest age of burden tables and trends, such as 15; null for no limit", ge=0, le=150
    )
    burden_max_age: Integer | None = _declare_setting(
        None, "The highest age of burden tables and trends, such as 49; null for no limit", ge=0, le=150
    )
    burden_standard: Literal["GBD 2019", "GBD 2021", "WHO", "Segi"] | None = _declare_setting(
        None, "The standard population: GBD 2019, GBD 2021, WHO or Segi; null for the GBD round's own"
    )
    max_band_years: Integer = _declare_setting(
        20, "The widest age band that a rate is standardised over; an open band counts up to age 95", ge=1, le=150
    )

    @model_validator(mode="after")
    def _validate_burden_ranges(self) -> Self:
        _validate_ranges(self, ("burden_from", "burden_to"), ("burden_min_age", "burden_max_age"))
        return self

    def apply_changes(self, changes: Mapping[str, Any], context: str) -> Settings:
        """Return the settings of a study whose one cohort has `changes`, or raise `UserError` prefixed with `context`.

        Any outcome setting replaces all of them, and `code_lists` adds to the study's lists.
        """
        for name in changes.keys() & (Settings.model_fields.keys() - CohortSettings.model_fields.keys()):
            raise UserError(f"{context}: {name} applies to the whole study, so a cohort cannot change it.")
        values = self.model_dump(exclude_defaults=True, exclude={"cohorts"})
        if changes.keys() & OUTCOME_SETTINGS:
            values = {name: value for name, value in values.items() if name not in OUTCOME_SETTINGS}
        values |= changes
        if isinstance(changes.get("code_lists"), Mapping):
            values["code_lists"] = self.code_lists | changes["code_lists"]
        return validate_settings(values, context)

    def get_cohort_settings(self, context: str = "dbt_project.yml") -> dict[str, Settings]:
        """Return the settings of `main` and of each entry of `cohorts`, by name."""
        return {
            name: self.apply_changes(changes, f"{context}: cohorts.{name}")
            for name, changes in {MAIN_COHORT: {}, **self.cohorts}.items()
        }

    def get_fingerprint_settings(self, source: str) -> dict[str, Any]:
        """Return the non-default settings that affect the marts of `source`."""
        changed = self.model_dump(mode="json", exclude_defaults=True, exclude={"claims_columns"})
        names_by_source = {
            "claims": changed.keys() - BURDEN_SETTINGS,
            "gbd": {*BURDEN_SETTINGS, "max_rejected_share"},
            "images": {"seed", "max_rejected_share"},
        }
        return {name: value for name, value in changed.items() if name in names_by_source[source]}


PRESETS: dict[str, dict[str, Any]] = {
    "default": {},
    "paper": {
        "cases_from": "2000-01-01",
        "cases_to": "2009-12-31",
        "control_pool": "never_case",
        "washout_days": 0,
        "enrolment_gap_days": 0,
        "prior_cancer_codes": ["140-162.0", "163-208"],
        "history_settings": ["outpatient"],
        "lag_days": 0,
    },
}


def validate_settings(values: Mapping[str, Any], context: str, allow_unknown: bool = False) -> Settings:
    """Convert `values` to `Settings`, or raise `UserError` for the first invalid one, prefixed with `context`.

    `allow_unknown` accepts the vars of the user's own dbt models, except names that resemble a setting's.
    """
    setting_names = list(Settings.model_fields)
    for name in values.keys() - setting_names:
        close_matches = difflib.get_close_matches(str(name).lower(), setting_names, 1, 0.8 if allow_unknown else 0.5)
        if close_matches or not allow_unknown or name == "epimart":
            hint = (
                f"Did you mean {close_matches[0]}?"
                if close_matches
                else f"The settings are {', '.join(setting_names)}."
            )
            raise UserError(f"{context}: there is no setting {name}. {hint}")
    try:
        settings = Settings(**{name: values[name] for name in setting_names if name in values})
    except ValidationError as error:
        first_error = error.errors()[0]
        problem = first_error["msg"].removeprefix("Value error, ").replace("Input should", "it should")
        prefix = (
            f"{first_error['loc'][0]} cannot be {values[str(first_error['loc'][0])]}: " if first_error["loc"] else ""
        )
        raise UserError(f"{context}: {prefix}{problem}.") from None
    if settings.cohorts:
        settings.get_cohort_settings(context)
    return settings


def parse_assignment(text: str) -> tuple[str, Any]:
    """Parse NAME=VALUE. Scalars stay strings, because YAML would read the code 010 as the octal number 8."""
    name, equals, value = (part.strip() for part in text.partition("="))
    if not equals:
        raise UserError(f"--set takes NAME=VALUE, such as lag_days=180, not {text}.")
    try:
        return name, None if value.lower() in ("", "null", "none") else yaml.load(value, yaml.BaseLoader)
    except yaml.YAMLError:
        raise UserError(f"--set {name}: {value} is not a value, a [list] or a {{mapping}}.") from None
