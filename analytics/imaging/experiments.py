"""The result tables of the paper's grid search and experiments."""

from collections.abc import Sequence
from dataclasses import asdict

import numpy as np

from analytics.imaging.comparisons import compare_predictions
from analytics.imaging.options import ImageTrainingOptions
from analytics.imaging.scored_images import ScoredImages
from analytics.imaging.scoring import estimate_metrics
from analytics.summary import format_table
from models.imaging.experiments import GridPoint, evaluate_variant, list_variants
from models.imaging.migration import convert_to_format_1_fields
from models.imaging.recipes import Recipe
from models.imaging.trainer import ClassifierTrainer
from warehouse.results.imaging import ImageExperiment, ImageGridPoint
from warehouse.run_writer import RunWriter


def write_grid_points(run: RunWriter, points: Sequence[GridPoint]) -> None:
    """Write the points of a grid search. The first is the chosen one."""
    rows = [
        convert_to_format_1_fields(point.recipe)
        | {"validation_accuracy": point.validation_accuracy, "chosen": index == 0}
        for index, point in enumerate(points)
    ]
    run.write(ImageGridPoint, rows)


def run_experiments(
    run: RunWriter,
    options: ImageTrainingOptions,
    trainer: ClassifierTrainer,
    recipe: Recipe,
    scored: ScoredImages,
    test_mask: np.ndarray,
) -> list[str]:
    """Score `options.experiments`, and each data set of a joint training, and return lines for the summary.

    They are scored on the test patients, and so select nothing. `scored` has the saved model's predictions.
    """
    rows: list[dict] = []

    def add_variant_rows(experiment: str, position: int, variant: str, metrics: list[dict]) -> None:
        key = {"trained_on": options.scope, "experiment": experiment, "position": position, "variant": variant}
        rows.extend(key | {"lower": np.nan, "upper": np.nan} | metric for metric in metrics)

    if len(options.datasets) > 1:
        is_labelled_test_image = (scored.rows["split"] == "test").to_numpy() & (scored.labels >= 0)
        for position, dataset in enumerate(options.datasets, 1):
            part = scored.select_rows(is_labelled_test_image & (scored.rows["dataset"] == dataset).to_numpy())
            metrics = estimate_metrics(part.labels, part.predictions, part.group_ids, run.seed)
            add_variant_rows("datasets", position, dataset, metrics)
    test = scored.select_rows(test_mask)
    for experiment in options.experiments if test_mask.any() else ():
        for position, variant in enumerate(list_variants(experiment, recipe), 1):
            predictions, costs = evaluate_variant(trainer, variant, test.images)
            metrics = estimate_metrics(test.labels, predictions, test.group_ids, run.seed)
            metrics += [{"metric": name, "value": float(value)} for name, value in asdict(costs).items()]
            add_variant_rows(experiment, position, variant.name, metrics)
            if variant.recipe != recipe or not variant.uses_svm:
                comparator = f"{experiment}: {variant.name}"
                compare_predictions(run, "test", comparator, test, predictions.class_indices, predictions.probabilities)
    run.write(ImageExperiment, rows)
    accuracies = [(row["experiment"], row["variant"], row["value"]) for row in rows if row["metric"] == "accuracy"]
    if not accuracies:
        return []
    return ["", format_table(["image_experiments", "variant", "accuracy"], accuracies, digits=3), ""]
