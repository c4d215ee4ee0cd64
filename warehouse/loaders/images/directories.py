"""Inferring labels, patients, splits and masks from the paths of the images in a directory."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path, PurePath

from warehouse.files.discovery import METADATA_NAMES, is_hidden, list_paths
from warehouse.loaders.images.dicom import is_dicom
from warehouse.loaders.images.formats import get_stem, is_image
from warehouse.loaders.images.rows import Manifest, ManifestRow, parse_split
from warehouse.loaders.omissions import MAX_UNREAD_NAMES_IN_NOTE, format_names

MASK_WORD = r"masks?|seg(mentations?)?|gt|ground[ _-]?truths?"
MASK_STEM_PATTERN = re.compile(rf"(?P<stem>.+?)[ _.-]({MASK_WORD})([ _-]?\d+)?", re.IGNORECASE)
MASK_DIRECTORY_PATTERN = re.compile(rf"{MASK_WORD}|labels|annotations?", re.IGNORECASE)
# Directories that only hold images: a format, a part of a download, or a magnification.
CONTAINER_PATTERN = re.compile(
    r"(images?|imgs?|scans|png|jpe?g|dicom)([ _-]?\d+)?|(.*[ _-])?(part|batch|subset|fold)[ _-]?\d+|\d+x", re.IGNORECASE
)
NUMBERED_CLASS_PATTERN = re.compile(r"((class|grade|stage|type|level)[ _-]?)?\d", re.IGNORECASE)
DETACHED_DATA_SUFFIXES = (".raw", ".zraw", ".raw.gz")  # the voxels that a .mhd or .nhdr header refers to
MIN_UNNUMBERED_PATIENT_COUNT = 20  # fewer directories without digits in their names are taken for subclasses


def list_files(directory: Path) -> list[Path]:
    """Return the files under `directory` that are not hidden, relative to it. Symbolic links are followed."""
    paths = [path.relative_to(directory) for path in list_paths(directory) if not path.is_dir()]
    return [path for path in paths if not is_hidden(path)]


def is_image_file(path: Path) -> bool:
    return is_image(path) or (path.name != "DICOMDIR" and path.is_file() and is_dicom(path))


def is_mask_path(path: PurePath) -> bool:
    """Return whether the name of `path` or of one of its directories is usual for a mask."""
    return bool(MASK_STEM_PATTERN.fullmatch(get_stem(path))) or any(
        map(MASK_DIRECTORY_PATTERN.fullmatch, path.parent.parts)
    )


def read_directory(directory: Path, paths: Sequence[Path]) -> Manifest:
    """Build the manifest of a directory that has none. `paths` are its files."""
    masks_by_image = _match_masks([path for path in paths if is_image_file(directory / path)])
    image_paths = list(masks_by_image)
    splits = infer_splits(image_paths)
    labels, patient_ids = _infer_labels_and_patients(_get_class_directories(image_paths, splits))
    rows = []
    for path, label, patient_id, split in zip(image_paths, labels, patient_ids, splits, strict=True):
        masks = [mask.as_posix() for mask in masks_by_image[path]]
        rows.append(
            ManifestRow(
                path.as_posix(),
                label=label,
                split=split,
                mask=masks[0] if masks else None,
                further_masks=tuple(masks[1:]),
                directory_patient_id=patient_id,
            )
        )
    listed_paths = set(image_paths).union(*masks_by_image.values())
    other_names = [
        path.as_posix()
        for path in paths
        if not (path in listed_paths or path.name in METADATA_NAMES or path.name.endswith(DETACHED_DATA_SUFFIXES))
    ]
    notes = [
        f"{title}: {format_names(names, max_count)}."
        for title, names, max_count in (
            ("Classes, from directory names", sorted(set(filter(None, labels))), MAX_UNREAD_NAMES_IN_NOTE),
            ("Patients, from directory names", sorted(set(filter(None, patient_ids))), 2),
            ("Masks", [mask for row in rows for mask in row.masks], 1),
            ("Not listed as images", other_names, MAX_UNREAD_NAMES_IN_NOTE),
        )
        if names
    ]
    return Manifest(directory, directory, rows, notes)


def infer_splits(paths: Sequence[PurePath]) -> list[str | None]:
    """Return the split that each path's innermost split directory names, if the paths name more than one split."""
    splits = [next(filter(None, map(parse_split, reversed(path.parent.parts))), None) for path in paths]
    return splits if len(set(splits) - {None}) > 1 else [None] * len(paths)


