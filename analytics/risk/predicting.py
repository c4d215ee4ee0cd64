"""`analytics predict risk`: each person's probability of the outcome within a horizon from a date."""

from dataclasses import replace
from datetime import date
from typing import get_args

import polars as pl

from analytics.progress import track_progress
from analytics.risk.cohorts import (
    CohortChoice,
    choose_cohort,
    read_unchanged_run_ids,
    require_current_claims,
    start_cohort_run,
)
from analytics.risk.drivers import compute_drivers
from analytics.risk.follow_up import (
    ALL_SPLITS,
    ValidationPeriod,
    build_survival_arrays,
    choose_comparison_periods,
    choose_validation_period,
    read_population_at_date,
    require_local_claims,
    validate_prediction_date,
)
from analytics.risk.gbd_baseline import BaselineIncidence, read_incidence
from analytics.risk.hazards import NamedHazards, choose_hazards, list_model_names
from analytics.risk.members import Members, read_feature_catalog
from analytics.risk.model_tables import record_coefficients, record_hazards
from analytics.risk.options import RiskModelName
from analytics.risk.prediction_options import RiskPredictionOptions
from analytics.risk.validation import (
    ValidationSample,
    record_missing_validation,
    record_validation,
    summarize_validation,
)
from analytics.run_history import RunRecord, read_runs
from analytics.summary import Summary, format_count
from models.risk.absolute_risk import FollowUp, HazardModel, Population, rescale_to_incidence
from models.risk.model_files import load_model
from warehouse.designs import Design, format_cutoff_name, get_design
from warehouse.errors import UserError
from warehouse.results.absolute_risk import AbsoluteRisk, RiskDriver
from warehouse.settings import MAIN_COHORT
from warehouse.study_directory import StudyDirectory


