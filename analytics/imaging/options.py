"""The options of the imaging workflows. The methods of `analytics.Study` declare their defaults and describe them."""

import re
from dataclasses import dataclass
from pathlib import Path

from analytics.options import DeviceName, Options, RecipeName, SeededOptions
from warehouse.errors import UserError

MODEL_NAME = "image-vit"
IMPORT_RUN_NAME = "import-image-model"
MODEL_NAME_PATTERN = r"[\w.-]{1,60}"


@dataclass(frozen=True, kw_only=True)
class ImageTrainingOptions(SeededOptions):
    datasets: tuple[str, ...]
    recipe: RecipeName
    backbone: str | None
    epochs: int | None
    loss: str | None
    framing: str | None
    otsu: bool | None
    segment: bool
    thresholds: str | None
    folds: int | None
    experiments: tuple[str, ...]
    grid_search: bool
    explain: int
    device: DeviceName

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.datasets:
            raise UserError("Name a data set to train on; pass --dataset NAME.")
        _validate_overlay_count(self.explain)

    @property
    def scope(self) -> str:
        """The run's scope, which `--trained-on` matches."""
        return " + ".join(self.datasets)


@dataclass(frozen=True, kw_only=True)
class ImagePredictionOptions(Options):
    dataset: str
    trained_on: str | None
    explain: int
    overlays: Path | None
    masks: Path | None
    device: DeviceName

    def __post_init__(self) -> None:
        super().__post_init__()
        _validate_overlay_count(self.explain)


@dataclass(frozen=True, kw_only=True)
class ImageModelImportOptions(Options):
    name: str

    def __post_init__(self) -> None:
        if not re.fullmatch(MODEL_NAME_PATTERN, self.name) or self.name == MODEL_NAME:
            raise UserError("Give the model a --name of letters, digits and dashes that is not one of Epimart's own.")


def _validate_overlay_count(count: int) -> None:
    if count < 0:
        raise UserError(f"--explain must be 0 or more, and is {count}.")
