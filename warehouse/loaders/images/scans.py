"""Cropping a nodule from a scan at world coordinates, such as those of LUNA16's annotations.

SimpleITK orients and resamples the slice. The slice is chosen here by its position, because ITK's series reader
assumes equal gaps between slices, and decodes them all.
"""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import SimpleITK

from warehouse.loaders.images.dicom import Frame, read_dicom_plane
from warehouse.loaders.images.formats import HOUNSFIELD_THRESHOLD, ImageDecodeError, ImagePlane
from warehouse.loaders.images.volumes import ItkImage, read_volume

CROP_SIDE_PIXELS = 71
AIR_HOUNSFIELD = -1000.0  # the fill value outside a CT scan
MIN_AXIAL_COSINE = 0.8  # of the angle between the slice normal and the z axis
POSITION_TOLERANCE_MM = 0.01
MAX_GAP_DISTANCE_MM = 3.0  # from the nearest thin slice; further away, the slice may miss a small nodule
MAX_LABEL_COUNT = 32  # a volume with at most this many distinct 8-bit values is a segmentation


class ScanSlice(NamedTuple):
    image: ItkImage  # one voxel deep, with its position in the world
    is_hounsfield: bool
    patient_id: str | None = None


@dataclass(frozen=True)
class Scan:
    """Parallel slices in LPS coordinates: millimetres towards the patient's left, posterior and superior."""

    origins: np.ndarray  # (slices, 3), in any order
    normal: np.ndarray  # a unit vector towards the head
    slice_thickness_mm: float
    read_slice: Callable[[int], ScanSlice]


class Crop(NamedTuple):
    plane: ImagePlane
    source_shape: tuple[int, int]
    source_slice: int
    source_affine: np.ndarray  # (2, 3): from the crop's (row, column, 1) to the slice's (row, column)


