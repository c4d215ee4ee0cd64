"""The timm backbones: pretrained, randomly initialised, or rebuilt to receive saved weights."""

import inspect
import json
import math
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import timm
from timm.models.vision_transformer import VisionTransformer

from models.errors import DataError
from models.imaging.recipes import PRETRAINED_BACKBONE, SCRATCH_BACKBONE, Recipe

CNN_BACKBONE = "resnet18.a1_in1k"
CNN_PATCH_SIZE = 16  # a CNN has no patches; this gives it the input resolution of the default ViT
SCRATCH_ARCHITECTURE = "vit_tiny_patch16_224"


@dataclass(frozen=True)
class BackboneConfig:
    """What is needed to rebuild a backbone offline. The field names are stored in the model file."""

    architecture: str
    patch_size: int
    embedding_dim: int
    head_count: int
    depth: int
    mean: tuple[float, ...] = (0.5, 0.5, 0.5)
    std: tuple[float, ...] = (0.5, 0.5, 0.5)
    model_args: dict[str, bool | int | float | str | None] = field(default_factory=dict)  # of a directory's config.json


def create_backbone(recipe: Recipe) -> tuple[Any, BackboneConfig]:
    """Return the backbone with its initial weights, and its configuration."""
    if recipe.convolutional:
        is_scratch = recipe.backbone == SCRATCH_BACKBONE
        cnn: Any = timm.create_model(CNN_BACKBONE, num_classes=0) if is_scratch else _load_pretrained(CNN_BACKBONE)
        return cnn, _describe_backbone(cnn, CNN_PATCH_SIZE, head_count=0, depth=0)
    if recipe.backbone == SCRATCH_BACKBONE:
        patch_size = math.ceil(max(recipe.crop_sizes) / recipe.patch_grid_size)
        config = BackboneConfig(SCRATCH_ARCHITECTURE, patch_size, recipe.embedding_dim, recipe.head_count, recipe.depth)
        return create_untrained_vit(config, recipe.patch_grid_size), config
    vit = _load_pretrained(recipe.backbone)
    is_plain_vit = type(vit) is VisionTransformer
    if not is_plain_vit or vit.cls_token is None or vit.patch_embed.proj.in_channels != 3:
        raise DataError(
            f"{recipe.backbone} is not a plain ViT with a class token and three input channels; pass --backbone "
            f"with one such as {PRETRAINED_BACKBONE}."
        )
    patch_size = vit.patch_embed.patch_size[0]
    vit.set_input_size(img_size=(recipe.patch_grid_size * patch_size,) * 2)
    vit.blocks = vit.blocks[: recipe.depth]
    config = _describe_backbone(vit, patch_size, vit.blocks[0].attn.num_heads, len(vit.blocks))
    return vit, replace(config, model_args=_read_model_args(recipe.backbone))


def create_untrained_vit(config: BackboneConfig, patch_grid_size: int) -> Any:
    """Return a ViT with random weights."""
    if config.architecture not in timm.list_models():  # timm would treat another name as a hub address or a path
        raise DataError(f"timm has no architecture {config.architecture!r}; upgrade timm, or train again.")
    # Other arguments of `create_model`, such as `checkpoint_path`, would read a file or download one.
    if unknown_names := config.model_args.keys() - inspect.signature(VisionTransformer).parameters.keys():
        raise DataError(f"timm's ViT has no argument {min(unknown_names)!r}; upgrade timm, or train again.")
    sizes = {
        "num_classes": 0,
        "img_size": patch_grid_size * config.patch_size,
        "patch_size": config.patch_size,
        "embed_dim": config.embedding_dim,
        "num_heads": config.head_count,
        "depth": config.depth,
    }
    arguments: dict[str, Any] = config.model_args | sizes
    return timm.create_model(config.architecture, **arguments)


def _read_model_args(name: str) -> dict[str, Any]:
    """Return the arguments by which a directory's model differs from its architecture. Lists are sizes, set later."""
    if not Path(name).is_dir():
        return {}
    arguments = json.loads((Path(name) / "config.json").read_bytes()).get("model_args", {})
    parameters = inspect.signature(VisionTransformer).parameters
    return {key: value for key, value in arguments.items() if key in parameters and not isinstance(value, list)}


def _describe_backbone(backbone: Any, patch_size: int, head_count: int, depth: int) -> BackboneConfig:
    timm_config = backbone.pretrained_cfg
    return BackboneConfig(
        architecture=timm_config["architecture"],
        patch_size=patch_size,
        embedding_dim=backbone.num_features,
        head_count=head_count,
        depth=depth,
        mean=timm_config["mean"],
        std=timm_config["std"],
    )


def _load_pretrained(name: str) -> Any:
    is_directory = Path(name).is_dir()
    if not is_directory and not timm.is_model(name.removeprefix("timm/")):
        raise DataError(
            f"{name!r} is neither a timm model nor a directory; pass --backbone with a name such as "
            f"{PRETRAINED_BACKBONE}, or a directory with config.json and model.safetensors."
        )
    source = f"local-dir:{name}" if is_directory else name.removeprefix("timm/")
    try:
        return timm.create_model(source, pretrained=True, num_classes=0)
    except Exception as error:  # timm, the hub and their HTTP client each raise their own exception types
        if is_directory:
            raise DataError(
                f"{name} does not contain a timm model ({error}); it needs config.json and model.safetensors."
            ) from error
        raise DataError(
            f"The pretrained weights of {name} could not be downloaded ({type(error).__name__}). Connect to "
            f"the internet, or copy config.json and model.safetensors from huggingface.co/timm/{source} into "
            "a directory and pass --backbone DIRECTORY, or train without them: --backbone scratch."
        ) from error
