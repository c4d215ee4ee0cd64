"""The baseline hazards of a risk model: those that were published with it, and those fitted to this study."""

from dataclasses import dataclass
from typing import Literal

from analytics.risk.follow_up import build_survival_arrays, read_landmark_sample
from analytics.risk.model_transfer import load_design
from analytics.risk.prediction_options import RiskPredictionOptions
from analytics.run_history import RunRecord, read_runs
from models.errors import DataError
from models.risk.absolute_risk import MIN_EVENT_COUNT, HazardModels, fit_hazard_models, validate_horizon
from models.risk.hazard_files import load_hazards, serialize_hazards
from models.risk.risk_model import RiskModel
from warehouse.atomic_write import write_files_atomically
from warehouse.errors import UserError
from warehouse.run_writer import RunWriter
from warehouse.study_directory import StudyDirectory

RECALIBRATED_SUFFIX = "-recalibrated"


@dataclass(frozen=True)
class NamedHazards:
    name: str  # the value of the column `model` in the results
    models: HazardModels
    source: Literal["study", "published"]
    is_recalibrated: bool
    split: Literal["test", "all"] = "test"  # the people who influenced neither the relative risks nor the rates


def list_model_names(training_run: RunRecord) -> list[str]:
    """Return the name of the run's model and, if it is imported, that of its recalibration."""
    name = training_run.model
    return [name, name + RECALIBRATED_SUFFIX] if training_run.metadata.get("imported") else [name]


def is_format_1(model: RiskModel) -> bool:
    return model.metadata.outcome_title is None


def choose_hazards(
    study: StudyDirectory,
    run: RunWriter,
    cohort_name: str,
    training_run: RunRecord,
    model: RiskModel,
    options: RiskPredictionOptions,
) -> list[NamedHazards]:
    """Return the hazards that `options` asks for, and then any that are to be validated beside them.

    Hazards that are fitted to this study are saved with `run`.
    """

    def prepare_study_hazards(name: str, is_recalibrated: bool) -> NamedHazards:
        if is_format_1(model):  # such a model has always had its rates fitted over the horizon alone
            hazards = fit_study_hazards(study, cohort_name, training_run, model, options.years)
        else:
            saved_hazards = find_saved_hazards(study, cohort_name, training_run, require_current=True)
            hazards = saved_hazards or fit_study_hazards(study, cohort_name, training_run, model)
            validate_horizon(options.years, hazards.full.max_years)
            write_files_atomically(run.model_directory, serialize_hazards(hazards))
        if not hazards.full.has_deaths:
            run.add_warnings(
                f"The data records no deaths, or fewer than {MIN_EVENT_COUNT}, so the risks by {name} suppose that "
                "nobody dies first."
            )
        return NamedHazards(name, hazards, "study", is_recalibrated)

    model_directory = study.saved_models_directory / training_run.run_id
    name = training_run.model
    recalibrated_name = list_model_names(training_run)[-1]
    if not (published_models := load_hazards(model_directory)):
        is_recalibrated = is_format_1(model) or name != recalibrated_name
        if is_recalibrated:
            run.add_warnings(f"{name} was saved without baseline hazards, so it is recalibrated to this study's rates.")
        return [prepare_study_hazards(recalibrated_name, is_recalibrated)]

    was_trained_here = load_design(model_directory).get("run_id") in {other.run_id for other in read_runs(study)}
    published = NamedHazards(name, published_models, "published", False, "test" if was_trained_here else "all")
    if options.baseline == "forecast":  # the caller rescales the first to the forecast incidence
        return [NamedHazards(recalibrated_name, published_models, "published", True), published]
    if options.model == recalibrated_name:
        recalibrated = prepare_study_hazards(recalibrated_name, True)
        return [recalibrated, published] if options.years <= published_models.full.max_years else [recalibrated]
    validate_horizon(options.years, published_models.full.max_years)
    if not published_models.full.has_deaths:
        run.add_warnings(f"{name} was published with no rate of death, so its risks suppose that nobody dies first.")
    try:
        return [published, prepare_study_hazards(recalibrated_name, True)]
    except (DataError, UserError) as error:
        run.add_warnings(f"There is no recalibrated model to compare with. {error}")
        return [published]


def find_saved_hazards(
    study: StudyDirectory, cohort_name: str, training_run: RunRecord, require_current: bool
) -> HazardModels | None:
    """Return the hazards that the newest prediction with the model of `training_run` fitted to the cohort, if any."""
    saved_hazards = (
        load_hazards(study.saved_models_directory / run.run_id)
        for run in read_runs(study, "absolute_risks")
        if (run.cohort, run.metadata.get("model_run")) == (cohort_name, training_run.run_id)
        and (run.is_current or not require_current)
    )
    return next(filter(None, saved_hazards), None)


def fit_study_hazards(
    study: StudyDirectory, cohort_name: str, training_run: RunRecord, model: RiskModel, years: float | None = None
) -> HazardModels:
    """Fit the rates of the outcome and of death to the people outside the test split, over `years` or all follow-up."""
    sample = read_landmark_sample(study, cohort_name, model.metadata.features)
    population, follow_up = build_survival_arrays(sample, model)
    person_ids = sample.rows["person_id"].rank("dense").to_numpy()
    training_mask = sample.get_split_mask("train") & (not training_run.metadata.get("imported"))
    return fit_hazard_models(population, follow_up, sample.rows["weight"].to_numpy(), person_ids, training_mask, years)
