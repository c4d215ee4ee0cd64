"""The hyperparameters of the image classifier: the paper's recipe, and a default recipe per framing."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import median
from typing import Any

from models.errors import DataError
from models.imaging.examples import SourceImage

SCRATCH_BACKBONE = "scratch"
PRETRAINED_BACKBONE = "vit_tiny_patch16_224.augreg_in21k_ft_in1k"
LOSS_NAMES = ("cross-entropy", "focal", "hybrid")
FRAMINGS = ("lesion", "tissue", "whole")
THRESHOLD_RULES = ("balanced", "equal")
MIN_DEFAULT_EPOCHS = 3
MAX_DEFAULT_EPOCHS = 30


@dataclass(frozen=True)
class Recipe:
    """The field defaults are the paper's settings. The field names are stored in the model file."""

    # Preprocessing
    framing: str = "whole"  # a lesion crop keeps its scale; other images are resized
    image_size: int = 128  # the side of a preprocessed image, in pixels
    crop_sizes: tuple[int, ...] = (128,)  # one network is trained per value: the side of its views, in pixels
    pixel_spacing_mm: float | None = None  # images of known spacing are resampled to this
    min_max_scaling: bool = True
    otsu: bool = True
    # Augmentation
    rotation: str = "any"  # or "square": multiples of 90 degrees only, which keep the corners in view
    max_shift_pixels: float = 6.0
    max_zoom: float = 0.1
    blur_fraction: float = 0.0  # of the training views
    view_count: int = 1  # the number of rotated and flipped views that a prediction averages
    # Network
    backbone: str = SCRATCH_BACKBONE  # or a timm model name, or a directory
    convolutional: bool = False
    patch_grid_size: int = 8  # patches per side
    depth: int = 6
    head_count: int = 8  # a pretrained ViT ignores head_count and embedding_dim
    embedding_dim: int = 128
    attention: bool = True
    dropout: float = 0.3
    # Training
    loss: str = "cross-entropy"
    label_smoothing: float = 0.0
    epochs: int = 100
    batch_size: int = 32
    learning_rate: float = 1e-4
    weight_decay: float = 1e-5
    schedule: str = "steps"  # Adam with two tenfold drops, or "cosine": AdamW with a warm-up
    early_stopping_patience: int | None = 10  # in epochs; None disables early stopping
    # SVM and feature selection
    validation_metric: str = "error"  # or "log-loss"
    svm_kernels: tuple[str, ...] = ("rbf", "linear")
    svm_c_values: tuple[float, ...] = (0.1, 1.0, 10.0, 100.0)
    svm_gamma_values: tuple[float, ...] = (0.03, 0.1, 0.3, 1.0)
    particle_count: int = 20
    generation_count: int = 100  # 0 disables feature selection
    thresholds: str = "equal"  # the most probable class is predicted; or "balanced": each class's recall counts equally
    # Segmentation
    segmenter_epochs: int = 0  # 0 trains no ViT-UNet


FINE_TUNING_RECIPE = Recipe(
    min_max_scaling=False,
    otsu=False,
    rotation="square",
    max_shift_pixels=0.0,
    max_zoom=0.0,
    view_count=4,
    backbone=PRETRAINED_BACKBONE,
    dropout=0.0,
    label_smoothing=0.1,
    learning_rate=2e-4,
    weight_decay=0.05,
    schedule="cosine",
    early_stopping_patience=None,
    validation_metric="log-loss",
    svm_kernels=("rbf",),
    particle_count=10,
    generation_count=20,
    thresholds="balanced",
)

# Nodule labels are noisy, so longer training gains nothing. The features of three briefly trained networks are
# concatenated, and the SVM is strongly regularised.
LESION_RECIPE = replace(
    FINE_TUNING_RECIPE,
    image_size=71,
    crop_sizes=(32, 40, 52),
    patch_grid_size=5,
    rotation="any",
    max_shift_pixels=1.5,
    blur_fraction=0.4,
    view_count=8,
    svm_c_values=(0.1, 1.0),
    svm_gamma_values=(0.01, 0.03),
)
TISSUE_RECIPE = replace(
    FINE_TUNING_RECIPE, image_size=196, crop_sizes=(112,), patch_grid_size=7, max_shift_pixels=42, view_count=8
)
WHOLE_RECIPE = replace(FINE_TUNING_RECIPE, image_size=112, crop_sizes=(112,), patch_grid_size=7)

SCRATCH_SETTINGS: dict[str, Any] = {"depth": 2, "head_count": 4, "embedding_dim": 64, "learning_rate": 1e-3}

DEFAULT_RECIPES = {"lesion": LESION_RECIPE, "tissue": TISSUE_RECIPE, "whole": WHOLE_RECIPE}
# The default number of epochs is this number of training samples per network, divided by the number of images.
TRAINING_SAMPLE_BUDGETS = {"lesion": 12_000, "tissue": 35_000, "whole": 20_000}

CT_PIXEL_SPACING_MM = 0.7  # the median of LIDC-IDRI; lesion crops within CT_SPACING_RANGE_MM are resampled to it
CT_SPACING_RANGE_MM = (0.25, 1.4)

