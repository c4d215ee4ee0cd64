"""The three classification losses that the paper compares, and the structure loss of its segmentation network."""

from torch import Tensor
from torch.nn.functional import avg_pool2d, binary_cross_entropy_with_logits, cross_entropy

FOCAL_GAMMA = 2
BOUNDARY_WINDOW = 9  # pixels per side; about the diameter of a median nodule
BOUNDARY_WEIGHT = 5


def compute_loss(name: str, logits: Tensor, labels: Tensor, label_smoothing: float = 0.0) -> Tensor:
    """Return the batch's mean loss. "focal" down-weights easy images, and "hybrid" averages it with cross-entropy."""
    cross_entropies = cross_entropy(logits, labels, reduction="none", label_smoothing=label_smoothing)
    if name == "cross-entropy":
        return cross_entropies.mean()
    label_probabilities = logits.softmax(dim=1).gather(1, labels[:, None])[:, 0]
    focal_losses = (1 - label_probabilities) ** FOCAL_GAMMA * cross_entropies
    return focal_losses.mean() if name == "focal" else (cross_entropies + focal_losses).mean() / 2


def compute_structure_loss(logits: Tensor, masks: Tensor) -> Tensor:
    """Return the batch's mean of weighted cross-entropy plus one minus weighted intersection over union.

    Both arguments have the shape (images, 1, height, width). A pixel's weight is 1, plus `BOUNDARY_WEIGHT` times the
    difference between its mask value and the mean of its window, which is zero away from the boundary.
    """
    local_means = avg_pool2d(masks, BOUNDARY_WINDOW, 1, BOUNDARY_WINDOW // 2, count_include_pad=False)
    weights = 1 + BOUNDARY_WEIGHT * (local_means - masks).abs()

    def sum_weighted(values: Tensor | float) -> Tensor:
        return (weights * values).sum(dim=(1, 2, 3))

    cross_entropies = sum_weighted(binary_cross_entropy_with_logits(logits, masks, reduction="none")) / sum_weighted(1)
    probabilities = logits.sigmoid()
    intersections = sum_weighted(probabilities * masks)
    unions = sum_weighted(probabilities + masks) - intersections
    return (cross_entropies + 1 - (intersections + 1) / (unions + 1)).mean()
