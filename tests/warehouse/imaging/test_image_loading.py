"""Loading manifests and directories of images into a study."""

import hashlib
import re

import numpy as np
import polars as pl
import pytest

from analytics import UserError
from tests.manual import read_code_blocks
from tests.warehouse.imaging.image_writers import generate_texture, write_random_image

GUIDE = "docs/image-files.md"
TILE_COUNT = 12


def compute_expected_split(patient_id):
    hash_fraction = int(hashlib.md5(f"2021:split:{patient_id}".encode()).hexdigest()[:13], 16) / 16**13
    return "test" if hash_fraction < 0.15 else "validation" if hash_fraction < 0.3 else "train"


def write_guide_files(directory):
    """Write nodules with a spacing and a split that divides one patient, and tiles that each have a rotated copy."""
    (directory / "nodules").mkdir()
    lines = ["path,patient_id,label,pixel_spacing_mm,split"]
    for index in range(20):
        generate_texture(index, 32).save(directory / "nodules" / f"{index}.png")
        split = "train" if index < 13 else "val" if index < 16 else "test"
        lines.append(f"{index}.png,N{index // 2},{('benign', 'malignant')[index % 2]},0.7,{split}")
    (directory / "nodules" / "manifest.csv").write_text("\n".join(lines))
    for index in range(TILE_COUNT):
        class_directory = directory / "tiles" / ("benign", "cancer")[index % 2]
        class_directory.mkdir(parents=True, exist_ok=True)
        generate_texture(100 + index).save(class_directory / f"{index}.png")
        generate_texture(100 + index).rotate(20 + 30 * index).save(class_directory / f"{index}.jpg")


@pytest.fixture(scope="module")
def guide_run(create_empty_study, tmp_path_factory, run_command):
    """The guide's output and its study, which also has an untidy manifest, directories and two random manifests."""
    study = create_empty_study()
    directory = tmp_path_factory.mktemp("images")
    for seed, path in enumerate(["my scans/é 1.png", "my scans/2.png"]):
        write_random_image(directory / path, seed)
    text = "path , patient_id , label\nmy scans\\é 1.png , 007 , benign\nmy scans\\2.png , 7 , Malignant\n"
    (directory / "untidy.csv").write_text(text.lower(), encoding="utf-8")
    study.load_images(directory / "untidy.csv", "untidy")

    for seed, path in enumerate(["train/benign/a.png", "test/Malignant/b.jpg", "test/Malignant/.hidden.png"], 10):
        write_random_image(directory / "classes" / path, seed)
    generate_texture(100).rotate(180).save(directory / "classes" / "copy_of_tile.png")
    study.load_images(directory / "classes", "it's {{ a }} directory")

    for index in range(90):
        write_random_image(directory / f"{index}.png", 100 + index % 80)
    (directory / "0.png").write_bytes(b"not an image")
    for seed in range(2):
        rng = np.random.default_rng(seed)
        rows = [
            [f"{index}.png", rng.choice([f"p{index // 2}", "NA"], p=[0.8, 0.2]), "ab"[index % 80 % 2]]
            for index in (0, 90, *rng.integers(90, size=70))
        ]
        (directory / f"random{seed}.csv").write_text("\n".join(["path,patient_id,label", *map(",".join, rows)]))
        study.load_images(directory / f"random{seed}.csv", f"random{seed}")
    write_guide_files(study.root)
    return study, run_command("bash", "-ec", "".join(read_code_blocks(GUIDE)), cwd=study.root).stdout


@pytest.fixture(scope="module")
def built_study(guide_run):
    return guide_run[0]


def test_guide_shows_real_output(guide_run):
    output = re.sub(r"\s+", " ", guide_run[1])
    for block in read_code_blocks(GUIDE, "text"):
        assert re.sub(r"\s+", " ", block).strip() in output, guide_run[1]


def test_untidy_cells_are_cleaned(built_study):
    rows = built_study.sql("select path, patient_id, label from marts.images where dataset = 'untidy'").rows()
    assert rows == [("my scans/é 1.png", "007", "benign"), ("my scans/2.png", "7", "malignant")]


def test_directory_provides_labels_and_split_without_patient_ids(built_study):
    rows = built_study.sql(
        "select dataset, label, patient_id, given_split from marts.images "
        "where dataset like '%directory' and label is not null order by label"
    )
    name = "it's {{ a }} directory"
    assert rows.rows() == [(name, "benign", None, "train"), (name, "malignant", None, "test")]


def test_copies_share_group_and_split_across_data_sets(built_study):
    images = built_study.sql("from marts.images where dataset = 'tiles' or path = 'copy_of_tile.png'")
    assert images.height == 2 * TILE_COUNT + 1
    assert images["group_id"].n_unique() == images.select("group_id", "copy_group", "split").n_unique() == TILE_COUNT


def test_every_row_is_used_or_rejected(built_study):
    counts = built_study.sql(
        """select row_count,
            (select count(*) from marts.images where file_id = files.file_id)
            + (select count(*) from marts.rejected_rows where file = files.name) as used_or_rejected_count
        from raw.files as files"""
    )
    assert counts["row_count"].to_list() == counts["used_or_rejected_count"].to_list()
    reasons = " ".join(built_study.sql("select distinct reason from marts.rejected_rows")["reason"])
    assert all(word in reasons for word in ("missing", "corrupt", "duplicate"))


def test_split_depends_on_patient_id_and_duplicates_share_a_split(built_study):
    images = built_study.sql("from marts.images")
    identified_images = images.filter(pl.col("given_split").is_null()).drop_nulls("patient_id")
    assert identified_images["split"].to_list() == [
        compute_expected_split(patient_id) for patient_id in identified_images["patient_id"]
    ]
    assert images.group_by("digest").agg(pl.col("split").n_unique())["split"].max() == 1
    assert images.select("dataset", "digest").is_unique().all()
    assert images.select("file_id", "row_number").is_unique().all()


def test_load_is_idempotent_until_replace_or_unload(study, tmp_path):
    write_random_image(tmp_path / "a" / "1.png", 1)
    study.load_images(tmp_path, "set")
    assert "Nothing new" in study.load_images(tmp_path, "set").headline
    with pytest.raises(UserError, match="other options.*--replace"):
        study.load_images(tmp_path, "set", pixel_spacing_mm=0.5)
    write_random_image(tmp_path / "a" / "1.png", 2)
    with pytest.raises(UserError, match="--replace"):
        study.load_images(tmp_path, "set")
    original_digest = study.sql("select digest from raw.images").item()
    study.load_images(tmp_path, "set", replace=True)
    assert study.sql("select digest from raw.images").item() != original_digest
    study.unload("images", "set")
    assert study.sql("from raw.images").is_empty()


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("corrupt.png", b"\x89PNG", r"no usable image.*corrupt\.png.*corrupt"),
        ("missing_images.csv", b"path\nscans/1.png\n", r"no usable image.*file is missing.*Paths are relative to"),
        ("other.csv", b"a,b\n1,2\n", "needs a column named path"),
    ],
)
def test_load_without_usable_image_raises_user_error(study, tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(UserError, match=message):
        study.load_images(tmp_path / name, "set")
    assert study.sql("from raw.files").is_empty()


def test_dbt_image_unit_tests_pass(run_dbt_unit_tests):
    run_dbt_unit_tests("images")
