"""Exporting a risk model from one study, and importing it into another for external validation."""

import re
from pathlib import Path

from analytics.progress import track_progress
from analytics.risk.cohorts import choose_cohort, read_unchanged_run_ids, require_current_claims, start_cohort_run
from analytics.risk.follow_up import has_local_claims
from analytics.risk.hazards import (
    RECALIBRATED_SUFFIX,
    find_saved_hazards,
    fit_study_hazards,
    is_format_1,
    list_model_names,
)
from analytics.risk.members import read_cohort
from analytics.risk.model_tables import count_training_persons, rank_features
from analytics.risk.model_transfer import (
    describe_design,
    describe_unavailable_features,
    find_unavailable_features,
    format_feature_list,
    list_design_differences,
    load_design,
    serialize_design,
    validate_feature_definitions,
)
from analytics.risk.prediction_options import ModelExportOptions, ModelImportOptions
from analytics.risk.scoring import SPLIT_GROUPS, record_model
from analytics.run_history import RunRecord, read_runs
from analytics.runs import translate_data_errors
from analytics.summary import Summary
from models.errors import DataError
from models.risk.absolute_risk import MIN_EVENT_COUNT, HazardModels
from models.risk.hazard_files import load_hazards, serialize_hazards
from models.risk.model_files import load_model, save_model, serialize_model
from models.risk.risk_model import RiskModel
from models.risk.tree_statistics import remove_node_statistics
from warehouse.atomic_write import validate_empty_directory, write_files_atomically
from warehouse.errors import UserError
from warehouse.results.absolute_risk import UnavailableFeature
from warehouse.results.risk import RiskScore
from warehouse.study_directory import StudyDirectory

MODEL_NAME_PATTERN = r"[\w.-]{1,60}"
RESERVED_NAME_PREFIXES = ("risk-", "image-", "forecast", "select", "absolute-risk", "estimate")


def export_model(
    study: StudyDirectory, model_name: str, output_directory: Path, options: ModelExportOptions
) -> Summary:
    """Write the features, weights, baseline hazards and design of the newest run of `model_name`."""
    run = _find_exported_run(study, model_name, options.cohort)
    validate_empty_directory(output_directory)
    notes = [] if run.is_current else ["It is out of date: its files, settings or selection have changed."]
    saved_directory = study.saved_models_directory / run.run_id
    is_imported = bool(run.metadata.get("imported"))
    with translate_data_errors():
        model = load_model(saved_directory)
        if not options.small_counts:
            _validate_person_counts(study, run, model)
        if is_imported and model_name == run.model:
            hazards = load_hazards(saved_directory) or "it was imported without them"
            design = load_design(saved_directory)
        else:
            hazards = _prepare_study_hazards(study, run, model)
            design = (
                describe_design(run.run_id, run.metadata["cohort_design"]) if "cohort_design" in run.metadata else {}
            )
    files = remove_node_statistics(serialize_model(model)) | serialize_design(design)
    if isinstance(hazards, str):
        notes.append(f"It has no baseline hazards, so another study can only recalibrate it: {hazards.rstrip('.')}.")
    else:
        files |= serialize_hazards(hazards)
    write_files_atomically(output_directory, files)
    notes.append(f"Next, in another study: analytics model import {output_directory}")
    return Summary(f"Wrote {model_name} to {output_directory}.", notes=notes)


