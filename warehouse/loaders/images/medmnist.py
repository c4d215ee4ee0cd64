"""Reading a NumPy archive in MedMNIST's layout: `train_images` and `train_labels`, and likewise for val and test."""

from pathlib import Path

import numpy as np

from warehouse.errors import UserError
from warehouse.files.discovery import validate_compression_ratio
from warehouse.loaders.images.formats import ImageDecodeError, translate_decode_errors
from warehouse.loaders.images.rows import Manifest, ManifestRow, parse_split
from warehouse.loaders.omissions import format_names

MAX_CHANNEL_COUNT = 4  # a longer last axis belongs to a volume


def read_archive(path: Path) -> Manifest:
    arrays = _read_arrays(path)
    prefixes = [name.removesuffix("_images") for name in arrays if name.endswith("_images")]
    if not prefixes:
        raise UserError(
            f"{path.name} has the arrays {format_names(list(arrays))}. It needs MedMNIST's: train_images and "
            "train_labels, and likewise for val and test."
        )
    rows = []
    for prefix in prefixes:
        images, labels = arrays.pop(f"{prefix}_images"), arrays.pop(f"{prefix}_labels", None)
        if images.ndim not in (3, 4):
            raise UserError(f"{prefix}_images in {path.name} has the shape {images.shape}. Save one image per row.")
        if labels is not None and labels.size != len(images):
            raise UserError(
                f"{prefix}_labels in {path.name} has the shape {labels.shape} for {len(images):,} images. "
                "Save one class per image."
            )
        if images.ndim == 4 and images.shape[-1] > MAX_CHANNEL_COUNT:
            images = images[:, images.shape[1] // 2]
        rows += [
            ManifestRow(
                f"{path.name}/{prefix}/{index}",
                label=None if labels is None else str(labels.flat[index]),
                split=parse_split(prefix),
                values=values,
            )
            for index, values in enumerate(images)
        ]
    notes = [f"Ignored in {path.name}: the arrays {format_names(list(arrays))}."] if arrays else []
    return Manifest(path, path.parent, rows, notes)


def _read_arrays(path: Path) -> dict[str, np.ndarray]:
    try:
        with translate_decode_errors(), np.load(path, allow_pickle=False) as archive:
            uncompressed_bytes = sum(member.file_size for member in archive.zip.infolist())
        validate_compression_ratio(path.name, uncompressed_bytes, path.stat().st_size)
        with translate_decode_errors(), np.load(path, allow_pickle=False) as archive:
            return dict(archive)
    except ImageDecodeError:
        raise UserError(
            f"{path.name} is not a readable archive of numeric arrays. Download or save it again."
        ) from None
