"""The methods of `Study` that load images."""

from collections.abc import Sequence
from pathlib import Path

from analytics.api.base import StudyBase
from analytics.summary import Summary
from warehouse.loaders.options import ImageLoadOptions


class ImageLoadingMethods(StudyBase):
    def load_images(
        self,
        path: str | Path,
        dataset: str,
        *,
        window: tuple[float, float] | None = None,
        crop_mm: float = 50.0,
        pixel_spacing_mm: float | None = None,
        ignore_split: bool = False,
        map_label: str | Sequence[str] = (),
        encoding: str | None = None,
        replace: bool = False,
    ) -> Summary:
        """Load PNG, JPEG, TIFF, DICOM, NIfTI, MetaImage or NRRD files, or crop nodules from scans.

        Parameters
        ----------
        path
            A manifest, a directory with one subdirectory per class, a MedMNIST archive, or one image.
        dataset
            The name of the data set to load the images into.
        window
            The range of values to keep from images deeper than 8 bits. For CT it is -1000 to 400 by default.
        crop_mm
            The side, in millimetres, of the square cropped around a manifest's world coordinates.
        pixel_spacing_mm
            The side of a source pixel, for images whose manifest gives none. It overrides their headers.
        ignore_split
            Split by patient, although the data set has a split of its own.
        map_label
            Rename a label, as OLD=NEW, such as cancer=malignant. Letter case is ignored.
        encoding
            The encoding of a manifest that is not UTF-8, such as cp1252 or big5.
        replace
            Replace the data set's manifest or directory that has the same path, or else the same name.

        Returns
        -------
        Summary
            The number of images loaded, and the reasons for any that could not be decoded.

        Examples
        --------
        >>> study.load_images("nodules/manifest.csv", "lidc")
        """
        from analytics.loading import load_images

        options = ImageLoadOptions(
            dataset=dataset,
            window=window,
            crop_mm=crop_mm,
            pixel_spacing_mm=pixel_spacing_mm,
            ignore_split=ignore_split,
            map_label=(map_label,) if isinstance(map_label, str) else tuple(map_label),
            encoding=encoding,
            replace=replace,
        )
        return load_images(self.directory, path, options)
