"""A ViT whose class token is concatenated with its CBAM-pooled patch tokens: the paper's equation 14."""

import copy
import math
from abc import ABC, abstractmethod
from typing import Any

import torch
from torch import Tensor, nn

from models.devices import has_native_bfloat16
from models.imaging.backbones import BackboneConfig
from models.imaging.cbam import CBAM
from models.imaging.losses import compute_loss
from models.imaging.progress import ProgressCallback, ignore_progress
from models.imaging.recipes import Recipe
from models.imaging.views import create_inference_transforms, extract_views

CPU_PATCHES_PER_BATCH = 2000  # a CPU is fastest on batches whose activations fit in its cache
GPU_BATCH_SIZE = 512
CBAM_OUTPUT_SCALE = 4  # each of CBAM's two gates starts near 0.5, so this restores the scale of the class token


class BackboneModule(nn.Module, ABC):
    """What the classifying and the segmenting networks share. The names of submodules are stored in the model file."""

    pixel_mean: Tensor
    pixel_std: Tensor

    def __init__(self, backbone: Any, config: BackboneConfig, recipe: Recipe, crop_size: int) -> None:
        super().__init__()
        self.backbone = backbone
        self.config = config
        self.recipe = recipe
        self.crop_size = crop_size
        self.register_buffer("pixel_mean", torch.tensor(config.mean).view(3, 1, 1), persistent=False)
        self.register_buffer("pixel_std", torch.tensor(config.std).view(3, 1, 1), persistent=False)

    @property
    def device(self) -> torch.device:
        return self.pixel_mean.device

    @property
    def uses_bfloat16(self) -> bool:
        return has_native_bfloat16(self.device)

    @property
    def inference_transforms(self) -> Tensor:
        return create_inference_transforms(self.recipe, self.crop_size).to(self.device)

    @property
    def inference_batch_size(self) -> int:
        is_gpu = self.device.type == "cuda"
        return GPU_BATCH_SIZE if is_gpu else math.ceil(CPU_PATCHES_PER_BATCH / self.recipe.patch_grid_size**2)

    def use_training_precision(self) -> torch.autocast:
        return torch.autocast("cuda", torch.bfloat16, self.training and self.uses_bfloat16, cache_enabled=False)

    def reshape_patch_tokens(self, tokens: Tensor) -> Tensor:
        """Return the patch tokens with the shape (images, channels, rows, columns)."""
        patches = tokens[:, self.backbone.num_prefix_tokens :]
        return patches.mT.unflatten(2, (math.isqrt(patches.shape[1]),) * 2)

    @abstractmethod
    def compute_training_loss(self, images: Tensor, targets: Tensor, transforms: Tensor) -> Tensor:
        """Return the mean loss of one view per image."""

    @abstractmethod
    def evaluate(self, images: Tensor, targets: Tensor) -> tuple[float, float]:
        """Return the loss and the accuracy on one fixed view per image."""