def import_model(study: StudyDirectory, model_directory: Path, options: ModelImportOptions) -> Summary:
    """Save the exported model in `model_directory` in this study, and score any matched sets of a cohort with it."""
    with translate_data_errors():
        model = load_model(model_directory)
        hazards = load_hazards(model_directory)
    design = load_design(model_directory)
    model_name = options.name or f"external-{model.metadata.name}"
    is_reserved = model_name.startswith(RESERVED_NAME_PREFIXES) or model_name.endswith(RECALIBRATED_SUFFIX)
    if is_reserved or not re.fullmatch(MODEL_NAME_PATTERN, model_name):
        raise UserError("Give the model a --name of letters, digits and dashes that is not one of Epimart's own.")
    choice = choose_cohort(study, options.cohort)
    validate_feature_definitions(study, model.metadata, choice)
    with start_cohort_run(study, model_name, choice, options) as run:
        run.metadata |= {"imported": True, "factors": model.metadata.features}
        run.simulated |= model.metadata.is_simulated
        write_files_atomically(
            run.model_directory, serialize_design(design) | (serialize_hazards(hazards) if hazards else {})
        )
        local_design = describe_design(run.run_id, run.metadata["cohort_design"])
        run.add_warnings(*list_design_differences(model.metadata, design, local_design))
        reasons = find_unavailable_features(study, rank_features(model), choice)
        run.add_warnings(*describe_unavailable_features(reasons))
        rows = [{"model": model_name, "feature": feature, "reason": reason} for feature, reason in reasons.items()]
        run.write(UnavailableFeature, rows)
        if not hazards:
            run.add_warnings(
                f"The export has no baseline hazards, so its absolute risks will be those of "
                f"{model_name}{RECALIBRATED_SUFFIX}, at this study's own rates."
            )
        if study.query_dataframe("from marts.cohort where cohort = ? limit 1", [choice.name]).is_empty():
            save_model(model, run.model_directory)
            run.write(RiskScore, [])  # this table is how other commands find a risk model
            headline = f"Imported {model_name}. The cohort has no cases, so there are no matched sets to score."
            metrics = None
        else:
            cohort = read_cohort(study, choice.name, model.metadata.features)
            metrics = record_model(run, model_name, model, cohort, SPLIT_GROUPS | {"all": list(SPLIT_GROUPS)})
            headline = f"Scored the cohort with {model_name}. On all of it:"
    notes = list(run.warnings)
    if reasons:
        notes.append("Everyone is scored without those features, which biases the risks. unavailable_features has all.")
    notes.append(f"Next: analytics predict risk --model {model_name} --as-of DATE --years N")
    return Summary(headline, metrics, notes, run.run_id)


def _find_exported_run(study: StudyDirectory, model_name: str, cohort_name: str) -> RunRecord:
    runs = [run for run in read_runs(study, "risk_scores") if model_name in list_model_names(run)]
    if not runs:
        raise UserError(f"This study has no trained {model_name}. Run `analytics train {model_name}` first.")
    if not (cohort_runs := [run for run in runs if run.cohort == cohort_name]):
        cohort_names = " or ".join(sorted({str(run.cohort) for run in runs}))
        raise UserError(f"The cohort {cohort_name} has no trained {model_name}. Pass --cohort {cohort_names}.")
    return cohort_runs[0]


def _validate_person_counts(study: StudyDirectory, run: RunRecord, model: RiskModel) -> None:
    """Raise `UserError` if the weight of a feature was fitted to fewer people than the report would show."""
    person_counts = count_training_persons(study, run, model)
    if rare_features := [feature for feature, count in person_counts.items() if count < MIN_EVENT_COUNT]:
        raise UserError(
            f"Fewer than {MIN_EVENT_COUNT} training people have {format_feature_list(rare_features)}, so the weights "
            f"of {run.model} would describe them. Train it with the default recipe and without those features in "
            "--keep, or pass --small-counts if the export stays where the data may go."
        )


def _prepare_study_hazards(study: StudyDirectory, run: RunRecord, model: RiskModel) -> HazardModels | str:
    """Return the hazards that a prediction saved, or else fit them as it would. If neither is possible, return why."""
    cohort_name = str(run.cohort)
    if is_format_1(model) and not run.metadata.get("imported"):
        return "an earlier release saved it. Train it again to export them"
    if hazards := find_saved_hazards(study, cohort_name, run, require_current=False):
        return hazards
    if not has_local_claims(study):
        return "they need the claims of people outside the cohort, which are on Spark"
    try:
        require_current_claims(study)
        base_name = choose_cohort(study, cohort_name).base_name
        if not run.is_current and run.run_id not in read_unchanged_run_ids(study, base_name):
            return "the files or settings have changed since it was trained. Train it again to export them"
        with track_progress("Fitting baseline hazards"):
            return fit_study_hazards(study, cohort_name, run, model)
    except (DataError, UserError) as error:
        return str(error)[0].lower() + str(error)[1:]
