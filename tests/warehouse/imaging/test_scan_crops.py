"""Cropping nodules from scans at world coordinates."""

import struct

import numpy as np
import pydicom
import pytest
import SimpleITK
from PIL import Image

from tests.warehouse.imaging.image_writers import build_options, decode_record, decode_row, get_pixels, write_dicom
from warehouse.loaders.images.decoding import decode_images
from warehouse.loaders.images.manifests import read_manifest

AXIAL = [1, 0, 0, 0, 1, 0]
NIFTI_QFORM_CODE_OFFSET = 252
NIFTI_SFORM_OFFSET = 280


def build_coordinates(x, y, z):
    return {"coord_x": str(x), "coord_y": str(y), "coord_z": str(z)}


@pytest.mark.parametrize("orientation", ["LPS", "RAS", "LAI", "PLS", "SRP"])
@pytest.mark.parametrize("suffix", [".mhd", ".nii"])
def test_crop_is_independent_of_volume_orientation(tmp_path, orientation, suffix):
    z, y, x = np.indices((5, 90, 130)) * np.reshape([2.5, 0.9, 0.6], (3, 1, 1, 1))
    volume = SimpleITK.GetImageFromArray((-900 + 3 * x + 9 * y + 20 * z).astype(np.float32))
    volume.SetSpacing((0.6, 0.9, 2.5))
    volume.SetOrigin((-10, 20, -100))
    SimpleITK.WriteImage(SimpleITK.DICOMOrient(volume, orientation), tmp_path / f"1.2.3{suffix}")
    row_offset, column_offset = (np.indices((71, 71)) - 35) * 50 / 71
    expected = (-900 + 3 * (40 + column_offset) + 9 * (35 + row_offset) + 20 * 7.5 + 1000) / 1400 * 255
    np.testing.assert_allclose(
        decode_row(tmp_path, series_uid="1.2.3", **build_coordinates(30, 55, -92)), expected, atol=0.51
    )
    assert (
        decode_row(tmp_path, series_uid="1.2.3", **build_coordinates(30, 55, -80)) == "coordinates lie outside the scan"
    )
    assert (
        decode_row(tmp_path, series_uid="1.2.3", **build_coordinates(30, "?", -92))
        == "coordinates are not three numbers"
    )


def test_dicom_crop_uses_slice_positions_and_anisotropic_spacing(tmp_path):
    for name, z in (("a", 4), ("b", 0), ("c", 2)):
        stored_values = np.zeros((60, 100))
        stored_values[30, 40] = 1400 * (z == 4)
        geometry = {"ImagePositionPatient": [0, 0, z], "ImageOrientationPatient": [1, 0, 0, 0, 1, 0]}
        tags = {"PixelSpacing": [1.5, 0.75], "SeriesInstanceUID": "1.2", "RescaleSlope": 1, "RescaleIntercept": -1000}
        write_dicom(tmp_path / name, stored_values, **geometry, **tags)
    assert decode_row(tmp_path, path=".", **build_coordinates(30, 45, "3,6"))[35, 35] == 255