def _match_masks(paths: Sequence[Path]) -> dict[Path, list[Path]]:
    """Return each image with its masks: `a_mask.png` for `a.png`, or `masks/a.png` for `images/a.png`."""

    def get_key(path: Path, stem: str) -> tuple[str, ...]:
        ignored_patterns = (MASK_DIRECTORY_PATTERN, CONTAINER_PATTERN)
        return *(part for part in path.parent.parts if not any(each.fullmatch(part) for each in ignored_patterns)), stem

    masks_by_key = defaultdict(list)
    for path in filter(is_mask_path, paths):
        match = MASK_STEM_PATTERN.fullmatch(get_stem(path))
        masks_by_key[get_key(path, match["stem"] if match else get_stem(path))].append(path)
    masks_by_image = {}
    for path in paths:
        if not is_mask_path(path):
            masks = masks_by_key.get(get_key(path, get_stem(path)), [])
            # The parts of a download can repeat a name, so the masks in the image's own part take precedence.
            depths = [len(set(mask.parent.parts) & set(path.parent.parts)) for mask in masks]
            masks_by_image[path] = [mask for mask, depth in zip(masks, depths, strict=True) if depth == max(depths)]
    # If no image has a mask, the names are a coincidence.
    return masks_by_image if any(masks_by_image.values()) else {path: [] for path in paths}


def _get_class_directories(paths: Sequence[Path], splits: Sequence[str | None]) -> list[list[str]]:
    """Return each path's directories, without splits, containers and any directory that wraps the classes."""
    directories = [[part for part in path.parent.parts if not CONTAINER_PATTERN.fullmatch(part)] for path in paths]
    if any(splits) or all(parse_split(parts[0]) for parts in directories if parts):
        directories = [[part for part in parts if not parse_split(part)] for parts in directories]
    while len(_get_names(directories, 0)) == 1 and (names := _get_names(directories, 1)):
        if _are_patient_ids(names) and not all(map(NUMBERED_CLASS_PATTERN.fullmatch, names)):
            break
        directories = [parts[1:] for parts in directories]
    return directories


def _infer_labels_and_patients(directories: Sequence[Sequence[str]]) -> tuple[list[str | None], list[str | None]]:
    """Read `directories` as class/patient, or as patient/class if there are more of the first than of the second."""
    outer_names, inner_names = _get_names(directories, 0), _get_names(directories, 1)
    patient_depth = None
    label_depth = 0
    if _are_patient_ids(outer_names) and 1 < len(inner_names) < len(outer_names):
        label_depth, patient_depth = 1, 0
    elif _are_patient_ids(inner_names):
        patient_depth = 1
    elif _are_patient_ids(_get_names(directories, 2)):  # below a subclass
        patient_depth = 2

    def get_parts(depth: int | None) -> list[str | None]:
        return [parts[depth] if depth is not None and depth < len(parts) else None for parts in directories]

    return get_parts(label_depth), get_parts(patient_depth)


def _get_names(directories: Sequence[Sequence[str]], depth: int) -> set[str]:
    return {parts[depth] for parts in directories if depth < len(parts)}


def _are_patient_ids(names: set[str]) -> bool:
    are_numbered = all(re.search(r"\d", name) for name in names)
    return len(names) >= (1 if are_numbered else MIN_UNNUMBERED_PATIENT_COUNT)