def crop_scan(scan: Scan, centre: np.ndarray, side_mm: float, is_mask: bool = False) -> Crop:
    """Return a square around `centre` in the plane of the nearest slice, with anterior at the top."""
    (image, is_hounsfield, patient_id), slice_number = _read_nearest_slice(scan, centre)
    image = SimpleITK.DICOMOrient(image, "LPS")
    centre = centre - (centre - image.GetOrigin()) @ scan.normal * scan.normal
    centre_index = np.array(image.TransformPhysicalPointToContinuousIndex(centre.tolist()))
    if (centre_index < -0.5).any() or (centre_index > image.GetSize()).any():
        raise ImageDecodeError("coordinates lie outside the scan")
    column_axis = np.cross([0, 1, 0], scan.normal)
    column_axis /= np.linalg.norm(column_axis)
    direction = np.column_stack([column_axis, np.cross(scan.normal, column_axis), scan.normal])
    spacing_mm = side_mm / CROP_SIDE_PIXELS
    source_values = SimpleITK.GetArrayViewFromImage(image)
    crop = SimpleITK.Resample(
        image,
        (CROP_SIDE_PIXELS, CROP_SIDE_PIXELS, 1),
        interpolator=SimpleITK.sitkNearestNeighbor if is_mask else SimpleITK.sitkLinear,
        outputOrigin=(centre - direction[:, :2].sum(axis=1) * spacing_mm * (CROP_SIDE_PIXELS // 2)).tolist(),
        outputSpacing=(spacing_mm, spacing_mm, 1),
        outputDirection=direction.ravel().tolist(),
        defaultPixelValue=AIR_HOUNSFIELD if is_hounsfield else min(float(source_values.min()), 0),
        outputPixelType=SimpleITK.sitkUInt8 if source_values.dtype == np.uint8 else SimpleITK.sitkFloat32,
    )
    plane = ImagePlane(SimpleITK.GetArrayFromImage(crop)[0], (spacing_mm, spacing_mm), is_hounsfield, patient_id)
    return Crop(plane, (image.GetHeight(), image.GetWidth()), slice_number, _compute_source_affine(crop, image))


def _read_nearest_slice(scan: Scan, centre: np.ndarray) -> tuple[ScanSlice, int]:
    """Return the slice nearest to `centre`, and the number of slice positions below it."""
    offsets = (scan.origins - centre) @ scan.normal
    offset = min(offsets, key=lambda value: (round(abs(value), 4), value))  # a tie goes to the lower slice
    gaps = np.diff(np.sort(offsets))
    is_gap = gaps > POSITION_TOLERANCE_MM
    usual_gap = np.quantile(gaps[is_gap], 0.5, method="lower") if is_gap.any() else scan.slice_thickness_mm
    if abs(offset) > max(usual_gap, scan.slice_thickness_mm / 2):
        if not offsets.min() < 0 < offsets.max():
            raise ImageDecodeError("coordinates lie outside the scan")
        if abs(offset) > MAX_GAP_DISTANCE_MM:
            raise ImageDecodeError("coordinates lie in a gap between slices; check that the series is complete")
    indices = np.flatnonzero(np.abs(offsets - offset) <= POSITION_TOLERANCE_MM).tolist()
    first_slice, *other_slices = map(scan.read_slice, indices)
    if any(SimpleITK.Hash(other.image) != SimpleITK.Hash(first_slice.image) for other in other_slices):
        raise ImageDecodeError("series has several acquisitions at this position; put each in a directory of its own")
    return first_slice, int((is_gap & (np.sort(offsets)[1:] <= offset)).sum())


def _compute_source_affine(crop: ItkImage, image: ItkImage) -> np.ndarray:
    origin, next_row, next_column = (
        np.array(image.TransformPhysicalPointToContinuousIndex(crop.TransformIndexToPhysicalPoint(index)))[1::-1]
        for index in ((0, 0, 0), (0, 1, 0), (1, 0, 0))
    )
    return np.column_stack([next_row - origin, next_column - origin, origin])


def open_volume_scan(volume: ItkImage) -> Scan:
    """Open a volume that `read_volume` has read."""
    if volume.GetDimension() != 3 or volume.GetNumberOfComponentsPerPixel() > 1:
        raise ImageDecodeError("coordinates need a grey volume of three dimensions")
    direction = np.reshape(volume.GetDirection(), (3, 3))
    normal = _compute_normal(direction[:, 0], direction[:, 1])
    if normal[2] < MIN_AXIAL_COSINE:
        raise ImageDecodeError("scan is not axial")
    origins = np.array([volume.TransformIndexToPhysicalPoint((0, 0, index)) for index in range(volume.GetDepth())])
    is_hounsfield = SimpleITK.GetArrayViewFromImage(volume).min() < HOUNSFIELD_THRESHOLD

    def read_slice(index: int) -> ScanSlice:
        return ScanSlice(volume[:, :, index : index + 1], is_hounsfield)

    return Scan(origins, normal, volume.GetSpacing()[2], read_slice)


def open_dicom_scan(frames: list[Frame]) -> Scan:
    """Open a series without its localizers. Slices are located by position, never by file name or number."""
    orientations = np.array([frame.get_numbers("ImageOrientationPatient") for frame in frames])
    normals = _compute_normal(orientations[:, :3], orientations[:, 3:])
    if not len(axial_indices := np.flatnonzero(normals[:, 2] >= MIN_AXIAL_COSINE)):
        raise ImageDecodeError("scan is not axial")
    frames = [frames[index] for index in axial_indices]
    orientations, normal = orientations[axial_indices], normals[axial_indices[0]]
    origins = np.array([frame.get_numbers("ImagePositionPatient") for frame in frames])
    thickness_mm = max((value for frame in frames for value in frame.get_numbers("SliceThickness")), default=1)

    def read_slice(index: int) -> ScanSlice:
        plane = read_dicom_plane(frames[index].path, frames[index].index)
        if plane.values.ndim > 2 or not plane.spacing_mm:
            raise ImageDecodeError("coordinates need grey slices with a pixel spacing")
        image = SimpleITK.GetImageFromArray(plane.values[None])
        image.SetOrigin(origins[index].tolist())
        image.SetSpacing((*plane.spacing_mm[::-1], thickness_mm or 1))
        image.SetDirection(np.column_stack([*orientations[index].reshape(2, 3), normal]).ravel().tolist())
        return ScanSlice(image, plane.is_hounsfield or plane.values.min() < HOUNSFIELD_THRESHOLD, plane.patient_id)

    return Scan(origins, normal, thickness_mm, read_slice)


def open_named_volume_scan(paths: list[Path]) -> Scan | None:
    """Open the scan among `paths`, which have one name. LUNA16 gives each lung mask the name of its scan."""
    volumes = {SimpleITK.Hash(volume) if len(paths) > 1 else None: volume for volume in map(read_volume, paths)}
    scan_volumes = [volume for volume in volumes.values() if not _is_segmentation(volume)]
    if len(scan_volumes) > 1:
        raise ImageDecodeError("several scans have this name; name one in a path column")
    return open_volume_scan(scan_volumes[0]) if scan_volumes else None


def _is_segmentation(volume: ItkImage) -> bool:
    values = SimpleITK.GetArrayViewFromImage(volume)
    return values.min() >= 0 and values.max() <= np.iinfo(np.uint8).max and len(np.unique(values)) <= MAX_LABEL_COUNT


def _compute_normal(first_axis: np.ndarray, second_axis: np.ndarray) -> np.ndarray:
    """Return the unit normals of planes, with a z that is not negative."""
    normal = np.cross(first_axis, second_axis)
    return normal / np.copysign(np.linalg.norm(normal, axis=-1, keepdims=True), normal[..., 2:])
