"""The steps of `analytics train image-vit`: split, train, save and evaluate."""

from dataclasses import asdict

from analytics.imaging.caveats import describe_missing_patient_ids, describe_unknown_spacing
from analytics.imaging.comparisons import compare_with_other_models
from analytics.imaging.experiments import run_experiments, write_grid_points
from analytics.imaging.explanations import explain_predictions
from analytics.imaging.image_sets import read_images
from analytics.imaging.options import ImageTrainingOptions
from analytics.imaging.outline_scoring import score_all_masks, score_outlines
from analytics.imaging.scored_images import ScoredImages
from analytics.imaging.scoring import build_metrics_table, score_split, write_predictions
from analytics.imaging.splits import SPLIT_NAMES, ImageSplits, split_images
from analytics.imaging.stage_progress import track_stages
from analytics.imaging.windows import convert_to_window, find_common_window
from analytics.summary import Summary
from models.devices import choose_device
from models.imaging import MODEL_FILE_NAME
from models.imaging.classifier import Classifier
from models.imaging.cross_validation import Fold, create_patient_folds, cross_validate
from models.imaging.examples import LabelledImages
from models.imaging.experiments import list_variants, search_grid
from models.imaging.fitting import FittingTask
from models.imaging.image_profile import ImageProfile
from models.imaging.migration import convert_to_format_1_fields
from models.imaging.predictions import choose_negative_class
from models.imaging.preprocessing import infer_framing
from models.imaging.recipes import Recipe, build_recipe
from models.imaging.serialization import ModelMetadata, serialize_classifier
from models.imaging.trainer import ClassifierTrainer
from warehouse.results.imaging import ImageCurve, ImageFoldPrediction, ImageSegmenterCurve, ImageSwarm
from warehouse.run_writer import RunWriter
from warehouse.study_directory import StudyDirectory

MIN_OUTLINE_COUNT = 5


def train_and_evaluate_classifier(study: StudyDirectory, run: RunWriter, options: ImageTrainingOptions) -> Summary:
    """Train a classifier on `options.datasets`, and write the model and its results to `run`."""
    device = choose_device(options.device)
    image_set = read_images(study, options.datasets)
    window = find_common_window(image_set)
    image_set = convert_to_window(image_set, window)
    splits = split_images(image_set)
    training = splits["train"]
    recipe = _resolve_recipe(run, options, training)
    run.add_inputs("images", options.datasets)
    run.add_warnings(*describe_missing_patient_ids(image_set.rows), *splits.warnings)
    run.add_warnings(*describe_unknown_spacing(image_set, recipe))
    run.metadata["has_given_split"] = image_set.rows["given_split"].is_not_null().any()
    negative_class = choose_negative_class(splits.classes, training.labels, training.patient_ids)
    profile = ImageProfile.from_images(training.images)

    # Invalid experiment names and fold counts raise here, before the training starts.
    for experiment in options.experiments:
        list_variants(experiment, recipe)
    folds = _create_folds(splits, options.folds, run.seed)

    with track_stages() as on_progress:
        trainer = ClassifierTrainer(FittingTask(training, splits["validation"], run.seed, device, on_progress))
        grid_points = search_grid(trainer, recipe) if options.grid_search else []
        write_grid_points(run, grid_points)
        if grid_points:
            recipe = grid_points[0].recipe
        classifier = trainer.get_or_fit_classifier(recipe)
        _save_model(run, classifier, ModelMetadata(splits.classes, negative_class, profile, window, run.simulated))
        _write_training_history(run, trainer, recipe)

        predictions, outlines = trainer.predict_all_images(
            recipe, image_set.images, splits.masks["train"], splits.masks["validation"]
        )
        scored = ScoredImages.from_predictions(image_set, splits.classes, predictions, outlines)
        write_predictions(run, scored, negative_class, run.run_id)
        explain_predictions(run, classifier, scored, options.explain)
        for split in ("train", "validation"):
            score_split(run, split, scored.select_rows(splits.masks[split]), negative_class)
        test = scored.select_rows(splits.masks["test"])
        metrics = [*score_split(run, "test", test, negative_class), *score_outlines(run, "test", test)]
        compare_with_other_models(study, run, "test", test, run.run_id)
        metrics += _run_cross_validation(run, splits, folds, recipe, trainer.task, negative_class)
        otsu_metrics = score_all_masks(run, scored)
        experiment_lines = run_experiments(run, options, trainer, recipe, scored, splits.masks["test"])

    split_sizes = ", ".join(f"{splits.masks[split].sum():,} {split}" for split in SPLIT_NAMES)
    headline = f"Trained image-vit on {len(splits.classes)} classes of `{recipe.framing}` images: {split_sizes}."
    notes = [*experiment_lines, *run.warnings, 'Next: analytics sql "from image_predictions"']
    return Summary(headline, build_metrics_table(metrics if outlines else metrics + otsu_metrics), notes, run.run_id)


