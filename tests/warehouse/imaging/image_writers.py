"""Writing the images that the tests load, and decoding them without a study."""

import numpy as np
import pydicom
from PIL import Image
from scipy.ndimage import gaussian_filter

from warehouse.loaders.images.decoding import decode_images
from warehouse.loaders.images.rows import Manifest, ManifestRow
from warehouse.loaders.options import ImageLoadOptions


def build_options(**options):
    defaults = {"dataset": "test", "window": None, "crop_mm": 50.0, "encoding": None, "replace": False}
    return ImageLoadOptions(**defaults | options)


def decode_record(directory, options=None, **cells):
    (record,) = decode_images(Manifest(directory, directory, [ManifestRow(**cells)]), options or build_options())
    return record


def get_pixels(record, column="pixels"):
    """Return the pixels of `record`, or its rejection reason."""
    if record["problem"]:
        return record["problem"]
    return np.frombuffer(record[column], np.uint8).reshape(record["height"], record["width"], -1).squeeze()


def decode_row(directory, window=None, **cells):
    return get_pixels(decode_record(directory, build_options(window=window), **cells))


def write_dicom(path, stored_values, photometric="MONOCHROME2", bits=16, has_preamble=True, **tags):
    header = pydicom.Dataset()
    header.SOPClassUID = pydicom.uid.CTImageStorage
    header.set_pixel_data(stored_values.astype(f"uint{bits}"), photometric, bits)
    header.update(tags)
    if not has_preamble:
        del header.file_meta
    path.parent.mkdir(parents=True, exist_ok=True)
    header.save_as(path, enforce_file_format=has_preamble, implicit_vr=None if has_preamble else True)


def write_random_image(path, seed):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(np.random.default_rng(seed).integers(256, size=(8, 8), dtype=np.uint8)).save(path)


def generate_texture(seed, side=96):
    values = gaussian_filter(np.random.default_rng(seed).normal(size=(side, side)), side / 60)
    return Image.fromarray((128 + 35 * values / values.std()).clip(0, 255).astype(np.uint8))
