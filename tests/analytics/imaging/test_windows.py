import numpy as np
import polars as pl
import pytest

from analytics import UserError
from analytics.imaging.image_sets import ImageSet
from analytics.imaging.windows import convert_to_window, find_common_window
from models.imaging.examples import SourceImage

HOUNSFIELD_VALUES = np.array([-1000, -500, 0, 400]).reshape(2, 2, 1)


def create_image_set(*windows):
    rows = [
        {"dataset": "a", "window_low": low, "window_high": high, "window_source": "option"} for low, high in windows
    ]
    images = [
        SourceImage(np.interp(HOUNSFIELD_VALUES, window, (0, 255)).round().astype(np.uint8)) for window in windows
    ]
    return ImageSet(pl.DataFrame(rows), images, [None] * len(images))


def test_wider_window_is_converted_to_common_window():
    image_set = create_image_set((-1000, 400), (-1350, 1000))
    assert find_common_window(image_set) == (-1000, 400)
    expected, actual = convert_to_window(image_set, (-1000, 400)).images
    np.testing.assert_allclose(actual.pixels.astype(int), expected.pixels, atol=1)


def test_window_that_clipped_model_window_is_refused_with_remedy():
    with pytest.raises(UserError, match="--window -1000 400 --replace"):
        convert_to_window(create_image_set((-160, 240)), (-1000, 400))
    with pytest.raises(UserError, match="do not overlap"):
        find_common_window(create_image_set((-1000, 0), (100, 400)))