def predict_risk(study: StudyDirectory, options: RiskPredictionOptions) -> Summary:
    """Write `absolute_risks`, `risk_drivers` and the tables of the model, and validate the risks.

    With a cutoff cohort, the rates are fitted to that cohort, and the people of its base cohort are scored.
    """
    require_current_claims(study)
    require_local_claims(study)
    choice = choose_cohort(study, options.cohort)
    base_design = get_design(study, choice.base_name)
    date_warnings = validate_prediction_date(study, base_design, options.as_of)
    training_run = _find_training_run(study, choice, options)
    if options.fit_through:
        choice = choose_cohort(study, options.cohort, options.fit_through)
    elif not choice.fit_through and training_run.cohort != choice.name:
        choice = choose_cohort(study, choice.name, training_run.fit_through)
    sources = ["claims", "gbd"] if options.baseline == "forecast" else ["claims"]
    with (
        start_cohort_run(study, "absolute-risk", choice, options, sources=sources) as run,
        track_progress("Estimating risks", 4) as advance_progress,
    ):
        model = load_model(study.saved_models_directory / training_run.run_id)
        features = model.metadata.features
        incidence = read_incidence(study, choice.design, options, choice.fit_through) if "gbd" in sources else None
        run.simulated |= model.metadata.is_simulated
        run.add_inputs("claims", [base_design.name])
        run.add_parent(training_run.run_id)
        if not training_run.is_current:
            run.add_warnings(
                f"The model {training_run.model} is out of date, and so are these risks: its selection has been "
                "replaced, or Epimart's cohort rules have changed. Train it again to make them current."
            )
        run.add_warnings(*date_warnings)
        if incidence:
            run.add_inputs("gbd", [incidence.panel_id])
            for forecast_run_id in incidence.forecast_run_ids:
                run.add_parent(forecast_run_id)

        # The first of these gives the risks. An imported model has a second, which is validated beside it.
        variants = choose_hazards(study, run, choice.name, training_run, model, options)
        requested = variants[0]
        run.metadata |= {
            "model": requested.name,
            "model_run": training_run.run_id,
            "incidence": incidence.source if incidence else None,
            "hazard_sources": {variant.name: variant.source for variant in variants},
        }
        advance_progress()

        members = read_population_at_date(study, base_design.name, options.as_of, features)
        population, follow_up = build_survival_arrays(members, model)
        hazards = _apply_incidence(requested, incidence, members, population, options.as_of, options.years)
        risks = hazards.predict_risk(population, options.years)
        labels = {"as_of": pl.lit(options.as_of), "years": pl.lit(float(options.years))}
        run.write(AbsoluteRisk, members.rows.with_columns(risk=risks, model=pl.lit(requested.name), **labels))
        catalog = pl.concat(read_feature_catalog(study, name) for name in (base_design.name, choice.name))
        catalog = catalog.unique("feature")
        record_coefficients(study, run, training_run, model, catalog)
        for variant in variants:
            variant_hazards = hazards if variant is requested else variant.models.full
            record_hazards(run, variant.name, variant_hazards, population, options.years)
        advance_progress()
        drivers = compute_drivers(members, model, population, hazards, options.years, risks)
        drivers = drivers.join(catalog, on="feature", how="left")
        run.write(RiskDriver, drivers.with_columns(model=pl.lit(requested.name), **labels))
        advance_progress()

        def build_samples(period: ValidationPeriod) -> list[ValidationSample]:
            """Return one sample per variant."""
            people, arrays = members, (population, follow_up)
            if period.start_date != options.as_of:
                needs_everyone = incidence or any(variant.split == "all" for variant in variants)
                splits = ALL_SPLITS if needs_everyone else ["test"]
                people = read_population_at_date(study, base_design.name, period.start_date, features, splits, True)
                arrays = build_survival_arrays(people, model)
            return _build_validation_samples(variants, incidence, period, people, *arrays)

        periods = _choose_periods(study, base_design, options, choice.fit_through, incidence)
        if isinstance(periods, str):
            metrics = record_missing_validation(run, variants, options.as_of, options.years, periods)
        else:
            metrics = []
            for variant, *samples in zip(variants, *map(build_samples, periods), strict=True):
                metrics += record_validation(run, variant, samples, options.years)

    validation_text, table = summarize_validation(metrics)
    headline = (
        f"Estimated the {options.years:g}-year risk from {options.as_of} for "
        f"{format_count(len(risks), 'person', 'people')} with {requested.name}; the mean is {risks.mean():.2%}."
    )
    notes = [*choice.notes, *_describe_baselines(variants, incidence, training_run, choice.fit_through)]
    notes += [*run.warnings, "Risks are in absolute_risks, and the factors behind them in risk_drivers."]
    return Summary(headline + validation_text, table, notes, run.run_id)


def _choose_periods(
    study: StudyDirectory,
    design: Design,
    options: RiskPredictionOptions,
    fit_through: date | None,
    incidence: BaselineIncidence | None,
) -> list[ValidationPeriod] | str:
    """Return the period of the validation and then those that it is compared with, or why there is none.

    Risks from near the end of the data have no follow-up yet, so risks from an earlier date are validated.
    """
    period = choose_validation_period(study, design, options.as_of, options.years, fit_through)
    if isinstance(period, str):
        return period
    if incidence and period.start_date.year < incidence.first_year:
        return f"The incidence starts in {incidence.first_year}, after the last date with enough follow-up."
    others = choose_comparison_periods(study, design, period, options.years, fit_through)
    return [period, *(other for other in others if not incidence or incidence.has_rates(other.start_date, other.years))]


def _build_validation_samples(
    variants: list[NamedHazards],
    incidence: BaselineIncidence | None,
    period: ValidationPeriod,
    members: Members,
    population: Population,
    follow_up: FollowUp,
) -> list[ValidationSample]:
    """Return one sample per variant, of the people in its split. `incidence` applies to the first variant."""
    samples = []
    for variant in variants:
        hazards = variant.models
        if variant is variants[0]:
            rescaled = _apply_incidence(variant, incidence, members, population, period.start_date, period.years)
            hazards = replace(hazards, full=rescaled)
        rows = members.get_split_mask("test") if variant.split == "test" else slice(None)
        samples.append(ValidationSample.from_hazards(hazards, period, population[rows], follow_up[rows]))
    return samples


