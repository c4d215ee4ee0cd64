"""Comparing an exported model's design and features with those of the study that imports it."""

import json
from collections.abc import Mapping, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any

from analytics.risk.cohorts import CohortChoice
from analytics.risk.feature_names import get_feature_kind
from analytics.risk.follow_up import has_local_claims
from analytics.risk.members import read_feature_catalog
from analytics.summary import format_count
from models.risk.risk_model import RiskModelMetadata
from warehouse.code_lists import RANGE_SYNTAX, SYSTEM_TITLES, has_overlap, merge_code_lists
from warehouse.errors import UserError
from warehouse.files.kinds import normalize_header
from warehouse.study_directory import StudyDirectory

DESIGN_FILE = "design.json"
# The keys of a run's `cohort_design` that are exported and compared. None is a count, or a path.
DESIGN_KEYS = (
    *("outcome_title", "outcome_codes", "outcome_sites", "case_source", "require_confirmation"),
    *("confirmation_window_days", "earlier_disease_codes", "non_feature_codes", "workup_days", "min_age", "max_age"),
    *("washout_days", "enrolment_gap_days", "required_code_lists", "excluded_code_lists", "match_on"),
    *("controls_per_case", "control_pool", "cases_from", "cases_to", "history_settings", "lookback_years", "lag_days"),
)
EVENT_SOURCES = ("drug", "procedure", "measurement")  # each is both a kind of feature and a source of events
MAX_LISTED_FEATURES = 20
UNRECORDED_REASON = "no loaded record has it"


def describe_design(run_id: str, cohort_design: Mapping[str, Any]) -> dict[str, Any]:
    """Return the content of design.json, from a run's `cohort_design`."""
    design = {key: cohort_design[key] for key in DESIGN_KEYS}
    years = " to ".join(str(cohort_design[key])[: len("YYYY")] for key in ("claims_from", "claims_to"))
    return json.loads(json.dumps({"run_id": run_id, **design, "claims_years": years}, default=str))


def serialize_design(design: Mapping[str, Any]) -> dict[str, bytes]:
    return {DESIGN_FILE: (json.dumps(design, indent=2) + "\n").encode()} if design else {}


def load_design(directory: Path) -> dict[str, Any]:
    """Return the design in `directory`, which is empty for a model of format 1."""
    path = directory / DESIGN_FILE
    try:
        design = json.loads(path.read_bytes()) if path.exists() else {}
    except ValueError, RecursionError:
        design = None
    if not isinstance(design, dict) or not isinstance(design.get("run_id", ""), str):
        raise UserError(f"{path} is not a valid design. Copy or export the model again.")
    return design


def list_design_differences(
    metadata: RiskModelMetadata, exported_design: Mapping[str, Any], local_design: Mapping[str, Any]
) -> list[str]:
    """Return warnings that name each setting with another value in this study."""
    warnings = []
    if metadata.outcome_title not in (None, local_design["outcome_title"]):
        warnings.append(
            f"The model was trained for the outcome {metadata.outcome_title}, and this cohort's is "
            f"{local_design['outcome_title']}."
        )
    if not exported_design:
        return [*warnings, "The export has no design, so check yourself that its outcome and population match these."]
    differences = [
        f"{key} is {_format_setting(exported_design[key])} there and {_format_setting(value)} here"
        for key, value in local_design.items()
        if key not in ("run_id", "outcome_title") and exported_design.get(key, value) != value
    ]
    if differences:
        warnings.append(f"The model's study has another design: {'; '.join(differences)}.")
    return warnings


def validate_feature_definitions(study: StudyDirectory, metadata: RiskModelMetadata, choice: CohortChoice) -> None:
    """Raise `UserError` if other settings would make the cohort's features match the model's."""
    if missing_names := choice.history_settings.keys() - metadata.history_settings.keys():
        raise UserError(f"The model's history_settings lack {min(missing_names)}. Copy or export the model again.")
    code_lists = choice.get_code_lists(metadata.features)
    required_settings = [
        *(
            f"{name}: {metadata.history_settings[name]}"
            for name, value in choice.history_settings.items()
            if metadata.history_settings[name] != value
        ),
        *(
            f"code_lists.{name}: {json.dumps(codes)}"
            for name, codes in metadata.code_lists.items()
            if code_lists.get(name) != codes
        ),
    ]
    covariates = {_get_covariate_name(each) for each in metadata.features if get_feature_kind(each) == "covariate"}
    if covariates and has_local_claims(study):  # naming a column that persons lacks would stop the build
        covariates &= set(study.query_dataframe("select distinct name from intermediate.int_person_attributes")["name"])
    if not covariates <= set(map(normalize_header, choice.design.covariates)):
        required_settings.append(f"covariates: [{', '.join(sorted({*covariates, *choice.design.covariates}))}]")
    if required_settings:
        raise UserError(
            f"The model's features are not computed as in the cohort {choice.name}. Set "
            f"{' and '.join(required_settings)} in dbt_project.yml, and build again."
        )


def find_unavailable_features(study: StudyDirectory, features: Sequence[str], choice: CohortChoice) -> dict[str, str]:
    """Return the reason for each of `features` that nobody in the cohort's data can have, in the same order."""
    design = choice.design
    available_features = set(read_feature_catalog(study, choice.name)["feature"])
    available_kinds = set(map(get_feature_kind, available_features))
    sources = set(study.query_dataframe("from marts.source_coverage where cohort = ?", [choice.name])["source"])
    covariates = set(map(normalize_header, design.covariates))
    reserved_codes = merge_code_lists([design.outcome_codes, design.earlier_disease_codes, design.non_feature_codes])

    def explain_absence(feature: str) -> str:
        kind, _, code = feature.partition(":")
        if kind == "covariate":
            name = _get_covariate_name(feature)
            return f"{name} has other values here" if name in covariates else f"persons has no column {name}"
        if kind in EVENT_SOURCES and kind not in sources:
            return f"no {kind} records are loaded"
        if kind in RANGE_SYNTAX and has_overlap({kind: [code]}, reserved_codes):
            return "this cohort's outcome rules exclude it from the features"
        if kind in SYSTEM_TITLES and kind not in available_kinds:
            return f"the data has no {SYSTEM_TITLES[kind]} codes"
        return UNRECORDED_REASON

    return {feature: explain_absence(feature) for feature in features if feature not in available_features}


def describe_unavailable_features(reasons: Mapping[str, str]) -> list[str]:
    """Return one warning per reason. The reason that a larger study could remove comes last."""
    warnings = []
    sorted_features = sorted(reasons, key=lambda feature: (reasons[feature] == UNRECORDED_REASON, reasons[feature]))
    for reason, group in groupby(sorted_features, reasons.get):
        features = list(group)
        names = format_feature_list(features)
        count = format_count(len(features), "feature")
        if reason == UNRECORDED_REASON:
            warnings.append(f"No loaded record has {count} of the model: {names}.")
        else:
            warnings.append(f"This data can never have {count} of the model, because {reason}: {names}.")
    return warnings


def format_feature_list(features: Sequence[str]) -> str:
    omitted_count = len(features) - MAX_LISTED_FEATURES
    return ", ".join(features[:MAX_LISTED_FEATURES]) + (f" and {omitted_count:,} more" if omitted_count > 0 else "")


def _get_covariate_name(feature: str) -> str:
    return feature.removeprefix("covariate:").partition("=")[0]


def _format_setting(value: object) -> str:
    return "unset" if value in (None, [], "") else json.dumps(value, ensure_ascii=False)
