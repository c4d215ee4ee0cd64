"""Listing the images to load, from a manifest file, a directory, a NumPy archive or one image."""

import os
from collections import defaultdict
from dataclasses import replace
from pathlib import Path, PurePath

from warehouse.errors import UserError
from warehouse.files.discovery import DATA_SUFFIXES, compute_file_digest, get_format_suffix
from warehouse.files.headers import find_tables
from warehouse.files.kinds import FileKind
from warehouse.files.normalization import normalize_csv
from warehouse.files.reading import count_expected_rows, read_table
from warehouse.loaders.images.directories import infer_splits, is_image_file, is_mask_path, list_files, read_directory
from warehouse.loaders.images.formats import get_stem, is_image, is_raster
from warehouse.loaders.images.medmnist import read_archive
from warehouse.loaders.images.rows import Manifest, ManifestRow, clean_cell, parse_split, resolve_path
from warehouse.loaders.omissions import Omissions, describe_omissions, format_names
from warehouse.loaders.options import ImageLoadOptions

COORDINATE_PATTERNS = {f"coord_{axis}": f"coord_?{axis} world_?{axis} {axis}_mm" for axis in "xyz"}
SERIES_PATTERNS = {"series_uid": "series_?(instance_?)?uid"}
LABEL_PATTERNS = {"label": "label class diagnosis dx target"}
ANNOTATION_PATTERNS = LABEL_PATTERNS | {
    "patient_id": "patient_?id patient subject_?id person_?id",
    "lesion_id": "lesion_?id",
    "mask": "mask mask_?path",
    "spacing": "pixel_?spacing_?mm pixel_?spacing (pixel_?size|spacing)_?mm",
    "split": "split data_?split partition subset set",
}
PATH_PATTERNS = {"path": "path (file|image)_?path file_?name file image"}
MANIFEST_KINDS = (
    FileKind("images", PATH_PATTERNS, ANNOTATION_PATTERNS | SERIES_PATTERNS | COORDINATE_PATTERNS),
    # LUNA16's annotations identify a scan by its series UID, and have no path.
    FileKind("images", SERIES_PATTERNS | COORDINATE_PATTERNS, ANNOTATION_PATTERNS | PATH_PATTERNS),
    # HAM10000's and ISIC's metadata identify an image by the stem of its file name.
    FileKind("images", {"path": "(image|img)_?(id|name) isic_id id_code"} | LABEL_PATTERNS, ANNOTATION_PATTERNS),
)
# A text file among images is usually a licence.
MANIFEST_SUFFIXES = {*DATA_SUFFIXES, ".npz"} - {".zip", ".txt", ".dat"}
MAX_FOOTER_VALUE_COUNT = 2
MAX_FOOTER_ROW_COUNT = 5
MAX_LABELS_IN_MESSAGE = 20


def read_manifest(path: Path, temporary_directory: Path, options: ImageLoadOptions) -> Manifest:
    """Read the manifest file at `path`, or build a manifest if `path` is a directory, an archive or an image."""
    manifest = _read_path(path, temporary_directory, options.encoding)
    manifest = _map_labels(manifest, options.label_mapping)
    if options.ignore_split:
        return replace(manifest, rows=[replace(row, split=None) for row in manifest.rows])
    return _parse_splits(manifest)


def _read_path(path: Path, temporary_directory: Path, encoding: str | None) -> Manifest:
    if not path.exists():
        raise UserError(f"There is no file or directory {path}.")
    if path.is_dir():
        return _read_directory(path, temporary_directory, encoding)
    if is_image_file(path):
        return Manifest(path, path.parent, [ManifestRow(path.name)])
    if path.suffix.lower() == ".zip":
        raise UserError(f"{path.name} is a zip archive. Extract it, and load the directory or its manifest.")
    if not (manifest := _read_manifest_file(path, temporary_directory, encoding)):
        raise UserError(
            f"{path.name} is not a manifest. It needs a column named path, with patient_id and label if "
            "they are known, or LUNA16's seriesuid, coordX, coordY and coordZ."
        )
    return manifest


def _read_directory(directory: Path, temporary_directory: Path, encoding: str | None) -> Manifest:
    """List the images in `directory`. A manifest at its top level takes precedence, because it has the patient ids."""
    paths = list_files(directory)
    suffixes = MANIFEST_SUFFIXES - {".npz"} if any(map(is_image, paths)) else MANIFEST_SUFFIXES
    manifests = [
        manifest
        for path in paths
        if len(path.parts) == 1
        and get_format_suffix(path.name) in suffixes
        and (manifest := _read_manifest_file(directory / path, temporary_directory, encoding))
    ]
    if len(manifests) <= 1:
        return manifests[0] if manifests else read_directory(directory, paths)
    splits = [parse_split(manifest.source_path.stem) for manifest in manifests]
    if not all(splits) or len(set(splits)) < len(splits):
        names = ", ".join(manifest.source_path.name for manifest in manifests)
        raise UserError(f"{directory} has several manifests: {names}. Load one.")
    rows = [
        replace(row, split=split) for manifest, split in zip(manifests, splits, strict=True) for row in manifest.rows
    ]
    return Manifest(directory, directory, rows, [note for manifest in manifests for note in manifest.notes])


