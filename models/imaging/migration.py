"""The mapping between format 1 of the model file and the current names."""

from dataclasses import asdict

import torch
from torch import Tensor

from models.imaging.backbones import BackboneConfig
from models.imaging.recipes import Recipe

# Each dictionary maps a format 1 name to the current name. These are the fields of Recipe and BackboneConfig.
FIELD_NAMES = {
    "side": "image_size",
    "fields": "crop_sizes",
    "min_max": "min_max_scaling",
    "turn": "rotation",
    "shift": "max_shift_pixels",
    "zoom": "max_zoom",
    "views": "view_count",
    "grid": "patch_grid_size",
    "patch": "patch_size",
    "heads": "head_count",
    "width": "embedding_dim",
    "smoothing": "label_smoothing",
    "batch": "batch_size",
    "patience": "early_stopping_patience",
    "fitness": "validation_metric",
    "kernels": "svm_kernels",
    "penalties": "svm_c_values",
    "gammas": "svm_gamma_values",
    "particles": "particle_count",
    "generations": "generation_count",
}
SVM_HEAD_KEYS = {
    "mean": "feature_mean",
    "scale": "feature_std",
    "chosen": "feature_mask",
    "support": "support_vectors",
    "weights": "dual_coefficients",
}
# In the file, these prefixes follow the index of the network, as in `0.places`.
NETWORK_KEY_PREFIXES = {
    "places": "pooling_logits",
    "head.": "linear_head.",
    "cbam.channel.0.": "cbam.channel_attention.fc1.",
    "cbam.channel.2.": "cbam.channel_attention.fc2.",
    "cbam.spatial.": "cbam.spatial_attention.",
}


def migrate_format_1(header: dict, tensors: dict[str, Tensor]) -> tuple[dict, dict[str, Tensor]]:
    """Return the header and the tensors of a format 1 file in format 2."""
    migrated_header = {
        "metadata": {"classes": header["classes"], "has_image_features": True},
        "recipe": _rename_keys(header["recipe"], FIELD_NAMES),
        "backbone": _rename_keys(header["shape"], FIELD_NAMES),
        "svm": header["svm"],
    }
    class_count = len(header["classes"])
    migrated_tensors = {"thresholds": torch.full((class_count,), 1 / class_count)}
    for key, tensor in _rename_keys(tensors, SVM_HEAD_KEYS).items():
        if key == "support_vectors":
            tensor = tensor.T  # format 1 has one column per support vector
        elif ".cbam.channel." in key and key.endswith(".weight"):
            tensor = tensor[:, :, None, None]  # format 1 has linear layers in place of 1 x 1 convolutions
        migrated_tensors[_rename_network_key(key)] = tensor
    return migrated_header, migrated_tensors


def convert_to_format_1_fields(config: Recipe | BackboneConfig) -> dict:
    """Return the fields of `config` under their format 1 names, which run settings and result tables still use."""
    return _rename_keys(asdict(config), {current_name: old_name for old_name, current_name in FIELD_NAMES.items()})


def _rename_keys[T](values: dict[str, T], new_names: dict[str, str]) -> dict[str, T]:
    return {new_names.get(key, key): value for key, value in values.items()}


def _rename_network_key(key: str) -> str:
    network_index, _, name = key.partition(".")
    for old_prefix, new_prefix in NETWORK_KEY_PREFIXES.items():
        if name.startswith(old_prefix):
            return f"{network_index}.{new_prefix}{name.removeprefix(old_prefix)}"
    return key
