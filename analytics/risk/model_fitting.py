"""The steps that come before and after the fit of every risk model: its metadata, its calibration and its threshold."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import polars as pl

from analytics.risk.cohorts import CohortChoice
from analytics.risk.members import Members
from analytics.risk.options import RiskTrainingOptions
from analytics.risk.scoring import compute_scores
from models.metrics import compute_youden_threshold
from models.risk.calibration import fit_calibration
from models.risk.features import fit_numeric_scale
from models.risk.risk_model import RiskModel, RiskModelMetadata
from warehouse.run_writer import RunWriter
from warehouse.study_directory import StudyDirectory


@dataclass(frozen=True)
class RiskTrainingInput:
    """The input of a fit, which reads `training` and `validation` and no other member of `cohort`."""

    study: StudyDirectory
    run: RunWriter
    options: RiskTrainingOptions
    choice: CohortChoice
    cohort: Members
    catalog: pl.DataFrame
    factors: list[str]  # the selected features
    keep: list[str]
    checkpoint_paths: list[Path] = field(default_factory=list)  # deleted once the run is stored

    @cached_property
    def training(self) -> Members:
        return self.cohort.filter_rows(self.cohort.get_split_mask("train"))

    @cached_property
    def validation(self) -> Members:
        return self.cohort.filter_rows(self.cohort.get_split_mask("validation"))


@dataclass(frozen=True)
class FittedModel:
    model: RiskModel
    loss_history: Sequence[tuple[float, float | None]] = ()  # the training and held-out loss after each epoch
    details: dict[str, Any] = field(default_factory=dict)  # recorded with the run


def describe_model(inputs: RiskTrainingInput, features: Sequence[str]) -> RiskModelMetadata:
    """Return the metadata of an untrained model. The scales of numeric features are fitted to the training split."""
    numeric_features = set(inputs.catalog.filter("is_numeric")["feature"])
    return RiskModelMetadata(
        name=inputs.options.model,
        binary_features=[feature for feature in features if feature not in numeric_features],
        numeric_scales={
            feature: fit_numeric_scale(inputs.training.get_numeric_values(feature), inputs.training.person_ids)
            for feature in features
            if feature in numeric_features
        },
        is_paper_recipe=inputs.options.recipe == "paper",
        uses_terms=inputs.options.recipe == "default",
        history_settings=inputs.choice.history_settings,
        outcome_title=inputs.choice.design.outcome_title,
        is_simulated=inputs.run.simulated,
    )


def finalize_model(inputs: RiskTrainingInput, model: RiskModel) -> RiskModel:
    """Add the code lists, and from the validation split the Youden threshold and the default recipe's Platt scaling."""
    metadata = replace(model.metadata, code_lists=inputs.choice.get_code_lists(model.metadata.features))
    has_validation_rows = not inputs.validation.rows.is_empty()
    members = inputs.validation if has_validation_rows else inputs.training
    if has_validation_rows and not metadata.is_paper_recipe:
        log_odds = model.predict_log_odds(members.build_model_predictors(metadata))
        slope, intercept = fit_calibration(log_odds, members.is_case)
        metadata = replace(metadata, calibration_slope=slope, calibration_intercept=intercept)
    threshold = compute_youden_threshold(members.is_case, compute_scores(RiskModel(metadata, model.scorer), members))
    return RiskModel(replace(metadata, threshold=threshold), model.scorer)
