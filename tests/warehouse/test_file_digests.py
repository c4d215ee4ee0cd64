"""Studies recognize a loaded file by its digest in raw.files, so every release must recognize those of earlier ones."""

from PIL import Image

# The result of `load_sample_files` in the release that wrote study format 1.
FORMAT_1_DIGESTS = {
    "diagnoses.csv": "ad7566ccb3230701ff97e80738e452f1708d8c0d976dd0a8004d54b5ef742f3c",
    "gbd.csv": "c00eadc4b2c7083f4db0f834105228e59d692d4008fb86e3c160e8c9c4b7d472",
    "sample/manifest.csv": "37f79cb0fcebc4c9a1d4f365400e2816831f87cbcc9df592e962cc4512fca6e1",
}


def load_sample_files(study, directory):
    """Load a claims file, a GBD file and an image manifest with one missing image. Return the digests by file name."""
    (directory / "diagnoses.csv").write_bytes(b"person_id,date,code\n1,2007-03-04,486\n")
    (directory / "gbd.csv").write_bytes(b"measure,location,sex,age,year,val\nDeaths,Peru,Male,40-44,2019,1\n")
    (directory / "manifest.csv").write_bytes(b"path,patient_id,label\nimage.png,1,benign\nmissing.png,2,benign\n")
    Image.frombytes("L", (4, 4), bytes(range(16))).save(directory / "image.png")
    study.load_claims(directory / "diagnoses.csv")
    study.load_gbd(directory / "gbd.csv", round=2021)
    study.load_images(directory / "manifest.csv", "sample")
    return dict(study.sql("select name, digest from raw.files").rows())


def test_files_with_format_1_digests_are_recognized(unbuilt_study, tmp_path):
    load_sample_files(unbuilt_study, tmp_path)
    with unbuilt_study.directory.connect(write=True) as connection:
        connection.executemany(
            "update raw.files set digest = $2, content_digest = null, column_mapping = null where name = $1",
            list(FORMAT_1_DIGESTS.items()),
        )
    (moved_directory := tmp_path / "moved").mkdir()
    assert load_sample_files(unbuilt_study, moved_directory) == FORMAT_1_DIGESTS
    assert unbuilt_study.sql("from raw.files").height == len(FORMAT_1_DIGESTS)
