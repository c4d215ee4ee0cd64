"""Predicted outlines as PNG files with the name and the size of their source images."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import polars as pl
from PIL import Image
from PIL.PngImagePlugin import PngInfo
from scipy.ndimage import affine_transform

from warehouse.atomic_write import write_atomically
from warehouse.errors import UserError

MARKER_KEY = "Software"
MARKER_VALUE = "Epimart"
# The extension of a file, which may be followed by a crop's coordinates. The end of a series UID is no extension.
EXTENSION_PATTERN = re.compile(r"\.(nii\.gz|[a-z][a-z0-9]{1,4})(?=$|@)", re.IGNORECASE)


def choose_mask_paths(source_paths: Sequence[str], output_directory: Path) -> list[Path]:
    """Return a distinct path for each source, or raise `UserError` if one is a file that Epimart did not write.

    If two sources have one name, all keep their directories. Names that are still equal get a number.
    """
    parts = [[re.sub(r'^\.*$|[:*?"<>|\0]', "_", part) for part in re.split(r"[/\\]+", path)] for path in source_paths]
    names = [EXTENSION_PATTERN.sub("", path_parts[-1]) for path_parts in parts]
    if len({name.casefold() for name in names}) < len(names):
        names = ["/".join([*path_parts[:-1], name]) for path_parts, name in zip(parts, names, strict=True)]
    name_counts = Counter(name.casefold() for name in names)
    paths = []
    for number, (name, path_parts) in enumerate(zip(names, parts, strict=True), 1):
        is_unique = name_counts[name.casefold()] == 1
        paths.append(output_directory / (f"{name}.png" if is_unique else f"{'/'.join(path_parts)}-{number}.png"))
    if other_path := next((path for path in paths if path.exists() and not _has_marker(path)), None):
        raise UserError(f"{other_path} exists, and Epimart did not write it. Pass --masks with another directory.")
    return paths


def save_masks(rows: pl.DataFrame, outlines: Sequence[np.ndarray], paths: Sequence[Path]) -> None:
    """Write each outline, with 255 inside and 0 outside. `rows` are those of marts.images."""
    marker = PngInfo()
    marker.add_text(MARKER_KEY, MARKER_VALUE)
    sources = rows.select("source_affine", "source_height", "source_width").rows()
    for outline, (affine, *shape), path in zip(outlines, sources, paths, strict=True):
        mask = outline if affine is None else _project_to_source(outline, np.reshape(affine, (2, 3)), shape)
        try:
            with write_atomically(path) as temporary_path:
                Image.fromarray(mask * np.uint8(255)).save(temporary_path, "PNG", pnginfo=marker)
        except OSError as error:
            raise UserError(
                f"The predictions are stored, but {path} cannot be written: {error.strerror}. "
                "Pass --masks with another directory."
            ) from None


def _project_to_source(outline: np.ndarray, affine: np.ndarray, source_shape: Sequence[int]) -> np.ndarray:
    inverse = np.linalg.inv(np.vstack([affine, [0, 0, 1]]))
    values = affine_transform(
        outline * np.uint8(255), inverse, output_shape=source_shape, order=1, mode="grid-constant"
    )
    return values > 127


def _has_marker(path: Path) -> bool:
    try:
        with Image.open(path, formats=["PNG"]) as image:
            return image.info.get(MARKER_KEY) == MARKER_VALUE
    except OSError, Image.DecompressionBombError:
        return False
