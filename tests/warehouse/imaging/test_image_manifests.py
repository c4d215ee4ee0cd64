"""Listing images from manifests, directories and archives."""

import numpy as np
import polars as pl
import pytest

from analytics import UserError
from tests.warehouse.imaging.image_writers import build_options, write_dicom, write_random_image
from warehouse.loaders.images.decoding import decode_images
from warehouse.loaders.images.manifests import read_manifest

ROWS = [["path", "patient_id", "label"], ["my scans/é 1.png", "007", "benign"], ["my scans/2.png", "7", "malignant"]]


def encode_csv(rows=ROWS, separator=",", line_ending="\n"):
    return "".join(separator.join(row) + line_ending for row in rows).encode()


MANIFEST_VARIANTS = {
    "semicolons.csv": encode_csv(separator=";"),
    "tabs.tsv": encode_csv(separator="\t", line_ending="\r\n"),
    "pipes.txt": encode_csv(separator="|", line_ending="\r"),
    "byte_order_mark.csv": b"\xef\xbb\xbf" + encode_csv(),
    "title_and_footer.csv": encode_csv(
        [["Nodules of 2024"], [], *ROWS, [], ["Exported by the registry"], ["Total", "2"]]
    ),
    "empty_rows_and_columns.csv": encode_csv([["", *row, ""] for row in (ROWS[0], ["", "", ""], *ROWS[1:])]),
    "reordered.csv": encode_csv([["Label", "Patient ID", "PATH"], *(row[::-1] for row in ROWS[1:])]),
    "already_cropped.csv": encode_csv(
        [[*ROWS[0], "coordX", "coordY", "coordZ"], *([*row, "1", "2", "3"] for row in ROWS[1:])]
    ),
    "spaced.csv": encode_csv(separator=" , "),
    "windows.csv": encode_csv().replace(b"/", b"\\"),
}


@pytest.fixture
def read_rows(tmp_path_factory):
    temporary_directory = tmp_path_factory.mktemp("temporary")
    return lambda path, **options: read_manifest(path, temporary_directory, build_options(**options)).rows


def create_files(directory, paths):
    for path in paths:
        (directory / path).parent.mkdir(parents=True, exist_ok=True)
        (directory / path).write_text(path)


@pytest.mark.parametrize("name", [*MANIFEST_VARIANTS, "workbook.xlsx", "latin.csv"])
def test_manifest_variant_gives_same_rows(tmp_path, name):
    for seed, (path, *_) in enumerate(ROWS[1:]):
        write_random_image(tmp_path / path, seed)
    if name == "workbook.xlsx":
        pl.DataFrame(ROWS[1:], ROWS[0], orient="row").write_excel(tmp_path / name)
    else:
        (tmp_path / name).write_bytes(MANIFEST_VARIANTS.get(name) or encode_csv().decode().encode("cp1252"))
    if name == "latin.csv":
        with pytest.raises(UserError, match="--encoding"):
            read_manifest(tmp_path / name, tmp_path, build_options())
    options = build_options(encoding="cp1252" if name == "latin.csv" else None)
    records = list(decode_images(read_manifest(tmp_path / name, tmp_path, options), options))
    assert [[record[column].strip().replace("\\", "/") for column in ROWS[0]] for record in records] == ROWS[1:]
    assert not any(record["problem"] for record in records)


# Each path has its expected label, patient, split and masks.
LAYOUTS = {
    "one class": {"a/1.png": "a - -"},
    "picture beside splits": {
        "overview.png": "- - -",
        "train/a/1.png": "a - train",
        "val/b/1.png": "b - validation",
        "Test_set/a/1.png": "a - test",
    },
    "wrapped splits": {"chest/Training/a/1.png": "a - train", "chest/Testing/b/1.png": "b - test"},
    "splits below classes": {"a/train/1.png": "a - train", "b/test/1.png": "b - test"},
    "only test": {"test/a/1.png": "a - -", "test/b/1.png": "b - -"},
    "class named like a split": {"valid/1.png": "valid - -", "invalid/1.png": "invalid - -"},
    "patients": {"all/a/P1/1.png": "a P1 -", "all/b/P1/1.png": "b P1 -", "all/b/P2/s/1.png": "b P2 -"},
    "patients of one class": {"a/P1/1.png": "a P1 -", "a/P2/1.png": "a P2 -"},
    "patients above classes": {"101/0/1.png": "0 101 -", "102/1/1.png": "1 102 -", "103/1/1.png": "1 103 -"},
    "wrapped numbered classes": {"all/grade1/1.png": "grade1 - -", "all/grade2/1.png": "grade2 - -"},
    "subclasses": {"a/solid/1.png": "a - -", "b/cystic/1.png": "b - -"},
    "magnifications": {"a/40X/1.png": "a - -", "b/100X/1.png": "b - -"},
    "parts of a download": {"x_part_1/1.png": "- - -", "x_part_2/2.png": "- - -"},
    "mask suffixes": {"a/1.png": "a - - a/1_mask.png a/1_mask_1.png", "b/1.png": "b - -"},
    "mask directories": {"a/images/1.jpg": "a - - a/masks/1.png", "b/images/1.jpg": "b - - b/masks/1_seg.png"},
    "masks in parts": {"fold1/1.png": "- - - fold1/1_gt.png", "fold2/1.png": "- - - fold2/1_gt.png"},
    "class named mask": {"mask/1.png": "mask - -", "bare/1.png": "bare - -"},
}