def _read_manifest_file(path: Path, temporary_directory: Path, encoding: str | None) -> Manifest | None:
    """Read every table in the file at `path` that has a manifest's columns. Return None if there is none."""
    if path.suffix.lower() == ".npz":
        return read_archive(path)
    rows: list[ManifestRow] = []
    notes = []
    omissions = []
    for file, detected_table in find_tables([path], MANIFEST_KINDS, temporary_directory, encoding):
        if not detected_table:
            notes.append(f"Skipped {file.name}, which lists no images.")
            continue
        table = normalize_csv(detected_table, temporary_directory)
        frame = read_table(table, temporary_directory)
        table_rows = _locate_files([ManifestRow(**cells) for cells in frame.iter_rows(named=True)], path.parent)
        while table_rows and _is_footer(table_rows[-1], path.parent):
            table_rows.pop()
        rows += map(_discard_raster_coordinates, table_rows)
        footer_row_count = table.footer_row_count + frame.height - len(table_rows)
        omissions.append(Omissions(table, count_expected_rows(table) - frame.height, footer_row_count))
    if not any(clean_cell(row.split) for row in rows):
        splits = infer_splits([resolve_path(Path(), row.path) for row in rows])
        rows = [replace(row, split=split) for row, split in zip(rows, splits, strict=True)]
    return Manifest(path, path.parent, rows, notes + describe_omissions(omissions)) if omissions else None


def _locate_files(rows: list[ManifestRow], directory: Path) -> list[ManifestRow]:
    """Replace each path that is only a file name or a stem by the path of that image under `directory`."""
    names = {text for row in rows if (text := clean_cell(row.path)) and not {"/", "\\"} & set(text)}
    names = {name for name in names if not os.path.exists(directory / name)}  # noqa: PTH110 (a footer can be too long)
    if len(names) <= min(MAX_FOOTER_ROW_COUNT, len(rows) / 2):  # footers, or files that are missing
        return rows
    paths_by_name = defaultdict(list)
    for path in list_files(directory):
        if is_image(path) and not is_mask_path(path):
            for name in names & {path.name, get_stem(path)}:
                paths_by_name[name].append(path)

    def locate_file(row: ManifestRow) -> ManifestRow:
        if not (paths := paths_by_name.get(clean_cell(row.path) or "")):
            return row
        # Some downloads hold each file twice, in directories whose names differ in letter case.
        if len(paths) > 1 and len({compute_file_digest(directory / path) for path in paths}) > 1:
            return replace(row, problem="several files have this name; give its directory in the path")
        return replace(row, path=paths[0].as_posix())

    return list(map(locate_file, rows))


def _discard_raster_coordinates(row: ManifestRow) -> ManifestRow:
    """A raster image is already cropped."""
    if row.coordinates and is_raster(PurePath((row.path or "").strip())):
        return replace(row, coord_x=None, coord_y=None, coord_z=None)
    return row


def _is_footer(row: ManifestRow, base_directory: Path) -> bool:
    value_count = sum(bool(cell and cell.strip()) for cell in vars(row).values())
    if value_count > MAX_FOOTER_VALUE_COUNT or row.coordinates or row.problem:
        return False
    path = resolve_path(base_directory, row.path)
    return not is_image(path) and not os.path.isfile(path)  # noqa: PTH113 (free text may exceed the path length limit)


def _parse_splits(manifest: Manifest) -> Manifest:
    """Convert each row's split to train, validation, test or None. A column that names no split is ignored."""
    splits_by_cell = {text: parse_split(text) for row in manifest.rows if (text := clean_cell(row.split))}
    notes = manifest.notes
    if unknown_cells := [cell for cell, split in splits_by_cell.items() if not split]:
        description = f"The split column of {manifest.source_path.name} has {format_names(unknown_cells)}"
        if any(splits_by_cell.values()):
            raise UserError(f"{description}. Use train, validation or test, or pass --ignore-split.")
        notes = [*notes, f"{description}, and no train, validation or test. It is ignored."]
    rows = [replace(row, split=splits_by_cell.get(clean_cell(row.split) or "")) for row in manifest.rows]
    return replace(manifest, rows=rows, notes=notes)


def _map_labels(manifest: Manifest, mapping: dict[str, str]) -> Manifest:
    """Rename labels by `mapping`, whose keys are case-folded."""
    if not mapping:
        return manifest
    labels = [(row.label or "").strip().casefold() for row in manifest.rows]
    if absent_labels := sorted(mapping.keys() - set(labels)):
        raise UserError(
            f"--map-label names {format_names(absent_labels)}, which no image has. "
            f"The labels are: {format_names(sorted(set(labels) - {''}), MAX_LABELS_IN_MESSAGE)}."
        )
    rows = [replace(row, label=mapping.get(label, row.label)) for row, label in zip(manifest.rows, labels, strict=True)]
    return replace(manifest, rows=rows)
