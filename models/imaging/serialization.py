"""The model file: one safetensors file with the tensors and a JSON header. Loading it executes no code."""

import json
from dataclasses import asdict, dataclass, replace
from pathlib import Path, PureWindowsPath

import numpy as np
import torch
from pydantic import TypeAdapter, ValidationError
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor
from torch.nn import ModuleDict

from models.errors import DataError
from models.imaging.backbones import BackboneConfig, create_untrained_vit
from models.imaging.classifier import Classifier, SvmHead
from models.imaging.examples import SourceImage
from models.imaging.image_profile import ImageProfile
from models.imaging.migration import migrate_format_1
from models.imaging.network import BackboneModule, Network
from models.imaging.recipes import Recipe
from models.imaging.segmenter import Segmenter
from models.imaging.svm import CalibratedSvm, SvmHyperparameters

# Renaming a field of a dataclass in the header, or a state_dict key, needs a new version and a migration.
FORMAT_VERSION = 2
HEADER_KEY = "classifier"
SEGMENTER_KEY = "segmenter"
OUTLINE_SVM_PREFIX = "outline_svm."
SVM_TENSOR_NAMES = ("support_vectors", "dual_coefficients", "intercepts")
# Far above any recipe's values, so that an edited header cannot exhaust the memory.
MAX_IMAGE_SIZE = 1024
MAX_LAYER_COUNT = 64


@dataclass(frozen=True)
class ModelMetadata:
    """What is needed to apply a classifier to other images. Format 1 has only `classes`."""

    classes: list[str]
    negative_class: int | None = None  # see `pool_by_patient`
    profile: ImageProfile | None = None
    window: tuple[float, float] | None = None  # the source values that the training images store as 0 and 255
    is_simulated: bool = False
    has_image_features: bool = False  # whether the SVM's vectors are the features of training images


@dataclass(frozen=True)
class _Header:
    metadata: ModelMetadata
    recipe: Recipe
    backbone: BackboneConfig
    svm: SvmHyperparameters
    segmenter_recipe: Recipe | None = None
    segmenter_backbone: BackboneConfig | None = None
    outline_svm: SvmHyperparameters | None = None


def serialize_classifier(classifier: Classifier, metadata: ModelMetadata) -> bytes:
    """Return the contents of the model file. It names a backbone's directory without the path to it."""
    head, segmenter = classifier.head, classifier.segmenter
    tensors = dict(_name_modules(classifier.networks, segmenter).state_dict()) | {
        "feature_mean": head.feature_mean,
        "feature_std": head.feature_std,
        "feature_mask": head.feature_mask,
        "thresholds": head.thresholds,
    }
    for prefix, svm in (("", head.svm), (OUTLINE_SVM_PREFIX, head.outline_svm)):
        tensors |= {prefix + name: getattr(svm, name) for name in SVM_TENSOR_NAMES if svm}
    header = _Header(
        metadata=metadata,
        recipe=_remove_path(classifier.recipe),
        backbone=classifier.networks[0].config,
        svm=head.svm.hyperparameters,
        segmenter_recipe=_remove_path(segmenter.recipe) if segmenter else None,
        segmenter_backbone=segmenter.config if segmenter else None,
        outline_svm=head.outline_svm.hyperparameters if head.outline_svm else None,
    )
    document = json.dumps({"format_version": FORMAT_VERSION} | asdict(header))
    return save({key: tensor.cpu().contiguous() for key, tensor in tensors.items()}, {HEADER_KEY: document})


def _remove_path(recipe: Recipe) -> Recipe:
    name = PureWindowsPath(recipe.backbone).name  # this class splits at both kinds of slash
    return replace(recipe, backbone=name if name == recipe.backbone else f"…/{name}")


def _name_modules(networks: list[Network], segmenter: Segmenter | None) -> ModuleDict:
    modules: dict[str, BackboneModule] = {str(index): network for index, network in enumerate(networks)}
    return ModuleDict(modules | ({SEGMENTER_KEY: segmenter} if segmenter else {}))