@pytest.mark.parametrize("name", LAYOUTS)
def test_directory_layout_gives_labels_patients_splits_and_masks(tmp_path, read_rows, name):
    expected = LAYOUTS[name]
    create_files(tmp_path, [*expected, *(mask for text in expected.values() for mask in text.split()[3:])])
    actual = {
        row.path: " ".join(cell or "-" for cell in (row.label, row.directory_patient_id, row.split, *row.masks))
        for row in read_rows(tmp_path)
    }
    assert actual == expected


def test_every_file_is_listed_or_named(tmp_path):
    write_dicom(tmp_path / "set" / "a" / "IM1", np.ones((4, 4)), has_preamble=False)
    create_files(tmp_path, ["linked/1.nrrd", "set/a/notes.pdf"])
    (tmp_path / "set" / "b").symlink_to(tmp_path / "linked")
    manifest = read_manifest(tmp_path / "set", tmp_path, build_options())
    assert [row.path for row in manifest.rows] == ["a/IM1", "b/1.nrrd"]
    assert "Not listed as images: a/notes.pdf." in manifest.notes


def test_metadata_identifies_images_by_stem(tmp_path, read_rows):
    create_files(tmp_path, ["part_1/I1.jpg", "part_2/I2.jpg", "masks/I2.png", "part_1/I3.jpg", "part_2/I3.jpg"])
    (tmp_path / "metadata.csv").write_text("lesion_id,image_id,dx\nL1,I1,nv\nL1,I2,nv\nL2,I3,mel\n")
    *rows, ambiguous_row = read_rows(tmp_path)
    assert [(row.path, row.lesion_id, row.label) for row in rows] == [
        ("part_1/I1.jpg", "L1", "nv"),
        ("part_2/I2.jpg", "L1", "nv"),
    ]
    assert "several files" in ambiguous_row.problem


def test_split_comes_from_column_or_paths_or_file_names(tmp_path, read_rows):
    def read_splits(text, **options):
        (tmp_path / "train.csv").write_text(text)
        return [row.split for row in read_rows(tmp_path, **options)]

    text = "path,split\n1.png,Training\n2.png, VAL\n3.png,test\n4.png,NA\n"
    assert read_splits(text) == ["train", "validation", "test", None]
    assert read_splits(text + "5.png,other\n", ignore_split=True) == [None] * 5
    with pytest.raises(UserError, match="train.csv has other.*--ignore-split"):
        read_splits(text + "5.png,other\n")
    assert read_splits("path,subset\n1.png,0\n2.png,1\n") == [None, None]
    assert read_splits("path\ntrain/1.png\ntest/1.png\n") == ["train", "test"]
    (tmp_path / "test.csv").write_text("path\n2.png\n")
    assert read_splits("path\n1.png\n") == ["test", "train"]


def test_labels_are_mapped_in_any_letter_case(tmp_path, read_rows):
    create_files(tmp_path, ["Cancer/1.png", "benign/1.png"])
    assert [row.label for row in read_rows(tmp_path, map_label=("CANCER=malignant",))] == ["malignant", "benign"]
    with pytest.raises(UserError, match="names tumour, which no image has. The labels are: benign, cancer"):
        read_rows(tmp_path, map_label=("tumour=malignant",))
    with pytest.raises(UserError, match="OLD=NEW"):
        read_rows(tmp_path, map_label=("cancer",))


@pytest.mark.parametrize("shape", [(8, 8), (8, 8, 3), (8, 8, 8)])
def test_medmnist_archive_gives_images_labels_and_split(tmp_path, read_rows, shape):
    images = np.random.default_rng(0).integers(256, size=(4, *shape), dtype=np.uint8)
    arrays = {"train_images": images[:2], "val_images": images[2:3], "test_images": images[3:]}
    np.savez(tmp_path / "a.npz", **arrays, train_labels=[[0], [1]], val_labels=[[1]], test_labels=[[0]])
    rows = read_rows(tmp_path)
    assert [(row.label, row.split) for row in rows] == [
        ("0", "train"),
        ("1", "train"),
        ("1", "validation"),
        ("0", "test"),
    ]
    np.testing.assert_array_equal([row.values for row in rows], images[:, 4] if shape == (8, 8, 8) else images)


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"x": [1]}, "has the arrays x"),
        ({"train_images": np.zeros((2, 8, 8)), "train_labels": np.zeros((2, 14))}, "one class per image"),
        ({"train_images": np.array([{}])}, "not a readable archive"),
    ],
)
def test_other_archive_raises_user_error(tmp_path, read_rows, arrays, message):
    np.savez(tmp_path / "a.npz", **arrays)
    with pytest.raises(UserError, match=message):
        read_rows(tmp_path / "a.npz")
