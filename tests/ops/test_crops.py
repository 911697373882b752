import cv2
import numpy as np
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

from coinkeras.ops import crops as crop_ops

IMAGE = cv2.GaussianBlur(
    np.random.default_rng(0).integers(0, 256, (90, 120, 3), np.uint8), (0, 0), 2
)


def test_crop_matches_opencv_resize():
    crop = crop_ops.crop_region(tf.constant(IMAGE), tf.constant([20.0, 10, 48, 48]), 32)
    np.testing.assert_allclose(
        crop, cv2.resize(np.float32(IMAGE[10:58, 20:68]), (32, 32)), atol=0.01
    )
    crop = crop_ops.crop_region(tf.constant(IMAGE), tf.constant([20.0, 10, 64, 64]), 32)
    expected = cv2.resize(np.float32(IMAGE[10:74, 20:84]), (32, 32), interpolation=cv2.INTER_AREA)
    np.testing.assert_allclose(crop, expected, atol=0.01)


@given(st.integers(-40, 150), st.integers(-40, 120), st.integers(30, 160))
def test_pasted_mask_matches_its_region_including_outside_the_frame(x, y, size):
    coordinates = (np.arange(56) + 0.5) / 56 - 0.5
    logits = tf.constant(0.3 - np.hypot(coordinates, coordinates[:, None]), tf.float32)
    region = crop_ops.build_square_region(tf.constant([x, y], tf.float32), tf.constant(float(size)))
    mask = crop_ops.paste_mask(logits, region, tf.constant([120.0, 90])).numpy()
    center_x, center_y = region.numpy()[:2] + size / 2 - 0.5
    signed_distance = 0.3 * size - np.hypot(
        np.arange(120) - center_x, np.arange(90)[:, None] - center_y
    )
    assert mask[signed_distance > 0.1].all()
    assert not mask[signed_distance < -0.1].any()
    assert crop_ops.compute_bounding_box(mask).numpy().tolist() == list(
        cv2.boundingRect(np.uint8(mask))
    )


def test_warp_matches_opencv():
    homography = np.float32([[1.1, 0.2, 9], [-0.1, 0.9, 14], [0.002, 0.001, 1]])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    expected = cv2.warpPerspective(np.float32(IMAGE), homography, (48, 48), flags=flags)
    np.testing.assert_allclose(
        crop_ops.warp_images(np.float32(IMAGE[None]), homography, 48)[0], expected, atol=0.5
    )
