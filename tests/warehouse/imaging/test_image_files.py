"""Decoding image formats and masks."""

import struct
import zlib
from pathlib import Path

import numpy as np
import pydicom
import pytest
import SimpleITK
from PIL import Image

from tests.warehouse.imaging.image_writers import build_options, decode_record, decode_row, get_pixels, write_dicom

PIXELS = np.random.default_rng(0).integers(256, size=(12, 16), dtype=np.uint8)
PIXELS[0, :2] = 0, 255
HOUNSFIELD_VALUES = np.rint(PIXELS / 255 * 1400 - 1000).astype(np.int16)


def build_volume(values):
    return SimpleITK.GetImageFromArray(np.stack([values * 0 - 1000, values, values * 0]))


WRITERS = {
    "grey.png": lambda path: Image.fromarray(PIXELS).save(path),
    "grey as colour.PNG": lambda path: Image.fromarray(PIXELS).convert("RGBA").save(path),
    "palette.png": lambda path: Image.fromarray(PIXELS).convert("P").save(path),
    "16_bit.png": lambda path: Image.fromarray(PIXELS.astype(np.uint16) * 16).save(path),
    "float.tiff": lambda path: Image.fromarray(PIXELS / np.float32(255)).save(path),
    "ct.dcm": lambda path: write_dicom(
        path, (HOUNSFIELD_VALUES + 1024) * 2, Modality="CT", RescaleSlope=0.5, RescaleIntercept=-1024
    ),
    "inverted_x_ray": lambda path: write_dicom(path, 4080 - PIXELS.astype(int) * 16, "MONOCHROME1", Modality="CR"),
    "cube.nii.gz": lambda path: SimpleITK.WriteImage(build_volume(HOUNSFIELD_VALUES), path),
    "flipped.mha": lambda path: SimpleITK.WriteImage(
        SimpleITK.DICOMOrient(build_volume(HOUNSFIELD_VALUES), "RAS"), path
    ),
    "cube.nrrd": lambda path: SimpleITK.WriteImage(build_volume(HOUNSFIELD_VALUES), path),
    "8_bit_ct.dcm": lambda path: write_dicom(path, PIXELS, bits=8, Modality="CT", RescaleSlope=1, RescaleIntercept=0),
    "8_bit_rescaled_ct.dcm": lambda path: write_dicom(
        path, PIXELS, bits=8, Modality="CT", RescaleSlope=5.4902, RescaleIntercept=-1000
    ),
    "no_preamble": lambda path: write_dicom(path, PIXELS.astype(int) * 16, has_preamble=False),
    "slice.mhd": lambda path: SimpleITK.WriteImage(SimpleITK.GetImageFromArray(HOUNSFIELD_VALUES), path),
}


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_decodes_to_same_pixels(tmp_path, name):
    WRITERS[name](tmp_path / name)
    np.testing.assert_array_equal(decode_row(tmp_path, path=name), PIXELS)


@pytest.mark.parametrize("name", WRITERS)
def test_truncated_file_is_rejected_as_corrupt(tmp_path, name):
    WRITERS[name](tmp_path / name)
    (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:100])
    assert "corrupt" in decode_row(tmp_path, path=name)


@pytest.mark.parametrize("compression", ["RLE", "jp2klossless", "jpeg_ls_lossless"])
def test_compressed_dicom_equals_uncompressed(compression):
    sample_directory = Path(pydicom.__file__).parent / "data" / "test_files"
    np.testing.assert_array_equal(
        decode_row(sample_directory, path=f"MR_small_{compression}.dcm"),
        decode_row(sample_directory, path="MR_small.dcm"),
    )


def test_window_sets_scale_of_16_bit_image(tmp_path):
    Image.fromarray(np.array([[100, 200], [300, 900]], np.uint16)).save(tmp_path / "16_bit.png")
    assert decode_row(tmp_path, (0, 510), path="16_bit.png").tolist() == [[50, 100], [150, 255]]


@pytest.mark.parametrize("side", [9_000, 60_000])
def test_oversized_image_is_rejected_from_header(tmp_path, side):
    Image.fromarray(PIXELS).save(tmp_path / "oversized.png")
    png = bytearray((tmp_path / "oversized.png").read_bytes())
    png[16:24] = struct.pack(">II", side, side)
    png[29:33] = struct.pack(">I", zlib.crc32(png[12:29]))
    (tmp_path / "oversized.png").write_bytes(png)
    assert decode_row(tmp_path, path="oversized.png") == "image has over 80,000,000 pixels"


def test_full_scan_without_coordinates_is_rejected(tmp_path):
    SimpleITK.WriteImage(SimpleITK.Image(256, 256, 3, SimpleITK.sitkInt16), tmp_path / "chest.mha")
    assert "needs coordX" in decode_row(tmp_path, path="chest.mha")


@pytest.mark.parametrize("suffix", [".tif", ".png"])
def test_16_bit_colour_uses_full_range(tmp_path, suffix):
    expected = np.dstack([PIXELS, PIXELS[::-1], 255 - PIXELS])
    image = SimpleITK.GetImageFromArray(expected.astype(np.uint16) * 16, isVector=True)
    SimpleITK.WriteImage(image, tmp_path / f"a{suffix}")
    np.testing.assert_array_equal(decode_row(tmp_path, path=f"a{suffix}"), expected)


@pytest.mark.parametrize(
    ("name", "window", "expected"),
    [
        ("ct.dcm", None, (-1000, 400, "ct")),
        ("ct.dcm", (-160, 240), (-160, 240, "option")),
        ("16_bit.png", None, (0, 4080, "range")),
        ("grey.png", (-160, 240), (None, None, None)),
    ],
)
def test_applied_window_is_recorded(tmp_path, name, window, expected):
    WRITERS[name](tmp_path / name)
    record = decode_record(tmp_path, build_options(window=window), path=name)
    assert tuple(map(record.get, ["window_low", "window_high", "window_source"])) == expected