class Network(BackboneModule):
    """A feature extractor. `linear_head` gives the logits for training, and the SVM replaces it afterwards."""

    def __init__(self, backbone: Any, config: BackboneConfig, recipe: Recipe, crop_size: int, class_count: int) -> None:
        super().__init__(backbone, config, recipe, crop_size)
        self.cbam = CBAM(config.embedding_dim) if recipe.attention else None
        self.pooling_logits = nn.Parameter(_create_pooling_logits(recipe))
        output_layer = nn.Linear(config.embedding_dim * (2 if recipe.attention else 1), class_count)
        nn.init.zeros_(output_layer.weight)  # the first gradients of a random head would damage pretrained weights
        self.linear_head = nn.Sequential(nn.Dropout(recipe.dropout), output_layer)

    def forward(self, images: Tensor, transforms: Tensor) -> Tensor:
        """Return the features of one view per image, given one affine transform per image."""
        pixels = self._normalise_views(images, transforms)
        with self.use_training_precision():
            if self.recipe.convolutional:
                return self.backbone(pixels).float()
            tokens = self.backbone.forward_features(pixels)
        return self._pool_tokens(tokens, self.pooling_logits.softmax(dim=0))

    @torch.no_grad()
    def compute_window_features(self, image: Tensor, window_size: int) -> Tensor:
        """Return the features of each square window of patches alone, as (views, rows, columns, features)."""
        grid_size, prefix_count = self.recipe.patch_grid_size, self.backbone.num_prefix_tokens
        token_indices = torch.arange(prefix_count + grid_size**2, device=self.device)
        windows = token_indices[prefix_count:].view(grid_size, -1).unfold(0, window_size, 1).unfold(1, window_size, 1)
        indices = torch.cat([token_indices[:prefix_count].expand(*windows.shape[:2], -1), windows.flatten(2)], dim=2)
        pixels = self._normalise_views(image.expand(self.recipe.view_count, -1, -1, -1), self.inference_transforms)
        with self.eval().backbone.blocks.register_forward_pre_hook(
            lambda _, inputs: inputs[0][:, indices].flatten(0, 2)
        ):
            tokens = self.backbone.forward_features(pixels)
        uniform_weights = torch.full((window_size**2,), window_size**-2, device=self.device)
        return self._pool_tokens(tokens, uniform_weights).unflatten(0, (-1, *windows.shape[:2]))

    def _normalise_views(self, images: Tensor, transforms: Tensor) -> Tensor:
        views = extract_views(images, transforms, self.recipe.patch_grid_size * self.config.patch_size)
        return ((views - self.pixel_mean) / self.pixel_std).to(next(self.backbone.parameters()).dtype)

    def _pool_tokens(self, tokens: Tensor, patch_weights: Tensor) -> Tensor:
        class_token = tokens[:, 0].float()
        if self.cbam is None:
            return class_token
        pooled = self.cbam(self.reshape_patch_tokens(tokens).float()).flatten(2) @ patch_weights
        return torch.cat([class_token, CBAM_OUTPUT_SCALE * pooled], dim=1)

    def compute_training_loss(self, images: Tensor, targets: Tensor, transforms: Tensor) -> Tensor:
        logits = self.linear_head(self(images, transforms))
        return compute_loss(self.recipe.loss, logits, targets, self.recipe.label_smoothing)

    @torch.no_grad()
    def evaluate(self, images: Tensor, targets: Tensor) -> tuple[float, float]:
        logits = self.linear_head(extract_features(self, images, max_views=1))
        loss = compute_loss(self.recipe.loss, logits, targets, self.recipe.label_smoothing)
        return loss.item(), (logits.argmax(dim=1) == targets).float().mean().item()


def _create_pooling_logits(recipe: Recipe) -> Tensor:
    """Return the initial logits of the patch weights: a centred Gaussian for lesion crops, and otherwise uniform."""
    if recipe.framing != "lesion":
        return torch.zeros(recipe.patch_grid_size**2)
    offsets = torch.arange(recipe.patch_grid_size) - (recipe.patch_grid_size - 1) / 2
    return -(offsets[:, None] ** 2 + offsets**2).flatten() / 2


@torch.no_grad()
def extract_features(
    network: Network, images: Tensor, on_progress: ProgressCallback = ignore_progress, max_views: int | None = None
) -> Tensor:
    """Return each image's features, averaged over the recipe's first `max_views` views."""
    network.eval()
    if network.uses_bfloat16:
        network = copy.deepcopy(network)
        network.backbone.bfloat16()
    transforms = network.inference_transforms[:max_views]
    batches = images.split(network.inference_batch_size)
    features = []
    for batch in batches:
        batch = batch.to(network.device)
        view_features = [network(batch, transform.expand(len(batch), 2, 3)) for transform in transforms]
        features.append(torch.stack(view_features).mean(dim=0))
        on_progress("Extracting features", len(features), len(batches))
    return torch.cat(features)
