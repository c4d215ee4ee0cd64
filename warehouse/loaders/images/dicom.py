"""Reading DICOM frames, from classic files of one frame and from enhanced files of many."""

from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import SimpleITK
from pydicom import Dataset, dcmread, uid
from pydicom.pixels import apply_color_lut, apply_modality_lut, get_decoder, pixel_array

from warehouse.loaders.images.formats import (
    ImageDecodeError,
    ImagePlane,
    get_middle_index,
    translate_decode_errors,
    validate_size,
)

PREAMBLE_BYTES = 128
# A file without the preamble starts with a tag of one of these groups, in little-endian order.
FIRST_GROUPS = (b"\x02\x00", b"\x08\x00")
SHARED_GROUPS = "SharedFunctionalGroupsSequence"
PER_FRAME_GROUPS = "PerFrameFunctionalGroupsSequence"
# The sequence in which an enhanced file stores each attribute, for one frame or for all.
SEQUENCE_BY_KEYWORD = {
    "ImagePositionPatient": "PlanePositionSequence",
    "ImageOrientationPatient": "PlaneOrientationSequence",
    "PixelSpacing": "PixelMeasuresSequence",
    "SliceThickness": "PixelMeasuresSequence",
    "ImagerPixelSpacing": "FramePixelDataPropertiesSequence",
    "RescaleSlope": "PixelValueTransformationSequence",
}
GEOMETRY_KEYWORDS = ("ImagePositionPatient", "ImageOrientationPatient", "PixelSpacing")
INDEX_KEYWORDS = (*GEOMETRY_KEYWORDS, "SliceThickness", "SeriesInstanceUID", SHARED_GROUPS, PER_FRAME_GROUPS)


@dataclass(frozen=True)
class Frame:
    header: Dataset
    index: int = 0

    @property
    def path(self) -> Path:
        return Path(str(self.header.filename))

    def find_dataset(self, keyword: str) -> Dataset:
        """Return the part of the header that has `keyword` for this frame: its own, the shared or the top level."""
        for groups_keyword, index in ((PER_FRAME_GROUPS, self.index), (SHARED_GROUPS, 0)):
            if groups_keyword in self.header:
                for groups in self.header[groups_keyword].value[index : index + 1]:
                    for item in groups.get(SEQUENCE_BY_KEYWORD[keyword], []):
                        if keyword in item:
                            return item
        return self.header

    def get_numbers(self, keyword: str) -> list[float]:
        """Return the values of a decimal attribute, or an empty list if it is absent or empty."""
        element = self.find_dataset(keyword).get_item(keyword)  # unparsed, because pydicom's parsing is slow
        value = element.value if element is not None else None
        if isinstance(value, bytes):
            value = [part for part in value.strip(b" \0").split(b"\\") if part]
        return [] if value is None else [float(number) for number in np.atleast_1d(value)]


def is_dicom(path: Path) -> bool:
    """Check the content, because scanners write DICOM files without a suffix, and old ones without the preamble."""
    with path.open("rb") as file:
        start = file.read(PREAMBLE_BYTES + 4)
    if start[PREAMBLE_BYTES:] == b"DICM":
        return True
    with suppress(ImageDecodeError), translate_decode_errors():
        return start.startswith(FIRST_GROUPS) and "Rows" in dcmread(path, stop_before_pixels=True, force=True)
    return False


def read_frames_by_series(paths: Iterable[Path]) -> dict[str, list[Frame]]:
    """Group the frames in `paths` that have a position by series UID, without reading their pixels."""
    frames_by_series = defaultdict(list)
    for path in paths:
        with suppress(ImageDecodeError), translate_decode_errors():
            if is_dicom(path):
                header = dcmread(path, stop_before_pixels=True, force=True, specific_tags=list(INDEX_KEYWORDS))
                for index in range(len(header.get(PER_FRAME_GROUPS, [])) or 1):
                    frame = Frame(header, index)
                    if all(map(frame.get_numbers, GEOMETRY_KEYWORDS)):
                        frames_by_series[str(header.SeriesInstanceUID)].append(frame)
    return frames_by_series


def read_dicom_plane(path: Path, frame_index: int | None = None) -> ImagePlane:
    """Read one frame, by default the middle one, in the modality's units and with white as the maximum."""
    header = dcmread(path, force=is_dicom(path))
    if "TransferSyntaxUID" not in header.file_meta:
        is_implicit, _ = header.original_encoding
        header.file_meta.TransferSyntaxUID = uid.ImplicitVRLittleEndian if is_implicit else uid.ExplicitVRLittleEndian
    frame_count = int(header.get("NumberOfFrames") or 1)
    validate_size(header.Rows * header.Columns, frame_count)
    if frame_index is None:
        frame_index = get_middle_index((frame_count, header.Rows, header.Columns))
    frame = Frame(header, frame_index)
    values = _decode_frame(frame)
    spacing = frame.get_numbers("PixelSpacing") or frame.get_numbers("ImagerPixelSpacing")
    return ImagePlane(
        values,
        (spacing[0], spacing[-1]) if spacing and min(spacing) > 0 else None,
        is_hounsfield=header.get("Modality") == "CT" and values.dtype != np.uint8,
        patient_id=header.get("PatientID") or None,
    )


def _decode_frame(frame: Frame) -> np.ndarray:
    header = frame.header
    if not get_decoder(header.file_meta.TransferSyntaxUID).is_available:  # lossless JPEG, which PACS often export
        # ITK applies the inversion, and the first frame's rescale to all frames.
        values = SimpleITK.GetArrayFromImage(SimpleITK.ReadImage(frame.path, imageIO="GDCMImageIO"))[frame.index]
        slope, intercept = _get_rescale(frame)
        first_slope, first_intercept = _get_rescale(Frame(header))
        if (slope, intercept) == (first_slope, first_intercept):
            return values
        return (values - first_intercept) / first_slope * slope + intercept
    values = pixel_array(header, index=frame.index)
    if header.PhotometricInterpretation == "PALETTE COLOR":
        return apply_color_lut(values, header)
    if header.BitsStored == 8 and values.dtype.kind == "u" and _get_rescale(frame)[0] == 1:
        values = values.astype(np.uint8)  # 256 units cannot span CT's range, so these are grey levels for display
    else:
        values = apply_modality_lut(values, frame.find_dataset("RescaleSlope"))
    if header.PhotometricInterpretation == "MONOCHROME1":
        values = values.max() - values + values.min()
    return values


def _get_rescale(frame: Frame) -> tuple[float, float]:
    dataset = frame.find_dataset("RescaleSlope")
    return float(dataset.get("RescaleSlope") or 1), float(dataset.get("RescaleIntercept") or 0)