def _apply_incidence(
    hazards: NamedHazards,
    incidence: BaselineIncidence | None,
    members: Members,
    population: Population,
    start_date: date,
    years: float,
) -> HazardModel:
    """Return `hazards`, rescaled so that the people outside the test split have any given `incidence`."""
    if not incidence:
        return hazards.models.full
    age_band_edges, rates = incidence.compute_period_rates(start_date, years)
    reference_population = population[~members.get_split_mask("test")]
    return rescale_to_incidence(hazards.models.full, reference_population, years, age_band_edges, rates)


def _describe_baselines(
    variants: list[NamedHazards], incidence: BaselineIncidence | None, training_run: RunRecord, fit_through: date | None
) -> list[str]:
    notes = []
    if fit_through and not training_run.metadata.get("imported"):
        notes.append(f"Nothing after {fit_through} was used to fit it.")
    elif fit_through and any(variant.source == "study" for variant in variants):
        notes.append(f"Nothing after {fit_through} was used to fit its baseline rates in this study.")
    if incidence:
        notes.append(f"Baseline incidence is {incidence.source}, at the ages that it covers.")
    if len(variants) > 1 and not variants[0].is_recalibrated:
        notes.append(
            f"{variants[0].name} is the model as published. For risks at this study's own rates, pass "
            f"--model {variants[1].name}."
        )
    return notes


def _find_training_run(study: StudyDirectory, choice: CohortChoice, options: RiskPredictionOptions) -> RunRecord:
    """Return the newest current run of `options.model`, or of any risk model, in the cohort.

    With a cutoff date, it is a run in a cutoff cohort of that date or an earlier one, or an imported model that
    `options.model` names. Without one, the runs in cutoff cohorts are used only if the cohort itself has none.
    If none of these is current, it is the newest whose files and settings are unchanged.
    """
    base_name = choice.base_name
    newest_runs = {(run.cohort, run.model): run for run in reversed(read_runs(study, "risk_scores"))}.values()
    runs = [
        run
        for run in newest_runs
        if (options.model is None or options.model in list_model_names(run))
        and run.cohort == (format_cutoff_name(base_name, run.fit_through) if run.fit_through else base_name)
    ]
    command = f"analytics train {options.model or 'risk-dnn'}"
    command += f" --cohort {choice.name}" if choice.name != MAIN_COHORT else ""
    command += f" --fit-through {options.fit_through}" if options.fit_through else ""
    if options.model not in (None, *get_args(RiskModelName)):
        command = "analytics model import DIRECTORY" + (f" --cohort {base_name}" if base_name != MAIN_COHORT else "")
    if not runs:
        raise UserError(
            f"The cohort {choice.name} has no trained {options.model or 'risk model'}. Run `{command}` first."
        )
    if fit_through := options.fit_through or choice.fit_through:
        runs = [
            run
            for run in runs
            if (run.fit_through or date.max) <= fit_through or (options.model and run.metadata.get("imported"))
        ]
        if not runs:
            raise UserError(f"The trained models have seen data after {fit_through}. Run `{command}` first.")
        runs = [run for run in runs if run.fit_through == fit_through] or runs
    else:
        runs = [run for run in runs if run.cohort == choice.name] or runs
    unchanged_run_ids = read_unchanged_run_ids(study, base_name)
    if not (usable_runs := [run for run in runs if run.is_current or run.run_id in unchanged_run_ids]):
        raise UserError(f"The files or settings have changed since the model was trained. Run `{command}` again.")
    return max(usable_runs, key=lambda run: (run.is_current, run.run_id))
