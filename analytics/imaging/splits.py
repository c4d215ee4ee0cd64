"""The training, validation and test splits of an image set."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from analytics.imaging.image_sets import ImageSet
from analytics.imaging.scored_images import encode_labels
from analytics.summary import format_count
from models.imaging.examples import LabelledImages
from warehouse.errors import UserError

SPLIT_NAMES = ("train", "validation", "test")
MISSING_CLASS_CONSEQUENCES = {"validation": "the calibration is unreliable", "test": "its metrics are unreliable"}


@dataclass(frozen=True)
class ImageSplits:
    image_set: ImageSet
    classes: list[str]
    examples: LabelledImages  # every image; an unlabelled one has the class index -1
    masks: dict[str, np.ndarray]  # the labelled images of each split; an image in two data sets counts once

    def __getitem__(self, split: str) -> LabelledImages:
        return self.examples.select_rows(self.masks[split])

    @property
    def labelled_mask(self) -> np.ndarray:
        return np.any(list(self.masks.values()), axis=0)

    @property
    def warnings(self) -> list[str]:
        warnings = [
            f"The {split} split has no image of {', '.join(missing_classes)}, so {consequence}. Load more patients."
            for split, consequence in MISSING_CLASS_CONSEQUENCES.items()
            if (missing_classes := self.find_missing_classes(split))
        ]
        rows = self.image_set.rows.filter(self.labelled_mask)
        divided_rows = rows.filter(pl.col("split").n_unique().over("group_id") > 1)
        if divided_count := divided_rows["group_id"].n_unique():
            test_image_count = divided_rows.filter(split="test").height
            warnings.append(
                f"The data set's own split has {format_count(divided_count, 'patient')} in more than one part, with "
                f"{format_count(test_image_count, 'test image')}, so the metrics may be optimistic. To split by "
                "patient, load it with --ignore-split --replace, or pass --folds."
            )
        return warnings

    def find_missing_classes(self, split: str) -> list[str]:
        return [name for index, name in enumerate(self.classes) if index not in self[split].labels]


def split_images(image_set: ImageSet) -> ImageSplits:
    """Group the labelled images by split, or raise `UserError` if they cannot train a classifier."""
    classes = sorted(image_set.rows["label"].drop_nulls().unique())
    if len(classes) < 2:
        description = f"only the class {classes[0]!r}" if classes else "no labels"
        raise UserError(
            f"The images have {description}, and training needs at least two classes. Load a manifest with a label "
            "column, or a directory with one subdirectory per class."
        )
    has_label = pl.col("label").is_not_null()
    is_first_labelled_copy = has_label & pl.when(has_label).then("digest").is_first_distinct()
    masks = {name: image_set.compute_mask(is_first_labelled_copy & (pl.col("split") == name)) for name in SPLIT_NAMES}
    examples = LabelledImages(
        images=image_set.images,
        labels=encode_labels(image_set.rows, classes),
        patient_ids=image_set.rows["group_id"].to_numpy(),
        masks=image_set.segmentation_masks,
    )
    splits = ImageSplits(image_set, classes, examples, masks)
    if missing_classes := splits.find_missing_classes("train"):
        raise UserError(
            f"No training patient has the class {missing_classes[0]!r}. Load more patients of that class, or remove it."
        )
    if not masks["validation"].any():
        raise UserError("The validation split, which takes 15% of the patients, is empty. Load more patients.")
    return splits
