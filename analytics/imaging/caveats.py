"""The warnings that a run stores about its images."""

import polars as pl

from analytics.imaging.image_sets import ImageSet
from analytics.summary import format_count
from models.imaging.image_profile import ImageProfile, describe_differences
from models.imaging.preprocessing import infer_framing
from models.imaging.recipes import Recipe

SPACING_REMEDY = "Load a manifest with a pixel_spacing_mm column, or pass --pixel-spacing-mm."


def describe_missing_patient_ids(rows: pl.DataFrame) -> list[str]:
    missing_id_count = rows.filter(pl.col("label").is_not_null())["patient_id"].null_count()
    if not missing_id_count:
        return []
    return [
        f"No patient id is known for {format_count(missing_id_count, 'image')}. One patient's images may be in "
        "more than one split, so the metrics may be optimistic. Load a manifest with a patient_id column."
    ]


def describe_unknown_spacing(image_set: ImageSet, recipe: Recipe) -> list[str]:
    unknown_count = image_set.rows["pixel_spacing_mm"].null_count()
    if not unknown_count:
        return []
    consequence = "so answers may change with the scanner's scale"
    if recipe.pixel_spacing_mm and recipe.framing == "lesion":
        consequence = f"so {recipe.pixel_spacing_mm:.3g} mm is assumed"
    if recipe.segmenter_epochs:
        consequence += ", and they have no area or diameter"
    return [f"The pixel spacing of {format_count(unknown_count, 'image')} is unknown, {consequence}. {SPACING_REMEDY}"]


def describe_unlike_images(image_set: ImageSet, recipe: Recipe, profile: ImageProfile | None) -> list[str]:
    """Compare images with a saved model's training images. A model of format 1 has no `profile`."""
    warnings = describe_unknown_spacing(image_set, recipe)
    if recipe.framing == "lesion" and not recipe.pixel_spacing_mm:
        warnings.append(
            "The model was trained without a pixel spacing, so it does not resample images, and its answers hold "
            "only at the scale of its training images. Load those with their spacing, and train again."
        )
    if (framing := infer_framing(image_set.images)) != recipe.framing:
        warnings.append(
            f"The framing of these images is `{framing}`, but the model was trained on "
            f"`{recipe.framing}` images. Do not rely on its predictions."
        )
    if profile and (differences := describe_differences(profile, image_set.images)):
        warnings.append(
            f"These images are unlike the training images: {'; '.join(differences)}. "
            "The model's test metrics may not hold for them."
        )
    return warnings
