from dataclasses import replace

import numpy as np
import pytest
import torch
from sklearn.metrics import roc_auc_score

from models.imaging import experiments
from models.imaging.cross_validation import create_patient_folds, cross_validate
from models.imaging.fitting import FittingTask, fit_networks
from models.imaging.losses import compute_loss
from models.imaging.outlines import compare_outlines
from models.imaging.recipes import Recipe
from models.imaging.serialization import ModelMetadata, load_classifier, serialize_classifier
from models.imaging.trainer import ClassifierTrainer
from models.imaging.training import compute_learning_rate_factor
from tests.models.imaging.simulated_examples import (
    CPU,
    SMALL_RECIPE,
    TINY_RECIPE,
    create_task,
    fit_classifier,
    predict_probabilities,
    simulate_examples,
)


def test_classifier_detects_and_outlines_lesions(classifier):
    examples = simulate_examples(40, 3)
    predictions, outlines = classifier.predict_images(examples.images)
    assert roc_auc_score(examples.labels, predictions.probabilities[:, 1]) > 0.95
    assert (
        np.mean([compare_outlines(*pair).dice for pair in zip(outlines[1::2], examples.masks[1::2], strict=True)]) > 0.8
    )


def test_prediction_is_independent_of_other_images_in_batch(classifier):
    images = simulate_examples(8, 3).images
    expected = predict_probabilities(classifier, images)[:1]
    np.testing.assert_allclose(predict_probabilities(classifier, images[:1]), expected, atol=1e-4)


def test_rare_class_is_found_and_probabilities_average_to_its_prevalence():
    """The validation set has three times the prevalence, as a small one can by chance."""
    task = FittingTask(simulate_examples(120, 1, period=12), simulate_examples(16, 2, period=4), 0, CPU)
    recipe = replace(TINY_RECIPE, epochs=2, segmenter_epochs=0)
    rare_classifier = ClassifierTrainer(task).get_or_fit_classifier(recipe)
    examples = simulate_examples(300, 3, period=10)
    predictions, _ = rare_classifier.predict_images(examples.images)
    assert predictions.probabilities[:, 1].mean() == pytest.approx(0.1, rel=0.3)
    assert predictions.class_indices[examples.labels == 1].mean() >= 0.7


def test_shuffled_labels_give_auroc_near_one_half():
    examples = replace(simulate_examples(300, 1), labels=np.random.default_rng(0).permutation(300) % 2)
    folds = create_patient_folds(examples.labels, np.arange(300) // 2, 3, 0)
    results = cross_validate(examples, folds, replace(TINY_RECIPE, epochs=3), create_task(8))
    probabilities = results.predictions.probabilities
    assert roc_auc_score(examples.labels, probabilities[:, 1]) == pytest.approx(0.5, abs=0.1)


@pytest.mark.parametrize("seed", range(8))
def test_folds_never_split_a_patient_and_test_every_image_once(seed):
    rng = np.random.default_rng(seed)
    patient_ids = rng.integers(rng.integers(15, 60), size=120)
    labels = rng.integers(3, size=120)
    folds = create_patient_folds(labels, patient_ids, 5, seed)
    assert (sum(fold.test_mask for fold in folds) == 1).all()
    for fold in folds:
        assert sum(len(set(patient_ids[mask])) for mask in fold) == len(set(patient_ids))
        assert set(labels[fold.training_mask]) == {0, 1, 2} and fold.validation_mask.any()


def test_paper_schedule_drops_tenfold_at_epochs_50_and_80():
    factors = [compute_learning_rate_factor(Recipe(), epoch / 100) for epoch in (49, 50, 79, 80)]
    assert factors == pytest.approx([1, 0.1, 0.1, 0.01])


def test_early_stopping_restores_best_epoch():
    training = simulate_examples(16, 1)
    validation = replace(training, labels=1 - training.labels)
    recipe = replace(TINY_RECIPE, epochs=60, early_stopping_patience=3, label_smoothing=0)
    trained = fit_networks(FittingTask(training, validation, 0, CPU), recipe)
    losses = [epoch.validation_loss for epoch in trained.learning_curves[0]]
    logits = trained.networks[0].linear_head(trained.validation_features)
    final_loss = compute_loss("cross-entropy", logits, torch.tensor(validation.labels))
    assert len(losses) == np.argmin(losses) + 4 < 60
    assert final_loss.item() == pytest.approx(min(losses), abs=1e-6)


def test_losses_match_known_values():
    logits = torch.tensor([[0.2, 0.8]]).log()
    actual = [compute_loss(name, logits, torch.tensor([1])).item() for name in ("cross-entropy", "focal", "hybrid")]
    assert actual == pytest.approx(-np.log(0.8) * np.array([1, 0.04, 0.52]))


def test_grid_search_selects_best_architecture_then_best_swarm(monkeypatch):
    small_grid = {
        "GRID_DEPTHS": (1,),
        "GRID_HEAD_COUNTS": (2, 3),
        "GRID_EMBEDDING_DIMS": (8, 16),
        "GRID_PARTICLE_COUNTS": (2,),
        "GRID_GENERATION_COUNTS": (1, 2),
    }
    for name, values in small_grid.items():
        monkeypatch.setattr(experiments, name, values)
    points = experiments.search_grid(ClassifierTrainer(create_task(32)), TINY_RECIPE)
    swarms, architectures = points[:2], points[2:]
    best_architecture = max(architectures, key=lambda point: point.validation_accuracy)
    assert [(point.recipe.head_count, point.recipe.embedding_dim) for point in architectures] == [(2, 8), (2, 16)]
    assert swarms[0].recipe.embedding_dim == best_architecture.recipe.embedding_dim
    assert swarms[0].validation_accuracy >= swarms[1].validation_accuracy


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
def test_gpu_model_gives_similar_predictions_on_cpu(tmp_path):
    gpu_classifier = fit_classifier(SMALL_RECIPE, device=torch.device("cuda"))
    examples = simulate_examples(40, 3)
    (tmp_path / "model").write_bytes(serialize_classifier(gpu_classifier, ModelMetadata(["a", "b"])))
    expected = predict_probabilities(load_classifier(tmp_path / "model", CPU)[0], examples.images)
    assert roc_auc_score(examples.labels, expected[:, 1]) > 0.95
    np.testing.assert_allclose(predict_probabilities(gpu_classifier, examples.images), expected, atol=0.1)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
@pytest.mark.parametrize("patch_grid_size", [7, 14])
def test_gpu_training_is_identical_for_one_seed(patch_grid_size):
    recipe = replace(SMALL_RECIPE, epochs=4, patch_grid_size=patch_grid_size, blur_fraction=0.4)
    images = simulate_examples(40, 3).images
    first, second = (
        predict_probabilities(fit_classifier(recipe, device=torch.device("cuda")), images) for _ in range(2)
    )
    np.testing.assert_array_equal(first, second)
