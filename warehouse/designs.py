"""The design of each cohort: its settings, with the outcome's rules and the code lists resolved."""

import re
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Any

from warehouse.code_lists import ICD9_PATTERN, ICD10_PATTERN, CodeList, has_overlap, merge_code_lists, read_code_list
from warehouse.database import Connection, has_table, quote_literal
from warehouse.errors import UserError
from warehouse.icd_counterparts import add_counterparts
from warehouse.outcomes import DEFAULT_OUTCOME
from warehouse.settings import PRESETS, CohortSettings, Settings
from warehouse.study_directory import StudyDirectory

# A cancer's work-up is billed under cancer codes for up to about three months before its date of diagnosis.
CANCER_WORKUP_DAYS = 90


class Design(CohortSettings, frozen=True):
    """A cohort's settings. The outcome settings and `workup_days` hold their resolved values."""

    name: str
    base_cohort: str | None  # for a cutoff cohort, the cohort that it truncates at `data_through`
    outcome_title: str
    outcome_source: str
    is_cancer: bool
    outcome_codes: CodeList
    earlier_disease_codes: CodeList
    non_feature_codes: CodeList  # beside the outcome's codes and those of earlier disease
    resolved_code_lists: dict[str, CodeList]  # `code_lists`, with its CSV files read
    is_outcome_defined_in_icd9: bool
    is_claimed_outcome_earlier_disease: bool  # whether a confirmed claim of the outcome excludes a registry's case


@dataclass(frozen=True)
class CohortDefinition:
    settings: Settings  # those of a study whose only cohort is this one
    base_cohort: str | None = None


def read_designs(study: StudyDirectory) -> dict[str, Design]:
    """Return the designs of `main`, of the setting `cohorts` and of the cutoff cohorts, by name."""
    settings = study.read_settings()
    with study.connect() as connection:
        return resolve_designs(connection, settings, study.root)


def get_design(study: StudyDirectory, name: str) -> Design:
    designs = read_designs(study)
    if name not in designs:
        raise UserError(
            f"There is no cohort {name}. The cohorts are {', '.join(designs)}; "
            "the setting `cohorts` in dbt_project.yml defines them."
        )
    return designs[name]


def register_cutoff_cohort(study: StudyDirectory, base: str, day: date) -> str:
    """Add to every later build the cohort `base` as it would be had the data ended on `day`, and return its name."""
    base_design = get_design(study, base)
    if base_design.base_cohort:
        raise UserError(f"The cohort {base} already has a cutoff. Name the cohort {base_design.base_cohort} instead.")
    row = f"select {quote_literal(base)}, date '{day.isoformat()}'"
    with study.connect(write=True) as connection:
        connection.execute(f"insert into meta.cutoff_cohorts {row} except from meta.cutoff_cohorts")
    return format_cutoff_name(base, day)


def format_cutoff_name(base: str, day: date) -> str:
    return f"{base}_through_{day.isoformat().replace('-', '_')}"


def read_cohort_definitions(connection: Connection, settings: Settings) -> dict[str, CohortDefinition]:
    """Return every cohort's own settings. A cutoff cohort whose base is no longer in `settings` is left out."""
    definitions = {name: CohortDefinition(each) for name, each in settings.get_cohort_settings().items()}
    if has_table(connection, "meta", "cutoff_cohorts"):  # a read-only study may not have been migrated
        for base, day in connection.execute("from meta.cutoff_cohorts order by all").fetchall():
            if base in definitions:
                base_settings = definitions[base].settings
                cutoff = {"data_through": min(day, base_settings.data_through or day)}
                definitions[format_cutoff_name(base, day)] = CohortDefinition(
                    base_settings.model_copy(update=cutoff), base
                )
    return definitions


def resolve_designs(connection: Connection, settings: Settings, root: Path) -> dict[str, Design]:
    return {
        name: resolve_design(
            name, definition, root, _read_source_codes(connection, definition.settings.outcome_concepts or [])
        )
        for name, definition in read_cohort_definitions(connection, settings).items()
    }


def resolve_design(
    name: str, definition: CohortDefinition, root: Path, concept_source_codes: CodeList | None = None
) -> Design:
    settings = definition.settings
    outcome = settings.resolve_outcome(concept_source_codes)
    prior_cancer_ranges = settings.prior_cancer_codes
    # The paper's list belongs to its lung cancer study, which allows no work-up. With another outcome it is unset.
    has_paper_list = prior_cancer_ranges == PRESETS["paper"]["prior_cancer_codes"]
    is_paper_study = has_paper_list and outcome.name == DEFAULT_OUTCOME
    if prior_cancer_ranges is None or (has_paper_list and not is_paper_study):
        prior_cancer_codes = outcome.prior_cancer_codes
    else:
        prior_cancer_codes = add_counterparts({"icd9": prior_cancer_ranges})
    earlier_disease_codes = merge_code_lists([prior_cancer_codes, outcome.earlier_disease_codes])
    non_feature_codes = merge_code_lists(
        [
            # The setting replaces a cancer's list, as it did in format 1, and adds to that of another outcome.
            {} if outcome.is_cancer and settings.excluded_codes is not None else outcome.excluded_codes,
            {"icd9": settings.excluded_codes or []},
        ]
    )
    default_workup_days = CANCER_WORKUP_DAYS if outcome.is_cancer and not is_paper_study else 0
    resolved_settings: dict[str, Any] = {
        "outcome": outcome.name,
        "outcome_icd9": outcome.codes.get("icd9", []),
        "outcome_icd10": outcome.codes.get("icd10", []),
        "outcome_concepts": outcome.codes.get("concept", []),
        "outcome_sites": outcome.sites,
        "workup_days": default_workup_days if settings.workup_days is None else settings.workup_days,
    }
    # Validation would unset the resolved lists of lung cancer, which are the defaults of format 1.
    return Design.model_construct(
        **{key: getattr(settings, key) for key in CohortSettings.model_fields} | resolved_settings,
        name=name,
        base_cohort=definition.base_cohort,
        outcome_title=outcome.title,
        outcome_source=outcome.source,
        is_cancer=outcome.is_cancer,
        outcome_codes=outcome.codes,
        earlier_disease_codes=earlier_disease_codes,
        non_feature_codes=non_feature_codes,
        resolved_code_lists={key: read_code_list(root, key, value) for key, value in settings.code_lists.items()},
        is_outcome_defined_in_icd9=outcome.is_defined_in_icd9,
        is_claimed_outcome_earlier_disease=has_overlap(prior_cancer_codes, outcome.codes),
    )


def _read_source_codes(connection: Connection, concepts: list[str]) -> CodeList:
    """Return the ICD codes that the loaded OMOP conditions record as the source values of `concepts`."""
    if not concepts:
        return {}
    rows = connection.execute(
        "select distinct upper(trim(condition_source_value)) from raw.omop_condition_occurrence "
        f"where try_cast(condition_concept_id as bigint) in ({', '.join(concepts)}) order by all"
    )
    source_codes: CodeList = {}
    for (code,) in rows.fetchall():
        # E000 to E799 are ICD-10's endocrine diseases, and V codes are far more often ICD-9's.
        if code and re.fullmatch(ICD9_PATTERN, code) and not re.match("E[0-7]", code):
            source_codes.setdefault("icd9", []).append(code)
        elif code and re.fullmatch(ICD10_PATTERN, code):
            source_codes.setdefault("icd10", []).append(code)
    return source_codes