def test_luna16_crop_matches_lidc_reference_and_flipped_volume(shared_data, tmp_path):
    manifest = read_manifest(shared_data / "images" / "lidc_dicom", tmp_path, build_options())
    (record,) = [record for record in decode_images(manifest, build_options()) if not record["problem"]]
    crop = np.frombuffer(record["pixels"], np.uint8).reshape(71, 71)
    reference_crop = np.asarray(Image.open(shared_data / "images" / "lidc_nodules" / "png" / "0001.png"))

    def compute_max_correlation(image):
        shifted = [
            np.roll(image, (row_offset, column_offset), (0, 1))
            for row_offset in range(-4, 5)
            for column_offset in range(-4, 5)
        ]
        return max(
            np.corrcoef(candidate[8:-8, 8:-8].ravel(), reference_crop[8:-8, 8:-8].ravel())[0, 1]
            for candidate in shifted
        )

    assert record["header_patient_id"] == "LIDC-IDRI-0001"
    assert (
        compute_max_correlation(crop)
        > 0.85
        > 0.7
        > max(map(compute_max_correlation, [crop.T, crop[::-1], crop[:, ::-1]]))
    )
    # The PNG was cropped one slice below LUNA16's centre.
    assert (
        compute_max_correlation(
            decode_row(
                manifest.base_directory, series_uid=record["series_uid"], **build_coordinates(56.2, 86.3, -117.5)
            )
        )
        > 0.97
    )

    series_directory = next(manifest.base_directory.glob("**/*.dcm")).parent
    volume = SimpleITK.ReadImage(SimpleITK.ImageSeriesReader.GetGDCMSeriesFileNames(str(series_directory)))
    SimpleITK.WriteImage(SimpleITK.DICOMOrient(volume, "RAS"), tmp_path / "flipped.mhd")
    flipped = decode_row(
        tmp_path, path="flipped.mhd", **build_coordinates(record["coord_x"], record["coord_y"], record["coord_z"])
    )
    np.testing.assert_allclose(flipped.astype(int), crop, atol=1)


def write_slice(path, z, grey_level, orientation=AXIAL, **tags):
    geometry = {"ImagePositionPatient": [-32, -32, z], "ImageOrientationPatient": orientation, "PixelSpacing": [2, 2]}
    rescale = {"Modality": "CT", "RescaleSlope": 5.4902, "RescaleIntercept": -1000}
    write_dicom(path, np.full((32, 32), grey_level), SeriesInstanceUID="1.2", **geometry, **rescale, **tags)


@pytest.mark.parametrize(("z", "expected"), [(1.2, 1), (5.4, 3), (5.6, 4), (13.9, 5), (25, "a gap"), (50, "outside")])
def test_uneven_series_uses_nearest_slice(tmp_path, z, expected):
    for index, position in enumerate([0, 1, 2, 3, 8, 13, 40, 41]):
        write_slice(tmp_path / f"{-index}.dcm", position, index, has_preamble=index % 2 == 0)
    write_slice(tmp_path / "-a localizer.dcm", z, 99, orientation=[1, 0, 0, 0, 0, -1])
    record = decode_record(tmp_path, path=".", **build_coordinates(0, 0, z))
    if isinstance(expected, str):
        assert expected in record["problem"]
    else:
        assert get_pixels(record)[35, 35] == record["source_slice"] == expected


def test_second_acquisition_is_rejected_but_duplicate_file_is_not(tmp_path):
    for name, z, grey_level in (("a", 0, 10), ("b", 0, 20), ("c", 1, 30), ("d", 1, 30)):
        write_slice(tmp_path / name, z, grey_level)
    assert "several acquisitions" in decode_row(tmp_path, path=".", **build_coordinates(0, 0, 0))
    assert decode_row(tmp_path, path=".", **build_coordinates(0, 0, 1))[35, 35] == 30


def build_groups(**tags_by_sequence):
    groups = pydicom.Dataset()
    for sequence, tags in tags_by_sequence.items():
        item = pydicom.Dataset()
        item.update(tags)
        setattr(groups, sequence, [item])
    return groups


@pytest.mark.parametrize("is_rescale_shared", [True, False])
def test_enhanced_ct_uses_each_frames_rescale_and_position(tmp_path, is_rescale_shared):
    intercepts = [-1024] * 3 if is_rescale_shared else [-1100, -1024, -900]
    rescales = [{"PixelValueTransformationSequence": {"RescaleSlope": 1, "RescaleIntercept": b}} for b in intercepts]
    values = np.full((3, 32, 32), -850)
    values[1:, 14:19, 14:19] = np.reshape([43, 400], (2, 1, 1))
    shared_groups = build_groups(
        PlaneOrientationSequence={"ImageOrientationPatient": AXIAL},
        PixelMeasuresSequence={"PixelSpacing": [2, 2]},
        **rescales[0] if is_rescale_shared else {},
    )
    frame_groups = [
        build_groups(
            PlanePositionSequence={"ImagePositionPatient": [-32, -32, z]}, **{} if is_rescale_shared else rescale
        )
        for z, rescale in zip([1, 7, 0], rescales, strict=True)
    ]
    tags = {"SharedFunctionalGroupsSequence": [shared_groups], "PerFrameFunctionalGroupsSequence": frame_groups}
    stored_values = values - np.reshape(intercepts, (3, 1, 1))
    write_dicom(tmp_path / "a.dcm", stored_values, Modality="CT", SeriesInstanceUID="1.2", **tags)
    record = decode_record(tmp_path, path="a.dcm")
    assert (np.unique(get_pixels(record)).tolist(), record["pixel_spacing_mm"]) == ([27, 190], 2)
    crops = [decode_row(tmp_path, path="a.dcm", **build_coordinates(0, 0, z)) for z in (0, 1, 7)]
    assert [crop[35, 35] for crop in crops] == [255, 27, 190]


