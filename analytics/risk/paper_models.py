"""The models of `--recipe paper`, which are fitted to the selected factors."""

import hashlib

import numpy as np

from analytics.progress import track_progress
from analytics.risk.model_fitting import FittedModel, RiskTrainingInput, describe_model, finalize_model
from analytics.risk.scoring import compute_metrics, compute_scores
from models.risk.regression import fit_logistic_regression
from models.risk.risk_model import NetworkScorer, RiskModel, Scorer
from models.risk.trees import fit_paper_trees
from warehouse.results.risk import DepthMetric

PAPER_LAYER_COUNT = 9  # the paper counts the input and the output as layers
SEPARATION_RIDGE = 1e-6  # keeps the coefficient of a factor that only cases have finite


def fit_paper_model(inputs: RiskTrainingInput, layer_count: int = PAPER_LAYER_COUNT) -> FittedModel:
    metadata = describe_model(inputs, inputs.factors)
    x = metadata.encode_predictors(inputs.training.build_model_predictors(metadata))
    y = inputs.training.is_case
    losses: list[float] = []
    scorer: Scorer
    match inputs.options.model:
        case "risk-logistic":
            design_matrix = np.column_stack([x, np.ones(len(x))])
            scorer = NetworkScorer(fit_logistic_regression(design_matrix, y, ridge=SEPARATION_RIDGE).coefficients)
        case "risk-xgboost":
            with track_progress("Growing trees"):
                scorer = fit_paper_trees(x, y, inputs.run.seed)
        case "risk-dnn":
            scorer, losses = _train_network(inputs, x, y, layer_count)
    return FittedModel(finalize_model(inputs, RiskModel(metadata, scorer)), [(loss, None) for loss in losses])


def record_depth_metrics(inputs: RiskTrainingInput, deepest_model: RiskModel) -> None:
    """Write the test metrics of the paper's network at each depth."""
    cohort = inputs.cohort
    test_mask = cohort.get_split_mask("test")
    for layer_count in range(1, PAPER_LAYER_COUNT + 1):
        model = deepest_model if layer_count == PAPER_LAYER_COUNT else fit_paper_model(inputs, layer_count).model
        scores = compute_scores(model, cohort)
        metrics = compute_metrics(scores, model.metadata.threshold, cohort, test_mask, inputs.run.seed)
        inputs.run.write(DepthMetric, [{"model": "risk-dnn", "layers": layer_count} | metric for metric in metrics])


def _train_network(
    inputs: RiskTrainingInput, x: np.ndarray, y: np.ndarray, layer_count: int
) -> tuple[NetworkScorer, list[float]]:
    """Train the paper's network, resuming from any checkpoint of the same data and seed.

    `layer_count` includes the input and the output, so 1 and 2 both have no hidden layer.
    """
    from models.devices import choose_device
    from models.risk.paper_network import DEFAULT_EPOCHS, MlpHyperparameters, MlpTrainer, fit_paper_network

    epochs = inputs.options.epochs or DEFAULT_EPOCHS
    hidden_layer_count = max(0, layer_count - 2)
    data_hash = hashlib.sha256(x.tobytes() + y.tobytes() + str(inputs.run.seed).encode()).hexdigest()[:16]
    checkpoint_directory = inputs.study.work_directory / "checkpoints" / data_hash
    checkpoint_directory.mkdir(parents=True, exist_ok=True)
    checkpoint_path = checkpoint_directory / f"{hidden_layer_count}.safetensors"
    device = choose_device(inputs.options.device)
    trainer = MlpTrainer(x, y, MlpHyperparameters(hidden_layer_count), inputs.run.seed, device)
    if not trainer.load_checkpoint(checkpoint_path, epochs):
        # The checkpoint belongs to a longer run, so this run must not overwrite or delete it.
        checkpoint_path = checkpoint_path.with_stem(f"{hidden_layer_count}-{epochs}")
        trainer.load_checkpoint(checkpoint_path, epochs)
    inputs.checkpoint_paths.append(checkpoint_path)
    completed_epochs = len(trainer.loss_history)
    description = f"Training {hidden_layer_count + 2} layers"
    if completed_epochs:
        description += f", resumed after epoch {completed_epochs}"
    with track_progress(description, epochs, completed_epochs) as advance_progress:
        return fit_paper_network(trainer, epochs, checkpoint_path, advance_progress), trainer.loss_history
