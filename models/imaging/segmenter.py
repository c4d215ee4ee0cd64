"""The ViT-UNet: a ViT encoder, and a U-Net decoder whose skip connections come from a small convolutional stem."""

import math
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import avg_pool2d, interpolate

from models.imaging.backbones import BackboneConfig
from models.imaging.lesion_features import measure_lesions
from models.imaging.losses import compute_structure_loss
from models.imaging.network import BackboneModule
from models.imaging.progress import ProgressCallback, ignore_progress
from models.imaging.recipes import SCRATCH_BACKBONE, Recipe
from models.imaging.views import extract_views, project_views_to_image

CHANNEL_COUNTS = (16, 32, 64)  # at full, half and quarter resolution
SCRATCH_CHANNEL_COUNTS = (8, 16, 32)
CPU_PIXELS_PER_BATCH = 65_536
INITIAL_LOGIT = -3.0  # most pixels are background
MIN_POOLING_WEIGHT = 1e-4  # so that an empty outline pools the whole image


class Segmentation(NamedTuple):
    probabilities: Tensor  # (images, 1, size, size): the probability that a pixel is inside the outline
    features: Tensor  # the tokens pooled under the outline, followed by the values of `measure_lesions`


class Segmenter(BackboneModule):
    """It learns from masks alone, and never sees a class label."""

    def __init__(self, backbone: Any, config: BackboneConfig, recipe: Recipe) -> None:
        super().__init__(backbone, config, recipe, recipe.image_size)
        full, half, quarter = SCRATCH_CHANNEL_COUNTS if recipe.backbone == SCRATCH_BACKBONE else CHANNEL_COUNTS
        self.stem = nn.ModuleList(
            [
                _create_convolution(3, full),
                nn.Sequential(_create_convolution(full, half, stride=2), _create_convolution(half, half)),
                nn.Sequential(_create_convolution(half, quarter, stride=2), _create_convolution(quarter, quarter)),
            ]
        )
        self.token_projection = nn.Conv2d(config.embedding_dim, quarter, kernel_size=1)
        self.decoder = nn.ModuleList(
            [_create_convolution(quarter, half), _create_convolution(half, full), _create_convolution(full, full)]
        )
        self.output_layer = nn.Conv2d(full, 1, kernel_size=1)
        self.output_layer.bias = nn.Parameter(torch.tensor([INITIAL_LOGIT]))

    @property
    def inference_batch_size(self) -> int:
        is_gpu = self.device.type == "cuda"
        return super().inference_batch_size if is_gpu else math.ceil(CPU_PIXELS_PER_BATCH / self.crop_size**2)

    def forward(self, images: Tensor, transforms: Tensor) -> tuple[Tensor, Tensor]:
        """Return the pixels' logits and the patch tokens of one view per image."""
        views = extract_views(images, transforms, self.crop_size, "bicubic")
        pixels = ((views - self.pixel_mean) / self.pixel_std).contiguous(memory_format=torch.channels_last)
        backbone_size = self.recipe.patch_grid_size * self.config.patch_size
        with self.use_training_precision():
            tokens = self.backbone.forward_features(interpolate(pixels, backbone_size, mode="bilinear"))
            patches = self.reshape_patch_tokens(tokens)
            skips = [pixels]
            for stage in self.stem:
                skips.append(stage(skips[-1]))
            decoded = self.token_projection(patches)
            for stage in self.decoder:
                skip = skips.pop()
                decoded = stage(interpolate(decoded, skip.shape[2:]) + skip)
            return self.output_layer(decoded).float(), patches.float()

    def segment(self, images: Tensor) -> Segmentation:
        """Return the segmentation of preprocessed `images`, averaged over the inference views."""
        view_count = self.recipe.view_count
        transforms = self.inference_transforms.repeat(len(images), 1, 1)
        logits, patches = self(images.repeat_interleave(view_count, dim=0), transforms)
        weights = avg_pool2d(logits.sigmoid(), self.crop_size // patches.shape[2]) + MIN_POOLING_WEIGHT
        pooled_tokens = (patches * weights).sum(dim=(2, 3)) / weights.sum(dim=(2, 3))
        probabilities = project_views_to_image(logits.sigmoid(), transforms, self.crop_size)
        probabilities = probabilities.unflatten(0, (-1, view_count)).mean(dim=1)
        measurements = measure_lesions(images.float().mean(dim=1, keepdim=True) / 255, probabilities)
        features = torch.cat([pooled_tokens.unflatten(0, (-1, view_count)).mean(dim=1), measurements], dim=1)
        return Segmentation(probabilities, features)

    def compute_training_loss(self, images: Tensor, targets: Tensor, transforms: Tensor) -> Tensor:
        return compute_structure_loss(self(images, transforms)[0], extract_views(targets, transforms, self.crop_size))

    @torch.no_grad()
    def evaluate(self, images: Tensor, targets: Tensor) -> tuple[float, float]:
        """Return the structure loss and the mean Dice coefficient, which are NaN if there are no `images`."""
        if not len(images):
            return torch.nan, torch.nan
        identity = self.eval().inference_transforms[0]
        batches = images.split(self.inference_batch_size)
        logits = torch.cat([self(batch, identity.expand(len(batch), 2, 3))[0] for batch in batches])
        predicted, actual = (logits > 0).flatten(1), (targets > 127).flatten(1)
        dice = 2 * (predicted & actual).sum(dim=1) / (predicted.sum(dim=1) + actual.sum(dim=1))
        return compute_structure_loss(logits, targets / 255).item(), dice[actual.any(dim=1)].mean().item()


def _create_convolution(input_count: int, output_count: int, stride: int = 1) -> nn.Module:
    convolution = nn.Conv2d(input_count, output_count, kernel_size=3, stride=stride, padding=1, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(output_count), nn.ReLU(inplace=True))


@torch.no_grad()
def segment_images(
    segmenter: Segmenter, images: Tensor, on_progress: ProgressCallback = ignore_progress
) -> Segmentation:
    """Segment preprocessed `images` in batches. The result is on the CPU."""
    segmenter.eval()
    batches = images.split(math.ceil(segmenter.inference_batch_size / segmenter.recipe.view_count))
    probabilities, features = [], []
    for batch in batches:
        segmentation = segmenter.segment(batch.to(segmenter.device))
        probabilities.append(segmentation.probabilities.cpu())
        features.append(segmentation.features.cpu())
        on_progress("Outlining", len(features), len(batches))
    return Segmentation(torch.cat(probabilities), torch.cat(features))