def write_volume(path, values, origin=(0, 0, 0)):
    volume = SimpleITK.GetImageFromArray(values.astype(np.int16))
    volume.SetOrigin(origin)
    path.parent.mkdir(exist_ok=True)
    SimpleITK.WriteImage(volume, path)


NODULE = np.zeros((41, 60, 50), int)
NODULE[40, 28:33, 18:23] = 1  # centred on the voxel (x, y, z) = (20, 30, 40)


@pytest.mark.parametrize("shear", [0, 0.0005, 0.002, 0.087, 0.4])
def test_sheared_nifti_is_cropped_at_true_position(tmp_path, shear):
    write_volume(tmp_path / "a.nii", NODULE * 1400 - 1000)
    content = bytearray((tmp_path / "a.nii").read_bytes())
    struct.pack_into("<2h", content, NIFTI_QFORM_CODE_OFFSET, 0, 1)
    struct.pack_into("<12f", content, NIFTI_SFORM_OFFSET, 1, 0, 0, 0, 0, -1, -shear, 0, 0, 0, 1, 0)
    (tmp_path / "a.nii").write_bytes(content)
    crop = decode_row(tmp_path, path="a.nii", **build_coordinates(-20, 30 + 40 * shear, 40))
    np.testing.assert_allclose(np.argwhere(crop > 127).mean(axis=0), [35, 35], atol=0.01)


def test_mask_is_cropped_with_scan_and_maps_back(tmp_path):
    write_volume(tmp_path / "scan.nii.gz", NODULE * 1400 - 1000)
    write_volume(tmp_path / "mask.nrrd", NODULE[38:, 20:40, 10:30], origin=(10, 20, 38))
    record = decode_record(tmp_path, path="scan.nii.gz", mask="mask.nrrd", **build_coordinates(25, 27, 40))
    mask = get_pixels(record, "mask_pixels")
    assert get_pixels(record)[mask == 1].min() > get_pixels(record)[mask == 0].mean() + 60
    assert mask.sum() * record["pixel_spacing_mm"] ** 2 == pytest.approx(25, abs=1)
    assert (record["source_height"], record["source_width"], record["source_slice"]) == (60, 50, 40)
    centre = np.reshape(record["source_affine"], (2, 3)) @ [*np.argwhere(mask).mean(axis=0), 1]
    np.testing.assert_allclose(centre, [30, 20], atol=0.36)


def test_segmentation_named_like_scan_is_not_cropped(tmp_path):
    for series_uid in ("1.1", "1.2"):
        write_volume(tmp_path / "z-lungs" / f"{series_uid}.mhd", NODULE * 4)
    write_volume(tmp_path / "subset0" / "1.1.mhd", NODULE * 1400 - 1000)
    coordinates = build_coordinates(20, 30, 40)
    assert decode_row(tmp_path, series_uid="1.1", **coordinates)[35, 35] == 255
    assert decode_row(tmp_path, series_uid="1.2", **coordinates) == "scan is not in the manifest's folder"
    write_volume(tmp_path / "other" / "1.1.mha", NODULE * 900 - 1000)
    assert "several scans" in decode_row(tmp_path, series_uid="1.1", **coordinates)
