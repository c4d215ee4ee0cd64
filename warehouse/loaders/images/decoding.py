"""Decoding each manifest row into a record with its pixels or its rejection reason. Each scan is opened once."""

import os
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from warehouse.loaders.images import masks, scans
from warehouse.loaders.images.copies.search import compute_signature
from warehouse.loaders.images.dicom import Frame, read_dicom_plane, read_frames_by_series
from warehouse.loaders.images.directories import list_files
from warehouse.loaders.images.formats import (
    ImageDecodeError,
    ImagePlane,
    get_stem,
    is_raster,
    is_volume,
    translate_decode_errors,
)
from warehouse.loaders.images.pixels import ImageRecord, compute_digest, convert_plane
from warehouse.loaders.images.rasters import read_raster
from warehouse.loaders.images.rows import (
    Manifest,
    ManifestRow,
    clean_cell,
    is_placeholder_id,
    parse_coordinates,
    parse_spacing,
    resolve_path,
)
from warehouse.loaders.images.volumes import read_volume, read_volume_plane
from warehouse.loaders.options import ImageLoadOptions

WORKER_COUNT = min(os.cpu_count() or 1, 4)  # each worker may hold a whole scan in memory
MAX_PENDING_TASKS = 256


class ScanIndex(NamedTuple):
    """The scans under a directory, by series UID. LUNA16 names a volume's file by it."""

    volume_paths: dict[str, list[Path]]
    frames: dict[str, list[Frame]]


def decode_images(manifest: Manifest, options: ImageLoadOptions) -> Iterator[ImageRecord]:
    """Yield one record per row of `manifest`, in an order that depends only on the manifest."""
    row_indices_by_task: dict[object, list[int]] = defaultdict(list)
    for index, row in enumerate(manifest.rows):
        row_indices_by_task[(row.path, row.series_uid) if row.coordinates else index].append(index)
    with warnings.catch_warnings(), ThreadPoolExecutor(WORKER_COUNT) as executor:
        # Decoders warn about nonconforming files and values. A file that they cannot read gets a rejection reason.
        warnings.simplefilter("ignore", UserWarning)
        warnings.simplefilter("ignore", RuntimeWarning)
        has_series_without_path = any(row.series_uid and not row.path for row in manifest.rows)
        scan_index = _build_scan_index(manifest.base_directory) if has_series_without_path else ScanIndex({}, {})

        def run_task(row_indices: list[int]) -> list[ImageRecord]:
            rows = [manifest.rows[index] for index in row_indices]
            records = _decode_rows(manifest.base_directory, rows, scan_index, options)
            return [
                _resolve_patient_id({"row_number": index + 1} | vars(row) | record)
                for index, row, record in zip(row_indices, rows, records, strict=True)
            ]

        for task_records in executor.map(run_task, row_indices_by_task.values(), buffersize=MAX_PENDING_TASKS):
            yield from task_records


def _resolve_patient_id(record: ImageRecord) -> ImageRecord:
    """Discard placeholder ids, and fall back on the name of the patient's directory."""
    header_id = str(record.get("header_patient_id") or "")
    if is_placeholder_id(header_id) or not header_id.strip("0 "):
        record["header_patient_id"] = None
        record["patient_id"] = record["patient_id"] or record["directory_patient_id"]
    if is_placeholder_id(record["patient_id"]):
        record["patient_id"] = None
    return record


def _decode_rows(
    base_directory: Path, rows: list[ManifestRow], scan_index: ScanIndex, options: ImageLoadOptions
) -> list[ImageRecord]:
    """Decode either one row without coordinates, or all the rows with coordinates in one scan."""
    if rows[0].problem:
        return [{}] * len(rows)
    try:
        with translate_decode_errors():
            if not rows[0].coordinates:
                return [_decode_image(base_directory, rows[0], options)]
            scan = _open_scan(base_directory, rows[0], scan_index)
    except ImageDecodeError as error:
        return [{"problem": str(error)}] * len(rows)
    open_mask = cache(lambda cell: _open_scan_path(_resolve_existing_path(base_directory, cell)))
    return [_decode_nodule(scan, row, open_mask, options) for row in rows]