@pytest.mark.parametrize(
    ("cell", "option", "expected"),
    [
        (None, None, 0.5),
        *((cell, 0.6, 0.6) for cell in ("NA", "nan", "n/a")),
        *((cell, 0.6, 0.7) for cell in ("０．７", "0.7 x 0.7")),
        *((cell, 0.6, 0.7) for cell in ("0.7", " 0,7 ", "0.7 mm", "0.7\\0.7", "[0.7, 0.7]", "0.7,0.7", "7E-1")),
        *((cell, None, None) for cell in ("0", "-1", "703125", "fine", "inf", "1 2 3")),
    ],
)
def test_spacing_comes_from_manifest_then_option_then_header(tmp_path, cell, option, expected):
    write_dicom(tmp_path / "a.dcm", PIXELS, PixelSpacing=[0.5, 0.5])
    record = decode_record(tmp_path, build_options(pixel_spacing_mm=option), path="a.dcm", spacing=cell)
    assert record.get("pixel_spacing_mm") == expected
    assert expected or "pixel_spacing_mm is not a number" in record["problem"]


@pytest.mark.parametrize(
    ("shape", "spacing", "expected_shape", "expected_spacing"),
    [((448, 336), (0.5, 0.5), (224, 168), 1.0), ((40, 60), (1.5, 0.5), (120, 60), 0.5)],
)
@pytest.mark.parametrize("name", ["a.dcm", "a.nii"])
def test_stored_pixels_are_square_and_map_back(tmp_path, name, shape, spacing, expected_shape, expected_spacing):
    values = np.zeros(shape, np.int16)
    values[10:20, 30:44] = 100
    write_dicom(tmp_path / "a.dcm", values, PixelSpacing=list(spacing))
    image = SimpleITK.GetImageFromArray(values)
    image.SetSpacing(spacing[::-1])
    SimpleITK.WriteImage(image, tmp_path / "a.nii")
    record = decode_record(tmp_path, path=name, mask=name)
    mask = get_pixels(record, "mask_pixels")
    assert (mask.shape, record["pixel_spacing_mm"]) == (expected_shape, expected_spacing)
    assert (record["source_height"], record["source_width"]) == shape
    assert mask.sum() * expected_spacing**2 == 140 * np.prod(spacing)
    centre = np.reshape(record["source_affine"], (2, 3)) @ [*np.argwhere(mask).mean(axis=0), 1]
    np.testing.assert_allclose(centre, [14.5, 36.5])


OUTLINE = np.zeros((32, 32), np.uint8)
OUTLINE[11:21, 5:15] = 1


def build_palette_image(indices, palette):
    image = Image.fromarray(indices).convert("P")
    image.putpalette(palette)
    return image


MASK_IMAGES = {
    "ones.png": Image.fromarray(OUTLINE),
    "1_bit.png": Image.fromarray(OUTLINE > 0),
    "labels.png": Image.fromarray(OUTLINE * np.arange(32, dtype=np.uint8)),
    "grey.jpg": Image.fromarray(OUTLINE * 255),
    "ringing.png": Image.fromarray(OUTLINE * 230 + np.arange(32, dtype=np.uint8) // 2),
    "red.jpg": Image.fromarray(OUTLINE[..., None] * np.uint8([255, 0, 0])),
    "red_on_white.png": build_palette_image(OUTLINE, [255, 255, 255, 255, 0, 0]),
    "black_is_last.png": build_palette_image(1 - OUTLINE, [255, 255, 255, 0, 0, 0]),
    "transparent.png": Image.fromarray(np.dstack([np.full((32, 32, 3), 255, np.uint8), OUTLINE * 128])),
    "enlarged.png": Image.fromarray(OUTLINE).resize((64, 64), Image.Resampling.NEAREST),
}


@pytest.mark.parametrize("name", MASK_IMAGES)
def test_every_mask_encoding_gives_same_outline(tmp_path, name):
    Image.fromarray(OUTLINE).save(tmp_path / "image.png")
    MASK_IMAGES[name].save(tmp_path / name)
    record = decode_record(tmp_path, path="image.png", mask=name)
    np.testing.assert_array_equal(get_pixels(record, "mask_pixels"), OUTLINE)


def test_masks_are_united_and_may_be_empty_but_not_transposed(tmp_path):
    for name, values in {"a.png": PIXELS > 99, "b.png": PIXELS < 9, "empty.png": PIXELS * 0, "t.png": PIXELS.T}.items():
        Image.fromarray(values).save(tmp_path / name)
    record = decode_record(tmp_path, path="a.png", mask="a.png", further_masks=("b.png",))
    np.testing.assert_array_equal(get_pixels(record, "mask_pixels"), (PIXELS > 99) | (PIXELS < 9))
    assert decode_record(tmp_path, path="a.png", mask="empty.png")["mask_pixels"] == bytes(PIXELS.size)
    assert decode_row(tmp_path, path="a.png", mask="t.png") == "mask: its shape differs from the image's"


@pytest.mark.parametrize("header_id", ["Anonymous", "ANON", "anonymized", "Unknown", "000000", "", "Anon12"])
def test_placeholder_patient_id_is_unknown(tmp_path, header_id):
    write_dicom(tmp_path / "a.dcm", PIXELS, PatientID=header_id)
    record = decode_record(tmp_path, path="a.dcm", directory_patient_id="P1")
    expected = (None, "Anon12") if header_id == "Anon12" else ("P1", None)
    assert (record["patient_id"], record["header_patient_id"]) == expected