SEGMENTER_PATCH_SIZE = 16
LESION_SEGMENTER_SIZE = 64
SEGMENTED_LESION_CROP_SIZES = (32, 52)  # the ViT-UNet replaces the third network, to limit the training time
MAX_SEGMENTER_SIZE = 112
SEGMENTER_SAMPLE_BUDGET = 16_000
MAX_SEGMENTER_EPOCHS = 60
SCRATCH_SEGMENTER_RATE = 4e-3
SEGMENTER_RECIPE = replace(FINE_TUNING_RECIPE, depth=4, batch_size=8, learning_rate=4e-4, max_zoom=0.15)


def build_recipe(
    name: str, framing: str, training_images: Sequence[SourceImage], mask_count: int = 0, **overrides: Any
) -> Recipe:
    """Return the recipe `name` for `framing`, with each override that is not None replacing its field.

    It includes a ViT-UNet unless `mask_count`, the number of training images with a mask to learn from, is 0.
    """
    overrides = {field: value for field, value in overrides.items() if value is not None}
    _validate_choice("recipe", name, ("default", "paper"))
    _validate_choice("framing", framing, FRAMINGS)
    if "loss" in overrides:
        _validate_choice("loss", overrides["loss"], LOSS_NAMES)
    if "thresholds" in overrides:
        _validate_choice("thresholds", overrides["thresholds"], THRESHOLD_RULES)
    if overrides.get("epochs", 1) < 1:
        raise DataError(f"--epochs must be 1 or more, and is {overrides['epochs']}.")
    if name == "paper":
        recipe = Recipe(image_size=71, crop_sizes=(71,), max_shift_pixels=3.5) if framing == "lesion" else Recipe()
    else:
        epochs = _choose_epochs(TRAINING_SAMPLE_BUDGETS[framing], len(training_images), MAX_DEFAULT_EPOCHS)
        recipe = replace(DEFAULT_RECIPES[framing], epochs=epochs)
        if mask_count and framing == "lesion":
            recipe = replace(recipe, crop_sizes=SEGMENTED_LESION_CROP_SIZES)
        if overrides.get("backbone") == SCRATCH_BACKBONE:
            recipe = replace(recipe, **SCRATCH_SETTINGS)
    if mask_count:
        epochs = _choose_epochs(SEGMENTER_SAMPLE_BUDGET, mask_count, MAX_SEGMENTER_EPOCHS)
        recipe = replace(recipe, segmenter_epochs=overrides.get("epochs", epochs))
    recipe = replace(recipe, framing=framing, **overrides)
    return replace(recipe, pixel_spacing_mm=_choose_pixel_spacing(recipe, training_images))


def build_segmenter_recipe(recipe: Recipe, training_images: Sequence[SourceImage]) -> Recipe:
    """Return the recipe of the ViT-UNet that belongs to the classifier's `recipe`. Its views show the whole image."""
    segmenter_recipe = replace(SEGMENTER_RECIPE, backbone=recipe.backbone, epochs=recipe.segmenter_epochs)
    if recipe.backbone == SCRATCH_BACKBONE:
        segmenter_recipe = replace(replace(segmenter_recipe, **SCRATCH_SETTINGS), learning_rate=SCRATCH_SEGMENTER_RATE)
    if recipe.framing == "lesion":
        size = LESION_SEGMENTER_SIZE
        segmenter_recipe = replace(
            segmenter_recipe,
            framing="lesion",
            pixel_spacing_mm=recipe.pixel_spacing_mm,
            rotation="any",
            max_shift_pixels=2.0,
            blur_fraction=LESION_RECIPE.blur_fraction,
        )
    else:
        source_size = median(max(image.pixels.shape[:2]) for image in training_images)
        size = min(math.ceil(source_size / SEGMENTER_PATCH_SIZE) * SEGMENTER_PATCH_SIZE, MAX_SEGMENTER_SIZE)
    return replace(segmenter_recipe, image_size=size, crop_sizes=(size,), patch_grid_size=size // SEGMENTER_PATCH_SIZE)


def _choose_epochs(sample_budget: int, image_count: int, max_epochs: int) -> int:
    return min(max(round(sample_budget / max(image_count, 1)), MIN_DEFAULT_EPOCHS), max_epochs)


def _choose_pixel_spacing(recipe: Recipe, images: Sequence[SourceImage]) -> float | None:
    """Return None if no spacing is known, and for the framing "whole", where resampling could crop off a finding."""
    sizes = [(image.spacing_mm, min(image.pixels.shape[:2])) for image in images if image.spacing_mm]
    if not sizes or recipe.framing == "whole":
        return None
    if recipe.framing == "tissue":
        return median(spacing * side for spacing, side in sizes) / recipe.image_size
    median_spacing = median(spacing for spacing, _ in sizes)
    return CT_PIXEL_SPACING_MM if CT_SPACING_RANGE_MM[0] <= median_spacing <= CT_SPACING_RANGE_MM[1] else median_spacing


def _validate_choice(option: str, value: str, choices: tuple[str, ...]) -> None:
    if value not in choices:
        raise DataError(f"There is no {option} {value!r}; pass --{option} with one of: {', '.join(choices)}.")
