import numpy as np
import pytest
import tensorflow as tf

from coinkeras.augmentation.color import add_jpeg_artifacts
from coinkeras.ops.target_views import crop_box, crop_to_object, premultiply_view

OBJECT_PIXELS = np.random.default_rng(0).integers(60, 190, (24, 40, 3), np.uint8)


def build_view(level, alpha):
    view = np.full((80, 104, 4), (level, level, level, alpha), np.uint8)
    view[16:40, 48:88] = np.dstack([OBJECT_PIXELS, np.full((24, 40), 255)])
    return view


@pytest.mark.parametrize(("level", "alpha"), [(255, 255), (247, 255), (0, 255), (90, 0)])
def test_uniform_or_transparent_background_is_cropped(level, alpha):
    np.testing.assert_allclose(
        crop_to_object(tf.constant(build_view(level, alpha)))[..., :3], OBJECT_PIXELS
    )


@pytest.mark.parametrize("shift", [0, 3, 5])
@pytest.mark.parametrize(("level", "quality"), [(255, 70), (255, 90), (0, 70)])
def test_background_with_jpeg_artifacts_is_cropped(level, quality, shift):
    view = np.roll(build_view(level, 255), (shift, shift), (0, 1))  # Relative to the JPEG grid.
    view[..., :3] = add_jpeg_artifacts(view[..., :3].copy(), quality)
    assert crop_to_object(tf.constant(view)).shape == (24, 40, 4)


def test_low_contrast_part_of_the_object_is_kept():
    view = build_view(255, 255)
    view[16:40, 30:48, :3] = 225
    assert crop_to_object(tf.constant(view)).shape == (24, 58, 4)


def test_crop_box_resizes_and_fills_the_outside_with_zeros():
    image = np.random.default_rng(0).integers(256, size=(4, 5, 3), dtype=np.uint8)
    blocks = tf.constant(image.repeat(8, 0).repeat(16, 1))
    samples = crop_box(blocks, tf.constant([32.0, 8, 96, 40]), 32).numpy()[4::8, 4::8]
    np.testing.assert_allclose(samples, np.pad(image, [(0, 1), (0, 1), (0, 0)])[1:, 2:], atol=1e-3)


@pytest.mark.parametrize("view", [build_view(128, 255), np.full((80, 104, 4), 255, np.uint8)])
def test_gray_background_and_blank_view_are_not_cropped(view):
    assert crop_to_object(tf.constant(view)).shape == view.shape


def test_color_of_transparent_pixels_has_no_effect():
    red, blue = build_view(0, 0), build_view(0, 0)
    red[20:30, 60:70], blue[20:30, 60:70] = (255, 0, 0, 0), (0, 0, 255, 0)
    np.testing.assert_array_equal(
        *(premultiply_view(crop_to_object(tf.constant(view))) for view in (red, blue))
    )
