import cv2
import numpy as np
import pytest
import tensorflow as tf
from PIL import Image

from coinkeras.ops.resampling import resample_boxes, resize_squares
from coinkeras.ops.rotations import build_base_templates, rotate_template
from coinkeras.ops.target_views import crop_box
from tests.products import draw_product

IMAGE = np.random.default_rng(0).uniform(0, 255, (30, 40, 3)).astype(np.float32)


def test_resampled_boxes_equal_the_crops_that_detection_uses():
    boxes = np.float32([[2, 3, 30, 21], [10.5, 8.2, 15.1, 12.9], [-9, -6, 44, 25]])
    expected = [crop_box(IMAGE, box, 7) for box in boxes]
    np.testing.assert_allclose(resample_boxes(IMAGE[None], boxes[None], 7)[0], expected, atol=0.01)


def test_resized_squares_equal_the_antialiased_resize():
    squares = tf.constant(IMAGE[None, :, :30])
    expected = tf.image.resize(squares, (4, 4), antialias=True)
    np.testing.assert_allclose(resize_squares(squares, 4), expected, atol=0.01)


@pytest.mark.parametrize("rotation_index", range(8))
def test_templates_equal_pillows_rotations(rotation_index):
    view = cv2.cvtColor(draw_product("cola"), cv2.COLOR_RGB2RGBA)
    view[:40, :50] = 0
    rotated = Image.fromarray(view).rotate(45 * rotation_index, Image.Resampling.BILINEAR, True)
    rotated = rotated.crop(rotated.getchannel("A").point(lambda x: x > 127).getbbox())
    templates, log_ratios = build_base_templates(tf.cast(view, tf.float32), 64)
    expected = np.array(rotated.convert("RGBa").resize((64, 64), Image.Resampling.BILINEAR))
    assert abs(rotate_template(templates, rotation_index).numpy() - expected).mean() < 6
    log_ratio = log_ratios[rotation_index % 2] * (-1) ** (rotation_index // 2)
    assert float(log_ratio) == pytest.approx(np.log(rotated.width / rotated.height), abs=0.03)
