"""Rotated, flipped, shifted and zoomed views of images, for augmentation and test-time averaging.

A transform is a 2 x 3 affine matrix from view coordinates to image coordinates, both from -1 to 1. The matrices are
explicit because each image of a batch has its own, and Grad-CAM inverts them.
"""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import affine_grid, avg_pool2d, grid_sample

from models.imaging.recipes import Recipe

# The (x, y) direction in which each inference view of a tissue tile is shifted: four corners, then four edges.
TISSUE_VIEW_DIRECTIONS = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1], [0, -1], [1, 0], [0, 1], [-1, 0]])


def sample_random_transforms(count: int, recipe: Recipe, crop_size: int, rng: np.random.Generator) -> Tensor:
    """Return `count` augmentation transforms. NumPy draws them, so that the CPU and a GPU train on the same views."""
    quarter_turns = rng.uniform(0, 4, count)
    return _build_transforms(
        quarter_turns=quarter_turns if recipe.rotation == "any" else np.floor(quarter_turns),
        flip_signs=rng.choice([-1, 1], count),
        scales=rng.uniform(1 - recipe.max_zoom, 1 + recipe.max_zoom, count) * crop_size / recipe.image_size,
        shifts=rng.uniform(-1, 1, (count, 2)) * 2 * recipe.max_shift_pixels / recipe.image_size,
    )


def create_inference_transforms(recipe: Recipe, crop_size: int) -> Tensor:
    """Return the transforms that a prediction averages. Views of tissue are shifted so that they cover the tile."""
    view_indices = np.arange(recipe.view_count)
    is_shifted = recipe.framing == "tissue" and recipe.view_count > 1
    shift = 2 * recipe.max_shift_pixels / recipe.image_size if is_shifted else 0.0
    return _build_transforms(
        quarter_turns=view_indices % 4 + (view_indices // 4) * (0.5 if recipe.rotation == "any" else 0),
        flip_signs=np.where(view_indices < 4, 1, -1),
        scales=np.full(recipe.view_count, crop_size / recipe.image_size),
        shifts=shift * TISSUE_VIEW_DIRECTIONS[view_indices],
    )


def _build_transforms(
    quarter_turns: np.ndarray, flip_signs: np.ndarray, scales: np.ndarray, shifts: np.ndarray
) -> Tensor:
    angles = quarter_turns * np.pi / 2
    cos, sin = scales * np.cos(angles), scales * np.sin(angles)
    matrices = np.array([[cos * flip_signs, -sin, shifts[:, 0]], [sin * flip_signs, cos, shifts[:, 1]]])
    return torch.tensor(matrices.transpose(2, 0, 1), dtype=torch.float32).contiguous()


def blur_randomly(images: Tensor, fraction: float) -> Tensor:
    """Blend a random `fraction` of `images` with their 3 x 3 means, as a coarser scanner would show them."""
    weights = (1 - torch.rand(len(images), 1, 1, 1, device=images.device) / fraction).clamp(min=0)
    return images.float().lerp(avg_pool2d(images.float(), 3, 1, 1, count_include_pad=False), weights)


def extract_views(images: Tensor, transforms: Tensor, view_size: int, mode: str = "bilinear") -> Tensor:
    """Return one view per image. The values of `images` are from 0 to 255, and those of the views from 0 to 1."""
    return _resample_images(images / 255, transforms, view_size, "reflection", mode)


def project_views_to_image(views: Tensor, transforms: Tensor, image_size: int) -> Tensor:
    """Invert the geometry of `extract_views`. Pixels outside a view are zero."""
    inverse_linear = torch.linalg.inv(transforms[:, :, :2])
    inverse_transforms = torch.cat([inverse_linear, -inverse_linear @ transforms[:, :, 2:]], dim=2)
    return _resample_images(views, inverse_transforms, image_size, "zeros", "bilinear")


def _resample_images(images: Tensor, transforms: Tensor, output_size: int, padding_mode: str, mode: str) -> Tensor:
    grid = affine_grid(transforms, [len(images), 1, output_size, output_size], align_corners=False)
    return grid_sample(images, grid, mode, padding_mode=padding_mode, align_corners=False)
