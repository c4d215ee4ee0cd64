"""The entry point of `analytics predict images`."""

from dataclasses import replace

from analytics.imaging.options import IMPORT_RUN_NAME, ImagePredictionOptions
from analytics.imaging.saved_models import find_model_run
from analytics.runs import start_run
from analytics.summary import Summary
from warehouse.study_directory import StudyDirectory


def predict_images(study: StudyDirectory, options: ImagePredictionOptions) -> Summary:
    """Score a labelled or unlabelled data set with a saved model, and write the files that `options` asks for."""
    model_run = find_model_run(study, options.trained_on)
    scope = f"{options.dataset} by {model_run.scope}"
    with start_run(study, "predict-images", ["images"], options, scope=scope) as run:
        # PyTorch takes seconds to import, so it is imported only after the marts are known to be current.
        from analytics.imaging.explanations import explain_predictions, save_overlays
        from analytics.imaging.inference import apply_classifier, load_model_and_images, score_predictions
        from analytics.imaging.mask_files import choose_mask_paths, save_masks

        run.add_inputs("images", [options.dataset])
        run.add_parent(model_run.run_id)
        run.simulated |= model_run.simulated
        if not model_run.is_current:
            run.add_warnings(
                f"The model is out of date: the images of {model_run.scope} or the seed changed after its training."
            )
        run.metadata |= {"trained_on": model_run.scope, "model_run_id": model_run.run_id}
        run.metadata["is_imported"] = model_run.model == IMPORT_RUN_NAME
        classifier, metadata, image_set = load_model_and_images(study, options, model_run)
        mask_paths = choose_mask_paths(image_set.rows["path"].to_list(), options.masks) if options.masks else []
        scored = apply_classifier(run, classifier, metadata, image_set)
        explanations = explain_predictions(run, classifier, scored, options.explain)
        summary = score_predictions(study, run, scored, metadata, model_run)
    notes = list(summary.notes)
    if options.overlays:
        save_overlays(explanations, options.overlays)
        notes.append(f"The Grad-CAM overlays are in {options.overlays}.")
    if options.masks and scored.outlines:
        save_masks(scored.rows, scored.outlines, mask_paths)
        notes.append(f"The outlines are in {options.masks}.")
    return replace(summary, notes=notes)