def _decode_image(base_directory: Path, row: ManifestRow, options: ImageLoadOptions) -> ImageRecord:
    if row.values is None:
        plane = _read_plane(_resolve_existing_path(base_directory, row.path))
    else:
        plane = ImagePlane(row.values)
    option_spacing = (options.pixel_spacing_mm, options.pixel_spacing_mm) if options.pixel_spacing_mm else None
    plane = plane._replace(spacing_mm=parse_spacing(row.spacing) or option_spacing or plane.spacing_mm)
    image, record = convert_plane(plane, options.window)
    with _translate_mask_errors():
        foregrounds = [
            masks.resize_mask(_read_mask(_resolve_existing_path(base_directory, cell)), plane.values.shape, image.shape)
            for cell in row.masks
        ]
    return record | _describe_masks(foregrounds) | {"signature": compute_signature(image)}


def _decode_nodule(
    scan: scans.Scan, row: ManifestRow, open_mask: Callable[[str], scans.Scan], options: ImageLoadOptions
) -> ImageRecord:
    try:
        centre = parse_coordinates(row)
        with translate_decode_errors():
            crop = scans.crop_scan(scan, centre, options.crop_mm)
        with _translate_mask_errors():
            mask_crops = [scans.crop_scan(open_mask(cell), centre, options.crop_mm, is_mask=True) for cell in row.masks]
    except ImageDecodeError as error:
        return {"problem": str(error)}
    image, record = convert_plane(crop.plane, options.window)
    record["source_height"], record["source_width"] = crop.source_shape
    record["source_slice"] = crop.source_slice
    record["source_affine"] = crop.source_affine.round(6).ravel().tolist()
    foregrounds = [masks.find_foreground(mask_crop.plane.values) for mask_crop in mask_crops]
    return record | _describe_masks(foregrounds) | {"signature": compute_signature(image)}


def _describe_masks(foregrounds: list[np.ndarray]) -> ImageRecord:
    if not foregrounds:
        return {}
    mask = np.any(foregrounds, axis=0).astype(np.uint8)
    return {"mask_pixels": mask.tobytes(), "mask_digest": compute_digest(mask)}


@contextmanager
def _translate_mask_errors() -> Iterator[None]:
    try:
        with translate_decode_errors():
            yield
    except ImageDecodeError as error:
        raise ImageDecodeError(f"mask: {error}") from error


def _read_plane(path: Path) -> ImagePlane:
    """A file with an unknown suffix is read as DICOM."""
    if is_raster(path):
        return ImagePlane(read_raster(path))
    return read_volume_plane(path) if is_volume(path) else read_dicom_plane(path)


def _read_mask(path: Path) -> np.ndarray:
    return masks.read_raster_mask(path) if is_raster(path) else masks.find_foreground(_read_plane(path).values)


def _resolve_existing_path(base_directory: Path, cell: str | None) -> Path:
    if not (cell or "").strip():
        raise ImageDecodeError("no path")
    if not (path := resolve_path(base_directory, cell)).exists():
        raise ImageDecodeError("file is missing")
    return path


def _build_scan_index(directory: Path) -> ScanIndex:
    paths = [directory / path for path in list_files(directory)]
    volume_paths = defaultdict(list)
    for path in filter(is_volume, paths):
        volume_paths[get_stem(path)].append(path)
    return ScanIndex(volume_paths, read_frames_by_series(paths))


def _open_scan(base_directory: Path, row: ManifestRow, scan_index: ScanIndex) -> scans.Scan:
    series_uid = clean_cell(row.series_uid)
    if row.path or not series_uid:
        return _open_scan_path(_resolve_existing_path(base_directory, row.path), series_uid)
    if scan := scans.open_named_volume_scan(scan_index.volume_paths.get(series_uid, [])):
        return scan
    if series_uid not in scan_index.frames:
        raise ImageDecodeError("scan is not in the manifest's folder")
    return scans.open_dicom_scan(scan_index.frames[series_uid])


def _open_scan_path(path: Path, series_uid: str | None = None) -> scans.Scan:
    if is_volume(path):
        return scans.open_volume_scan(read_volume(path))
    frames_by_series = read_frames_by_series([path / name for name in list_files(path)] if path.is_dir() else [path])
    if len(frames_by_series) > 1 and series_uid not in frames_by_series:
        raise ImageDecodeError("folder holds several DICOM series; name one in a seriesuid column")
    if not frames_by_series:
        raise ImageDecodeError("coordinates need a DICOM series, a NIfTI file or a MetaImage file")
    return scans.open_dicom_scan(frames_by_series.get(series_uid or "") or next(iter(frames_by_series.values())))
