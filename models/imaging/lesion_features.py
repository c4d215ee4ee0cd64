"""Measurements of a predicted outline: the size, shape and density by which nodules are rated."""

import torch
from torch import Tensor
from torch.nn.functional import max_pool2d

MEASUREMENT_COUNT = 8
SHARPENING_EXPONENT = 3  # raises the odds to this power, so that thousands of background pixels add no area
EPSILON = 1e-3
PEAK_SHARPNESS = 20  # of the soft maximum of the intensity, which is high in a calcified nodule


def measure_lesions(intensities: Tensor, probabilities: Tensor) -> Tensor:
    """Return `MEASUREMENT_COUNT` values per image. Both arguments are (images, 1, height, width), from 0 to 1.

    They are the logarithms of the area, the perimeter and the compactness; the uncertainty of the boundary; the mean,
    the standard deviation and the peak of the intensity inside; and the mean intensity just outside.
    """
    inside = probabilities**SHARPENING_EXPONENT
    inside = inside / (inside + (1 - probabilities) ** SHARPENING_EXPONENT)
    outside = max_pool2d(inside, 5, 1, 2) - max_pool2d(inside, 3, 1, 1)

    def sum_pixels(values: Tensor) -> Tensor:
        return values.sum(dim=(1, 2, 3))

    def average(values: Tensor, weights: Tensor) -> Tensor:
        return sum_pixels(values * weights) / (sum_pixels(weights) + EPSILON)

    gradient = torch.stack([inside.diff(dim=2)[..., 1:], inside.diff(dim=3)[:, :, 1:]], dim=-1)
    area, perimeter = sum_pixels(inside) + 1, sum_pixels(torch.linalg.vector_norm(gradient, dim=-1)) + 1
    mean = average(intensities, inside)
    measurements = [
        area.log(),
        perimeter.log(),
        (perimeter**2 / area).log(),
        sum_pixels(inside * (1 - inside)) / perimeter,
        mean,
        (average((intensities - mean.view(-1, 1, 1, 1)) ** 2, inside) + EPSILON**2).sqrt(),
        average((PEAK_SHARPNESS * intensities).exp(), inside).log1p() / PEAK_SHARPNESS,
        average(intensities, outside),
    ]
    return torch.stack(measurements, dim=1)
