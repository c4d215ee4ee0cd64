"""Grad-CAM heat maps: the network's activations at each position, weighted by the gradient of a class's log-odds."""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import conv_transpose2d, interpolate

from models.imaging.classifier import Classifier, SvmHead, compute_network_features, compute_outlines
from models.imaging.examples import SourceImage
from models.imaging.network import Network
from models.imaging.preprocessing import preprocess_images, restore_source_frame
from models.imaging.views import project_views_to_image

WINDOW_SIZE = 3  # patches per side; a pretrained ViT does not recognise tissue in fewer
GRADIENT_POINT_COUNT = 9


def compute_grad_cam(classifier: Classifier, image: SourceImage, class_index: int) -> np.ndarray:
    """Return a heat map of the size of `image`, from 0 to 1, of the evidence for `class_index`.

    The signed maps of all networks and views are summed, and only then is the negative part removed, so that evidence
    against the class cancels evidence for it. The evidence of the ViT-UNet's features is drawn on its outline.
    """
    networks = classifier.networks
    features = [compute_network_features([network], [image])[0] for network in networks]
    outlines: list[np.ndarray] = []
    if classifier.segmenter:
        outline_features, outlines = compute_outlines(classifier.segmenter, [image])
        features.append(outline_features[0])
    deviations = torch.cat(features) - classifier.head.feature_mean
    sizes = [len(part) for part in features]
    weights = _compute_mean_gradient(classifier.head, deviations, class_index).split(sizes)
    maps = [_compute_signed_map(network, image, part) for network, part in zip(networks, weights, strict=False)]
    maps += [outline * float(weights[-1] @ deviations[-sizes[-1] :]) for outline in outlines]
    heat_map = np.sum(maps, axis=0).clip(min=0)
    return heat_map / max(heat_map.max(), 1e-30)


def _compute_mean_gradient(head: SvmHead, deviations: Tensor, class_index: int) -> Tensor:
    """Average the log-odds' gradient from the mean features to the image's. At a confident answer, it is only noise."""
    points = (head.feature_mean + torch.linspace(0, 1, GRADIENT_POINT_COUNT)[:, None] * deviations).requires_grad_()
    logits = head.compute_logits(points)
    log_odds = logits[:, class_index] - logits[:, torch.arange(logits.shape[1]) != class_index].logsumexp(dim=1)
    return torch.autograd.grad(log_odds.sum(), points)[0].mean(dim=0)


def _compute_signed_map(network: Network, image: SourceImage, weights: Tensor) -> np.ndarray:
    """Return by how much the evidence around each pixel of `image` exceeds the image's mean.

    Attention copies evidence from one patch to all, so each window's activations are computed from its patches alone.
    """
    pixels = torch.from_numpy(preprocess_images([image], network.recipe)).to(network.device)
    scores = (network.compute_window_features(pixels, WINDOW_SIZE).cpu() @ weights)[:, None]
    window = torch.ones(1, 1, WINDOW_SIZE, WINDOW_SIZE)
    # A patch near the border is in fewer windows. The square root gives every patch's sum the same variance.
    window_counts = conv_transpose2d(torch.ones_like(scores), window)
    relevance = conv_transpose2d(scores - scores.mean(), window) / (window_counts * window.numel()).sqrt()
    views = interpolate(relevance, size=(network.crop_size,) * 2, mode="bicubic")
    projected = project_views_to_image(views, network.inference_transforms.cpu(), network.recipe.image_size)
    return restore_source_frame(projected.mean(dim=0)[0].numpy(), image, network.recipe)
