"""Exporting an image model from one study, and importing it into another."""

from dataclasses import replace
from pathlib import Path

from analytics.imaging.options import IMPORT_RUN_NAME, MODEL_NAME, ImageModelImportOptions
from analytics.imaging.saved_models import find_model_run, get_model_path, list_model_runs
from analytics.run_history import read_runs
from analytics.runs import start_run, translate_data_errors
from analytics.summary import Summary
from models.imaging import MODEL_FILE_NAME
from warehouse.atomic_write import validate_empty_directory, write_files_atomically
from warehouse.errors import UserError
from warehouse.study_directory import StudyDirectory


def is_image_model_name(study: StudyDirectory, name: str) -> bool:
    """A risk model takes precedence over a data set of the same name."""
    runs = read_runs(study)
    is_image_scope = any(name in (run.run_id, run.scope) for run in list_model_runs(study))
    return name == MODEL_NAME or (is_image_scope and all(name != run.model for run in runs))


def has_image_model(model_directory: Path) -> bool:
    return (model_directory / MODEL_FILE_NAME).is_file()


def export_image_model(study: StudyDirectory, name: str, output_directory: Path) -> Summary:
    """Write the model that `name` identifies, without the features of any training image."""
    run = find_model_run(study, name)
    validate_empty_directory(output_directory)
    from models.devices import choose_device
    from models.imaging.serialization import load_classifier, serialize_classifier
    from models.imaging.svm_compression import replace_support_vectors

    with translate_data_errors():
        classifier, metadata = load_classifier(get_model_path(study, run), choose_device("cpu"))
    if metadata.has_image_features:
        head = replace(classifier.head, svm=replace_support_vectors(classifier.head.svm))
        classifier = replace(classifier, head=head)
    metadata = replace(metadata, is_simulated=run.simulated, has_image_features=False)
    write_files_atomically(output_directory, {MODEL_FILE_NAME: serialize_classifier(classifier, metadata)})
    notes = [] if run.is_current else ["It is out of date: its images or the seed have changed."]
    notes.append(f"Next, in another study: analytics model import {output_directory}")
    return Summary(f"Wrote the image model of {run.scope} to {output_directory}.", notes=notes)


def import_image_model(study: StudyDirectory, model_directory: Path, name: str | None) -> Summary:
    """Validate the exported model in `model_directory`, and save it in this study."""
    options = ImageModelImportOptions(name=name or f"external-{MODEL_NAME}")
    if any(run.scope == options.name and run.model == MODEL_NAME for run in list_model_runs(study)):
        raise UserError(f"A model was trained on a data set named {options.name}. Pass another --name.")
    with start_run(study, IMPORT_RUN_NAME, [], options, scope=options.name) as run:
        from models.devices import choose_device
        from models.imaging.serialization import load_classifier, serialize_classifier

        classifier, metadata = load_classifier(model_directory / MODEL_FILE_NAME, choose_device("cpu"))
        (run.model_directory / MODEL_FILE_NAME).write_bytes(serialize_classifier(classifier, metadata))
        run.simulated |= metadata.is_simulated
        run.metadata |= {"classes": metadata.classes}
    headline = f"Imported {options.name}, which classifies `{classifier.recipe.framing}` images."
    notes = [f"Next: analytics predict images --dataset NAME --trained-on {options.name}"]
    return Summary(headline, notes=notes, run_id=run.run_id)
