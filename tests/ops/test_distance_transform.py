import cv2
import numpy as np
import tensorflow as tf
from hypothesis import assume, given
from hypothesis.extra.numpy import arrays

from coinkeras.ops.distance_transform import compute_signed_distance


@given(arrays(bool, (12, 12)))
def test_signed_distance_matches_opencv(mask):
    assume(mask.any() and not mask.all())
    inner, outer = (
        cv2.distanceTransform(np.uint8(x), cv2.DIST_L2, cv2.DIST_MASK_PRECISE)
        for x in (mask, ~mask)
    )
    expected = np.where(mask, inner - 0.5, 0.5 - outer).clip(-11.5, 11.5)
    np.testing.assert_allclose(compute_signed_distance(tf.constant(mask)), expected, atol=1e-4)
