"""Recognizing flipped, rotated and recompressed copies."""

import io

import numpy as np
import polars as pl
import pytest
from PIL import Image

from tests.warehouse.imaging.image_writers import generate_texture
from warehouse.loaders.images.copies.search import SIGNATURE_TYPE, compute_signature, find_copy_groups


def group_images(images, first_new_index=0):
    signatures = b"".join(compute_signature(np.atleast_3d(np.asarray(image))) for image in images)
    return sorted(map(sorted, find_copy_groups(np.frombuffer(signatures, SIGNATURE_TYPE), first_new_index)))


def augment_image(image, rng):
    """Flip, rotate by any angle, crop a rectangle, resize it to a square and compress it."""
    image = image.transpose(Image.Transpose(rng.integers(7))).rotate(rng.uniform(0, 360), Image.Resampling.BICUBIC)
    margins = rng.uniform(0.15, 0.25, 2) * image.size
    stream = io.BytesIO()
    image.resize(image.size, box=(*margins, *(image.size - margins))).save(stream, "JPEG", quality=60)
    return Image.open(stream)


def test_augmented_copies_are_grouped_with_their_original():
    rng = np.random.default_rng(0)
    originals = [generate_texture(seed) for seed in range(25)]
    images = [image for each in originals for image in (each, augment_image(each, rng), augment_image(each, rng))]
    assert group_images(images) == [[index, index + 1, index + 2] for index in range(0, 75, 3)]


def test_images_with_shared_outline_or_no_detail_are_not_copies():
    wall = 150 * (np.add.outer(np.arange(96), np.arange(96) // 3) > 70)
    images = [(wall + np.asarray(generate_texture(seed)) // 8).astype(np.uint8) for seed in range(8)]
    images += [np.full((96, 96), level, np.uint8) for level in (0, 1, 200)]
    assert group_images(images) == [[index] for index in range(11)]


def test_stored_images_are_compared_only_with_new_ones():
    first, second = generate_texture(0), generate_texture(1)
    assert group_images([first, first.rotate(90), second, second.rotate(17)], 3) == [[0], [1], [2, 3]]


@pytest.mark.parametrize(("name", "id_count"), [("lc25000_lung", 30), ("lidc_nodules", 40)])
def test_real_images_are_grouped_by_source_tile_and_never_across_patients(shared_data, name, id_count):
    directory = shared_data / "images" / name
    rows = pl.read_csv(directory / "manifest.csv")
    rows = rows.filter(
        pl.col("patient_id").is_in(rows["patient_id"].unique().sort().sample(id_count, seed=0).implode())
    )
    groups = group_images([Image.open(directory / path).copy() for path in rows["path"]])
    assert all(rows["patient_id"][group].n_unique() == 1 for group in groups)
    assert name == "lidc_nodules" or len(groups) <= id_count + 2
