"""The entry point of `analytics train image-vit`."""

from analytics.imaging.options import ImageTrainingOptions
from analytics.runs import start_run
from analytics.summary import Summary
from warehouse.study_directory import StudyDirectory


def train_image_vit(study: StudyDirectory, options: ImageTrainingOptions) -> Summary:
    """Train and evaluate an image classifier, and store it as one run."""
    with start_run(study, "image-vit", ["images"], options, scope=options.scope) as run:
        # PyTorch takes seconds to import, so it is imported only after the marts are known to be current.
        from analytics.imaging.training_pipeline import train_and_evaluate_classifier

        return train_and_evaluate_classifier(study, run, options)