def _resolve_recipe(run: RunWriter, options: ImageTrainingOptions, training: LabelledImages) -> Recipe:
    outline_count = training.count_outlines() if options.segment else 0
    if 0 < outline_count < MIN_OUTLINE_COUNT:
        run.add_warnings(f"No ViT-UNet was trained, because it needs {MIN_OUTLINE_COUNT} outlines in the training set.")
    return build_recipe(
        options.recipe,
        infer_framing(training.images) if options.framing is None else options.framing,
        training.images,
        mask_count=sum(mask is not None for mask in training.masks) if outline_count >= MIN_OUTLINE_COUNT else 0,
        backbone=options.backbone,
        epochs=options.epochs,
        loss=options.loss,
        otsu=options.otsu,
        thresholds=options.thresholds,
    )


def _save_model(run: RunWriter, classifier: Classifier, metadata: ModelMetadata) -> None:
    head = classifier.head
    (run.model_directory / MODEL_FILE_NAME).write_bytes(serialize_classifier(classifier, metadata))
    # The report and users' queries read these keys from old and new runs alike.
    run.metadata |= {
        "device": classifier.networks[0].device.type,
        "classes": metadata.classes,
        "class_thresholds": head.thresholds.tolist(),
        "window": metadata.window,
        "pipeline": convert_to_format_1_fields(classifier.recipe),
        "network": convert_to_format_1_fields(classifier.networks[0].config),
        "svm": asdict(head.svm.hyperparameters),
        "features": len(head.feature_mask) - head.outline_feature_count,
        "features_selected": int(head.feature_mask.sum()),
    }


def _write_training_history(run: RunWriter, trainer: ClassifierTrainer, recipe: Recipe) -> None:
    curve_rows = [
        {"network": network_number} | asdict(epoch_metrics)
        for network_number, curve in enumerate(trainer.get_or_train_networks(recipe).learning_curves, 1)
        for epoch_metrics in curve
    ]
    segmenter = trainer.get_or_train_segmenter(recipe)
    segmenter_rows = [
        asdict(epoch_metrics) | {"validation_dice": epoch_metrics.validation_accuracy}
        for epoch_metrics in (segmenter.learning_curve if segmenter else ())
    ]
    _, swarm_result = trainer.get_or_fit_head(recipe)
    costs = zip(swarm_result.best_costs, swarm_result.mean_costs, strict=True) if swarm_result else ()
    swarm_rows = [
        {"generation": generation, "best_cost": best_cost, "mean_cost": mean_cost}
        for generation, (best_cost, mean_cost) in enumerate(costs, 1)
    ]
    run.write(ImageCurve, curve_rows)
    run.write(ImageSegmenterCurve, segmenter_rows)
    run.write(ImageSwarm, swarm_rows)


def _create_folds(splits: ImageSplits, fold_count: int | None, seed: int) -> list[Fold]:
    if fold_count is None:
        return []
    examples = splits.examples.select_rows(splits.labelled_mask)
    return create_patient_folds(examples.labels, examples.patient_ids, fold_count, seed)


def _run_cross_validation(
    run: RunWriter,
    splits: ImageSplits,
    folds: list[Fold],
    recipe: Recipe,
    task: FittingTask,
    negative_class: int | None,
) -> list[dict]:
    """Write the out-of-fold predictions and their metrics, and return the metrics."""
    if not folds:
        run.write(ImageFoldPrediction, [])
        return []
    results = cross_validate(splits.examples.select_rows(splits.labelled_mask), folds, recipe, task)
    image_set = splits.image_set.select_rows(splits.labelled_mask)
    scored = ScoredImages.from_predictions(image_set, splits.classes, results.predictions, results.outlines)
    run.write(ImageFoldPrediction, scored.rows.with_columns(fold=results.fold_numbers))
    split = "cross-validation"
    return [*score_split(run, split, scored, negative_class), *score_outlines(run, split, scored)]