def load_classifier(path: Path, device: torch.device) -> tuple[Classifier, ModelMetadata]:
    """Load and validate a model. An older format is migrated in memory, and the file is unchanged."""
    try:
        header, tensors = _read_model_file(path)
        _validate_contents(header, tensors)
        with torch.device("meta"):  # allocates nothing, and fails unless the file has tensors of the header's sizes
            _load_modules(header, {key: tensor.to("meta") for key, tensor in tensors.items()})
        networks, segmenter = _load_modules(header, tensors)
        svm = CalibratedSvm(header.svm, *(tensors[name] for name in SVM_TENSOR_NAMES))
        outline_svm = None
        if header.outline_svm:
            outline_tensors = (tensors[OUTLINE_SVM_PREFIX + name] for name in SVM_TENSOR_NAMES)
            outline_svm = CalibratedSvm(header.outline_svm, *outline_tensors)
        head = SvmHead(
            tensors["feature_mean"],
            tensors["feature_std"],
            tensors["feature_mask"],
            svm,
            tensors["thresholds"],
            outline_svm,
        )
        classifier = Classifier(header.recipe, networks, segmenter, head)
        predictions, _ = classifier.predict_images([SourceImage(np.zeros((8, 8, 1), np.uint8))])
        if not np.isfinite(predictions.probabilities).all():
            raise ValueError("its probabilities are NaN")
    except DataError:
        raise
    except ValidationError as error:
        first_error = error.errors()[0]
        raise _describe_failure(path, f"{'.'.join(map(str, first_error['loc']))}: {first_error['msg']}") from None
    except (
        OSError,
        SafetensorError,
        ArithmeticError,
        AssertionError,
        AttributeError,
        LookupError,
        RuntimeError,
        TypeError,
        ValueError,
    ) as error:
        raise _describe_failure(path, str(error).partition("\n")[0]) from error
    _name_modules(networks, segmenter).to(device)
    return classifier, header.metadata


def _describe_failure(path: Path, cause: str) -> DataError:
    return DataError(f"The image model {path} cannot be read ({cause}). Copy, export or train it again.")


def _read_model_file(path: Path) -> tuple[_Header, dict[str, Tensor]]:
    with safe_open(path, "pt") as file:
        document = json.loads(file.metadata()[HEADER_KEY])
        tensors = {key: file.get_tensor(key) for key in file.keys()}  # noqa: SIM118
    version = document.get("format_version", 1)  # format 1 has no version field
    if version > FORMAT_VERSION:
        raise DataError(
            f"The image model {path} has format {version}, and this version of Epimart reads formats up to "
            f"{FORMAT_VERSION}. Upgrade Epimart, or train the model again."
        )
    if version == 1:
        document, tensors = migrate_format_1(document, tensors)
    return TypeAdapter(_Header).validate_json(json.dumps(document), strict=True), tensors


def _validate_contents(header: _Header, tensors: dict[str, Tensor]) -> None:
    classes = header.metadata.classes
    if not all(tensor.isfinite().all() for tensor in tensors.values()):
        raise ValueError("it has weights that are NaN or infinite")
    if len(set(classes)) != len(classes) or header.metadata.negative_class not in (None, *range(len(classes))):
        raise ValueError("its classes are invalid")
    if tensors["thresholds"].shape != (len(classes),) or tensors["thresholds"].min() <= 0:
        raise ValueError("it needs one positive threshold per class")
    for recipe, config in ((header.recipe, header.backbone), (header.segmenter_recipe, header.segmenter_backbone)):
        if recipe and config:
            sizes = (recipe.image_size, *recipe.crop_sizes, recipe.patch_grid_size * config.patch_size)
            counts = (config.depth, recipe.view_count, len(recipe.crop_sizes))
            if max(sizes) > MAX_IMAGE_SIZE or max(counts) > MAX_LAYER_COUNT or not (recipe.pixel_spacing_mm or 1) > 0:
                raise ValueError("a size in its recipe is out of range")


def _load_modules(header: _Header, tensors: dict[str, Tensor]) -> tuple[list[Network], Segmenter | None]:
    recipe, config, class_count = header.recipe, header.backbone, len(header.metadata.classes)
    networks = [
        Network(create_untrained_vit(config, recipe.patch_grid_size), config, recipe, crop_size, class_count)
        for crop_size in recipe.crop_sizes
    ]
    segmenter = None
    if header.segmenter_recipe and header.segmenter_backbone:
        backbone = create_untrained_vit(header.segmenter_backbone, header.segmenter_recipe.patch_grid_size)
        segmenter = Segmenter(backbone, header.segmenter_backbone, header.segmenter_recipe)
    modules = _name_modules(networks, segmenter)
    modules.load_state_dict({key: tensors[key] for key in modules.state_dict()})
    return networks, segmenter
