"""Reading NIfTI, MetaImage and NRRD files with SimpleITK, whose world coordinates are DICOM's."""

import os
from pathlib import Path
from typing import Any

import numpy as np
import SimpleITK

from warehouse.loaders.images.formats import (
    HOUNSFIELD_THRESHOLD,
    ImageDecodeError,
    ImagePlane,
    get_middle_index,
    validate_size,
)

type ItkImage = Any  # SimpleITK.Image, whose methods have no type annotations

RAS_TO_LPS = np.diag([-1, -1, 1])
MAX_ORTHOGONALITY_ERROR = 1e-4

os.environ["ITK_NIFTI_SFORM_PERMISSIVE"] = "ON"  # otherwise ITK refuses a NIfTI file whose axes are sheared
SimpleITK.ProcessObject.GlobalWarningDisplayOff()


def read_volume(path: Path) -> ItkImage:
    """Read an image of two or three dimensions. The axes of a volume are reordered to run left, posterior, superior."""
    reader = SimpleITK.ImageFileReader()
    reader.SetFileName(str(path))
    reader.ReadImageInformation()
    width, height, *other_sizes = reader.GetSize()
    validate_size(width * height, np.prod(other_sizes, dtype=float) * reader.GetNumberOfComponents())
    if reader.GetDimension() > 3:
        raise ImageDecodeError("volume has more than three dimensions")
    volume = reader.Execute()
    if volume.GetDepth() <= 1:
        return volume
    _restore_shear(volume)
    return SimpleITK.DICOMOrient(volume, "LPS")


def read_volume_plane(path: Path) -> ImagePlane:
    """Read a two-dimensional image, or the middle axial slice of a small volume."""
    volume = read_volume(path)
    values = SimpleITK.GetArrayFromImage(volume)
    plane_values = values[get_middle_index(values.shape)] if volume.GetDimension() == 3 else values
    column_spacing, row_spacing = volume.GetSpacing()[:2]
    return ImagePlane(plane_values, (row_spacing, column_spacing), values.min() < HOUNSFIELD_THRESHOLD)


def _restore_shear(volume: ItkImage) -> None:
    """Apply a NIfTI file's sheared matrix. ITK makes it orthogonal, which misplaces the slices of a tilted gantry."""
    if not volume.HasMetaDataKey("srow_x") or volume.GetMetaData("sform_code") == "0":
        return
    matrix = RAS_TO_LPS @ np.array([volume.GetMetaData(f"srow_{axis}").split() for axis in "xyz"], float)
    spacing = np.linalg.norm(matrix[:, :3], axis=0)
    direction = matrix[:, :3] / spacing
    if np.abs(direction.T @ direction - np.eye(3)).max() > MAX_ORTHOGONALITY_ERROR:
        volume.SetOrigin(matrix[:, 3].tolist())
        volume.SetSpacing(spacing.tolist())
        volume.SetDirection(direction.ravel().tolist())
