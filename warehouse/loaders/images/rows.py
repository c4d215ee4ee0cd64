"""The list of images that a load is given, and the parsing of its cells."""

import re
import unicodedata
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from warehouse.files.discovery import SIMULATED_MARKER_FILE
from warehouse.loaders.images.formats import ImageDecodeError
from warehouse.loaders.options import MAX_PIXEL_SPACING_MM

MISSING_VALUE_PATTERN = re.compile(r"|NA|#?N/A|NaN|nan|NULL")  # as in the macro clean_manifest_cell
# What de-identification writes in place of every patient's id.
PLACEHOLDER_ID_PATTERN = re.compile(
    r"(anon(ym(ous|i[sz]ed)?)?|unknown|none|null|removed|redacted|de-?identified|dummy|no)[ _^-]?(patient|id)?"
    r"|patient[ _]?(id)?|x{3,}|[-*?_.]+",
    re.IGNORECASE,
)
SPLIT_PATTERNS = {
    "train": "train(ing)?",
    "validation": "val(id(ation)?)?|dev(el(opment)?)?",
    "test": "test(ing)?|hold[ _-]?out",
}
SPLIT_SUFFIX_PATTERN = "([ _-]?(set|data|split|images?|cases))?"


@dataclass(frozen=True)
class ManifestRow:
    """One image. The text fields are cells as they were written, except `split`, which `parse_split` has returned."""

    path: str | None = None
    patient_id: str | None = None
    lesion_id: str | None = None
    label: str | None = None
    split: str | None = None
    mask: str | None = None
    spacing: str | None = None
    series_uid: str | None = None
    coord_x: str | None = None
    coord_y: str | None = None
    coord_z: str | None = None
    further_masks: tuple[str, ...] = ()  # of further lesions in the image
    directory_patient_id: str | None = None  # applies if the DICOM header has no id
    values: np.ndarray | None = None  # of an image that has no file of its own
    problem: str | None = None  # a rejection reason that is known before decoding

    @property
    def coordinates(self) -> list[str]:
        return [text for cell in (self.coord_x, self.coord_y, self.coord_z) if (text := clean_cell(cell))]

    @property
    def masks(self) -> list[str]:
        return [text for cell in (self.mask, *self.further_masks) if (text := clean_cell(cell))]


@dataclass(frozen=True)
class Manifest:
    source_path: Path  # the manifest file, the directory or the single image
    base_directory: Path  # the paths in `rows` are relative to this
    rows: list[ManifestRow]
    notes: list[str] = field(default_factory=list)  # name what is inferred, and what is not in `rows`

    @property
    def is_simulated(self) -> bool:
        return (self.base_directory / SIMULATED_MARKER_FILE).exists()


def clean_cell(cell: str | None) -> str | None:
    text = (cell or "").strip()
    return None if MISSING_VALUE_PATTERN.fullmatch(text) else text


def resolve_path(base_directory: Path, cell: str | None) -> Path:
    """Return the path that `cell` refers to. A manifest written on Windows may use backslashes."""
    return base_directory / (cell or "").strip().replace("\\", "/")


def is_placeholder_id(patient_id: str | None) -> bool:
    return bool(PLACEHOLDER_ID_PATTERN.fullmatch((patient_id or "").strip()))


def parse_split(text: str) -> str | None:
    """Return train, validation or test for a cell or a directory name, or None if it names no split."""
    for split, pattern in SPLIT_PATTERNS.items():
        if re.fullmatch(f"({pattern}){SPLIT_SUFFIX_PATTERN}", text.strip(), re.IGNORECASE):
            return split
    return None


def parse_coordinates(row: ManifestRow) -> np.ndarray:
    with suppress(ValueError):
        centre = np.array([_parse_number(cell) for cell in row.coordinates])
        if np.isfinite(centre).sum() == 3:
            return centre
    raise ImageDecodeError("coordinates are not three numbers")


def parse_spacing(cell: str | None) -> tuple[float, float] | None:
    r"""Return the spacing of rows and of columns from one number, or from two such as `0.7\0.5` or `[0.7, 0.5]`."""
    if not (text := clean_cell(unicodedata.normalize("NFKC", clean_cell(cell) or "").upper())):
        return None
    with suppress(ValueError):
        parts = re.split(r"\s*[\\;X×]\s*|,?\s+|(?<=\d),(?=\d+\.)", text.removesuffix("MM").strip("[]() "))
        numbers = [_parse_number(part) for part in parts]
        if len(numbers) <= 2 and all(0 < number <= MAX_PIXEL_SPACING_MM for number in numbers):
            return numbers[0], numbers[-1]
    raise ImageDecodeError(f"pixel_spacing_mm is not a number above 0 and at most {MAX_PIXEL_SPACING_MM}")


def _parse_number(text: str) -> float:
    return float(text.replace(",", ".").replace("−", "-"))
