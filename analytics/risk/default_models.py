"""The models of the default recipe, which are fitted to every feature."""

from analytics.progress import track_progress
from analytics.risk.model_fitting import FittedModel, RiskTrainingInput, describe_model, finalize_model
from analytics.risk.model_inputs import build_training_data, choose_inputs
from models.risk.linear_model import fit_linear_model
from models.risk.network import MAX_EPOCHS, fit_network
from models.risk.pruning import prune_model
from models.risk.risk_model import RiskModel
from models.risk.terms import encode_terms
from models.risk.trees import fit_default_trees


def fit_default_model(inputs: RiskTrainingInput) -> FittedModel:
    options = inputs.options
    with track_progress(f"Training {options.model}") as advance_progress:
        features = choose_inputs(inputs.training, inputs.catalog, inputs.keep)
        metadata = describe_model(inputs, features["feature"].to_list())
        data = build_training_data(inputs.training, features, metadata, inputs.run.seed)
        regression = fit_linear_model(data)
        details: dict[str, float] = {"input_count": features.height}
        loss_history = []
        match options.model:
            case "risk-logistic":
                model = prune_model(metadata, regression.scorer, data)
            case "risk-xgboost":
                predictors = inputs.validation.build_model_predictors(metadata)
                validation_terms = encode_terms(predictors, list(metadata.numeric_scales.values()))
                scorer = fit_default_trees(data, regression, validation_terms, inputs.validation.is_case)
                model = RiskModel(metadata, scorer)
            case "risk-dnn":
                network = fit_network(data, regression, options.epochs or MAX_EPOCHS, advance_progress)
                model = prune_model(metadata, network.scorer, data)
                details |= {"cross_weight": network.cross_weight, "hidden_weight": network.hidden_weight}
                loss_history = network.loss_history
    details["feature_count"] = len(model.metadata.features)
    return FittedModel(finalize_model(inputs, model), loss_history, details)
