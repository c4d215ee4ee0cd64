from dataclasses import replace

import numpy as np
import pytest
import torch

from models.imaging.examples import SourceImage
from models.imaging.image_profile import ImageProfile, describe_differences
from models.imaging.outlines import compare_outlines
from models.imaging.preprocessing import compute_otsu_mask, infer_framing, preprocess_images, restore_source_frame
from models.imaging.recipes import LESION_RECIPE, TISSUE_RECIPE, WHOLE_RECIPE, Recipe
from models.imaging.views import (
    create_inference_transforms,
    extract_views,
    project_views_to_image,
    sample_random_transforms,
)


def create_disc_mask(image_size, radius):
    return np.hypot(*(np.indices((image_size, image_size)) - image_size // 2)) <= radius


def create_image(mask, channel_count=1):
    return SourceImage(np.where(mask, 200, 30).astype(np.uint8)[..., None].repeat(channel_count, axis=2))


@pytest.mark.parametrize("image_size", [40, 64, 71, 128])
def test_lesion_framing_preserves_lesion_size_and_position(image_size):
    image = create_image(create_disc_mask(image_size, 9))
    batch = preprocess_images([image], replace(LESION_RECIPE, framing="lesion"))
    np.testing.assert_array_equal(batch[0, 0] == 200, create_disc_mask(71, 9))


def test_framing_is_inferred_from_pixels():
    assert infer_framing([create_image(create_disc_mask(71, 4))]) == "lesion"
    assert infer_framing([create_image(np.roll(create_disc_mask(71, 4), 20, axis=0))]) == "whole"
    assert infer_framing([create_image(create_disc_mask(224, 4))]) == "whole"
    assert infer_framing([create_image(create_disc_mask(224, 4), channel_count=3)]) == "tissue"


def test_paper_preprocessing_scales_then_masks():
    image = create_image(create_disc_mask(128, 30))
    image.pixels[3, 3] = 200  # an isolated bright pixel, which the morphological opening removes
    (actual,) = preprocess_images([image], Recipe())[0]
    assert set(actual.ravel()) == {0, 255} and actual[3, 3] == 0
    assert compare_outlines(actual > 0, create_disc_mask(128, 30)).dice > 0.99


def test_otsu_mask_selects_dark_pixels_of_colour_image():
    slide = create_image(~create_disc_mask(64, 20), channel_count=3).pixels
    assert compare_outlines(compute_otsu_mask(slide), create_disc_mask(64, 20)).iou > 0.98


@pytest.mark.parametrize("spacing_mm", [0.35, 0.5, 0.7, 1.0])
def test_resampling_preserves_lesion_area_in_millimetres_and_is_invertible(spacing_mm):
    lesion = create_disc_mask(2 * round(25 / spacing_mm) + 1, 8 / spacing_mm)
    source = SourceImage(create_image(lesion).pixels, spacing_mm)
    recipe = replace(LESION_RECIPE, framing="lesion", pixel_spacing_mm=0.7)
    resampled = (preprocess_images([source], recipe)[0, 0] - 30.0) / 170
    assert resampled.sum() * 0.7**2 == pytest.approx(lesion.sum() * spacing_mm**2, rel=0.02)
    assert compare_outlines(restore_source_frame(resampled, source, recipe) > 0.5, lesion).dice > 0.99


def test_profile_describes_size_spacing_and_intensity_differences_only_where_they_exist():
    rng = np.random.default_rng(0)

    def simulate_images(side=64, spacing_mm=0.7, offset=0):
        levels = rng.normal(100 + offset, 10, (40, 1, 1, 1)) + rng.normal(0, 10, (40, side, side, 1))
        return [SourceImage(pixels, spacing_mm) for pixels in levels.astype(np.uint8)]

    profile = ImageProfile.from_images(simulate_images())
    assert describe_differences(profile, simulate_images()) == []
    assert describe_differences(profile, simulate_images(45, 1.0)) == ["their pixel spacing is 1 mm, not 0.7"]
    assert describe_differences(profile, simulate_images(32, None)) == ["their width is 32 pixels, not 64"]
    (difference,) = describe_differences(profile, simulate_images(offset=30))
    assert "intensities" in difference


def test_inference_views_of_whole_image_are_quarter_turns():
    image = torch.randint(256, (1, 1, 112, 112), dtype=torch.uint8, generator=torch.manual_seed(0))
    views = extract_views(image.expand(4, -1, -1, -1), create_inference_transforms(WHOLE_RECIPE, 112), 112)
    for quarter_turns, view in enumerate(views):
        torch.testing.assert_close(view, image[0].rot90(quarter_turns, (1, 2)) / 255, atol=1e-4, rtol=0)


def test_inference_views_cover_whole_tissue_tile():
    transforms = create_inference_transforms(replace(TISSUE_RECIPE, framing="tissue"), 112)
    assert project_views_to_image(torch.ones(8, 1, 112, 112), transforms, 196).amax(dim=0).min() > 0.99


@pytest.mark.parametrize("seed", range(5))
def test_random_view_preserves_lesion_area_and_is_invertible(seed):
    lesion = np.roll(create_disc_mask(71, 6), 5, axis=1)
    transforms = sample_random_transforms(1, LESION_RECIPE, 40, np.random.default_rng(seed))
    view = extract_views(torch.tensor(lesion * 255)[None, None], transforms, 80)
    assert view.sum() / 4 == pytest.approx(lesion.sum(), rel=0.02)
    assert compare_outlines(project_views_to_image(view, transforms, 71)[0, 0].numpy() > 0.5, lesion).dice > 0.95
