"""`analytics train risk-dnn`, `risk-xgboost` and `risk-logistic`."""

from dataclasses import replace

import numpy as np
from threadpoolctl import threadpool_limits

from analytics.risk.cohorts import choose_cohort, start_cohort_run
from analytics.risk.cross_validation import record_cross_validation
from analytics.risk.default_models import fit_default_model
from analytics.risk.feature_names import match_features
from analytics.risk.members import read_cohort, read_feature_catalog
from analytics.risk.model_fitting import FittedModel, RiskTrainingInput
from analytics.risk.options import RiskTrainingOptions
from analytics.risk.paper_models import fit_paper_model, record_depth_metrics
from analytics.risk.scoring import record_model
from analytics.risk.selection import ensure_selection, select_in_training_split
from analytics.summary import Summary, format_count
from models.risk.risk_model import RiskModel
from warehouse.results.risk import RiskLoss
from warehouse.run_writer import RunWriter
from warehouse.study_directory import StudyDirectory


def train_risk(study: StudyDirectory, options: RiskTrainingOptions) -> Summary:
    """Select factors unless a selection is current, fit `options.model`, and evaluate it."""
    choice = choose_cohort(study, options.cohort, options.fit_through)
    with start_cohort_run(study, options.model, choice, options) as run:
        if options.model == "risk-dnn":
            run.metadata["device"] = _choose_device_name(options)
        cohort = read_cohort(study, choice.name)
        catalog = read_feature_catalog(study, choice.name)
        selection = ensure_selection(study, choice, cohort, catalog, options, run.seed)
        run.add_parent(selection.run_id)
        inputs = RiskTrainingInput(study, run, options, choice, cohort, catalog, selection.factors, selection.keep)
        fit = _fit_model(inputs)
        run.metadata |= {"selection": selection.run_id, "factors": selection.factors}
        _record_fit(run, options.model, fit)
        metrics = record_model(run, options.model, fit.model, cohort, study=study)
        headline = _format_headline(inputs, fit) + ("" if metrics is None else " On the test split:")
        notes = list(choice.notes)
        if options.folds:
            validation = record_cross_validation(
                study, run, options.model, cohort, lambda mask: _refit_model(inputs, mask), options.folds
            )
            notes.append(validation.note)
            if metrics is None:
                metrics = validation.metrics
                headline += " By cross-validation:"
        if options.depths:
            record_depth_metrics(inputs, fit.model)
        if not fit.model.metadata.features:
            run.add_warnings("The model has no factor, so its scores reflect only the matching and the years observed.")
        if not cohort.get_split_mask("validation").any():
            run.add_warnings("The validation split has no case, so the threshold comes from the training split.")
        if metrics is None:
            run.add_warnings("The test split has no case to judge the model by. Pass --folds 5 to cross-validate it.")
    for path in inputs.checkpoint_paths:
        path.unlink(missing_ok=True)
    note = "Scores are in risk_scores. They rank people; `analytics predict risk` gives probabilities."
    return Summary(headline, metrics, [*notes, *run.warnings, note], run.run_id)


def _choose_device_name(options: RiskTrainingOptions) -> str:
    """The default network is too small to gain from a GPU, so it runs on the CPU and does not import PyTorch."""
    if options.recipe == "default":
        return "cpu"
    from models.devices import choose_device

    return choose_device(options.device).type


def _fit_model(inputs: RiskTrainingInput) -> FittedModel:
    if inputs.options.recipe == "paper":
        return fit_paper_model(inputs)
    # The dense matrices are small, so more BLAS threads gain nothing, and they spin when the cores are busy.
    with threadpool_limits(1, "blas"):
        return fit_default_model(inputs)


def _refit_model(inputs: RiskTrainingInput, row_mask: np.ndarray) -> RiskModel:
    """Repeat the whole fit, and any selection that it depends on, on the cohort's rows in `row_mask`."""
    inputs = replace(inputs, cohort=inputs.cohort.filter_rows(row_mask))
    features = inputs.training.features["feature"].unique().to_list()
    inputs = replace(inputs, keep=[name for name in inputs.keep if match_features(name, features)])
    if inputs.options.recipe == "paper":
        table, selection = select_in_training_split(inputs.cohort, inputs.catalog, inputs.keep, True, inputs.run.seed)
        inputs = replace(inputs, factors=sorted(table.catalog["feature"].filter(selection.selected_mask)))
    return _fit_model(inputs).model


def _record_fit(run: RunWriter, model_name: str, fit: FittedModel) -> None:
    run.metadata |= fit.details | {"threshold": fit.model.metadata.threshold}
    if model_name == "risk-dnn":
        run.metadata["epochs"] = len(fit.loss_history)
        rows = [
            {"model": model_name, "epoch": epoch, "training_loss": training_loss, "held_out_loss": held_out_loss}
            for epoch, (training_loss, held_out_loss) in enumerate(fit.loss_history, 1)
        ]
        run.write(RiskLoss, rows)


def _format_headline(inputs: RiskTrainingInput, fit: FittedModel) -> str:
    model_name = inputs.options.model
    factor_count = format_count(len(inputs.factors), "factor") if inputs.factors else "no factor"
    if inputs.options.recipe == "default":
        feature_count = format_count(fit.details["input_count"], "feature")
        return f"Trained {model_name} on {feature_count}, and selected {factor_count} to report."
    if inputs.factors:
        return f"Trained {model_name} on {factor_count}: {', '.join(inputs.factors)}."
    return f"Trained {model_name} on no factor, since none was selected."
