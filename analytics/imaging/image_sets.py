"""The input of the imaging workflows: rows of marts.images with their pixels."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np
import polars as pl

from models.imaging.examples import SourceImage
from warehouse.errors import UserError
from warehouse.study_directory import StudyDirectory

PIXEL_CHUNKS_QUERY = "from raw.image_pixels where list_contains(?, file_id)"


@dataclass(frozen=True)
class ImageSet:
    rows: pl.DataFrame
    images: list[SourceImage]
    segmentation_masks: list[np.ndarray | None]

    def select_rows(self, row_mask: np.ndarray) -> ImageSet:
        images = list(compress(self.images, row_mask))
        return ImageSet(self.rows.filter(row_mask), images, list(compress(self.segmentation_masks, row_mask)))

    def compute_mask(self, condition: pl.Expr) -> np.ndarray:
        """Return a boolean array that is true for the rows that meet `condition`. Null counts as false."""
        return self.rows.select(condition.fill_null(False)).to_series().to_numpy()


def read_images(study: StudyDirectory, datasets: Sequence[str]) -> ImageSet:
    """Read the images of `datasets`, or raise `UserError` if one is not loaded."""
    with study.connect() as connection:
        loaded_names = [name for (name,) in connection.execute("select distinct dataset from marts.images").fetchall()]
        for name in datasets:
            if name not in loaded_names:
                raise UserError(
                    f"There is no data set {name!r}. Pass --dataset with one of: {', '.join(sorted(loaded_names))}."
                )
        rows = connection.sql(
            "from marts.images where list_contains(?, dataset) order by dataset, path, digest", params=[list(datasets)]
        ).pl()
        chunks = connection.sql(PIXEL_CHUNKS_QUERY, params=[rows["file_id"].unique().to_list()]).pl()
    chunks_by_image = chunks.sort("start").group_by("file_id", "row_number").agg("pixels", "mask_pixels")
    images, masks = [], []
    for row in rows.join(chunks_by_image, on=["file_id", "row_number"], maintain_order="left").iter_rows(named=True):
        shape = row["height"], row["width"]
        pixels = np.frombuffer(b"".join(row["pixels"]), np.uint8).reshape(*shape, -1)
        images.append(SourceImage(pixels, row["pixel_spacing_mm"]))
        masks.append(np.frombuffer(b"".join(row["mask_pixels"]), bool).reshape(shape) if row["has_mask"] else None)
    return ImageSet(rows, images, masks)
