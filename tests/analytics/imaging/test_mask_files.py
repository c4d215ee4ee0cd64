import numpy as np
import polars as pl
import pytest
from PIL import Image

from analytics import UserError
from analytics.imaging.mask_files import choose_mask_paths, save_masks


@pytest.mark.parametrize(
    ("source_paths", "expected"),
    [
        (["png/1.png", "other/2.JPEG", "3.nii.gz"], ["1.png", "2.png", "3.png"]),
        (["a/1.png", "b/1.png"], ["a/1.png", "b/1.png"]),
        (["1.png", "1.jpg"], ["1.png-1.png", "1.jpg-2.png"]),
        (["../a/1.png", "/a/1.png", "C:\\b\\1.png"], ["_/a/1.png-1.png", "_/a/1.png-2.png", "C_/b/1.png"]),
        (["ct.mhd@1.0,-2.5,3.0", "1.3.6.77@1.0,2.0,3.0"], ["ct@1.0,-2.5,3.0.png", "1.3.6.77@1.0,2.0,3.0.png"]),
    ],
)
def test_mask_paths_are_distinct_and_inside_output_directory(tmp_path, source_paths, expected):
    assert choose_mask_paths(source_paths, tmp_path) == [tmp_path / name for name in expected]


def test_mask_has_source_size_and_replaces_only_earlier_mask(tmp_path):
    outline = np.zeros((10, 20), bool)
    outline[2:6, 10:] = True
    rows = pl.DataFrame({"source_affine": [[3.0, 0, 1, 0, 3, 1]], "source_height": 30, "source_width": 60})
    paths = choose_mask_paths(["scan.png"], tmp_path)
    save_masks(rows, [outline], paths)
    actual = np.asarray(Image.open(paths[0]))
    assert set(actual.ravel()) == {0, 255}
    assert np.sum((actual > 0) != outline.repeat(3, axis=0).repeat(3, axis=1)) <= 4  # the corners are rounded
    assert choose_mask_paths(["scan.png"], tmp_path) == paths
    Image.fromarray(actual).save(paths[0])
    with pytest.raises(UserError, match="Epimart did not write it"):
        choose_mask_paths(["scan.png"], tmp_path)
