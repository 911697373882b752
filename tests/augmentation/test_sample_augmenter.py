import cv2
import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.interpolate import RBFInterpolator
from scipy.spatial.transform import Rotation

from coinkeras.augmentation.rendering.pose import Pose
from coinkeras.augmentation.sample_augmenter import AugmentationRanges, MaskedImage, SampleAugmenter
from coinkeras.augmentation.spline import evaluate_thin_plate_spline


def create_annotation(background_color, side):
    mask = cv2.circle(np.zeros((90, 120), np.uint8), (60, 45), 20, 1, -1) > 0
    return MaskedImage(
        np.where(mask[..., None], [220, 0, 0], background_color).astype(np.uint8), mask, side
    )


@given(st.floats(0, 360), st.floats(0, 85), st.floats(0, 360))
def test_homography_projects_zxz_rotation(spin_deg, tilt_deg, axis_deg):
    pixels = np.array([[0.0, 0], [60, 10], [20, 40]])
    rotation = Rotation.from_euler("zxz", [spin_deg, tilt_deg, axis_deg], degrees=True)
    points = rotation.apply(np.pad(pixels - [30, 20], ((0, 0), (0, 1))))
    expected = [7, 9] + 1.5 * 200 * points[:, :2] / (200 + points[:, 2:])
    homography = Pose(7, 9, 1.5, spin_deg, tilt_deg, axis_deg, 200).compute_homography((41, 61))
    np.testing.assert_allclose(
        cv2.perspectiveTransform(pixels[None], homography)[0], expected, atol=1e-6
    )


def test_spline_matches_scipy():
    points, values, queries = np.split(np.random.default_rng(0).random((60, 2)), [5, 10])
    expected = RBFInterpolator(points, values)(queries)
    np.testing.assert_allclose(
        evaluate_thin_plate_spline(points, values, queries), expected, atol=1e-8
    )


def test_samples_are_deterministic_masked_and_use_every_background():
    augmenter = SampleAugmenter(
        [create_annotation([0, 200, 0], 1), create_annotation([0, 0, 200], 2)], AugmentationRanges()
    )
    background_channels = set()
    for seed in range(12):
        sample, repeated = (
            augmenter.generate_sample(0, np.random.default_rng(seed)) for _ in range(2)
        )
        assert np.array_equal(sample.image, repeated.image)
        is_red = sample.image.argmax(-1) == 0
        boundary = cv2.morphologyEx(np.uint8(sample.mask), cv2.MORPH_GRADIENT, np.ones((5, 5))) > 0
        # Only the warped object is red, so the original one was inpainted.
        assert np.array_equal(is_red[~boundary], sample.mask[~boundary])
        background_channels.add(sample.image[~sample.mask].mean(0).argmax())
    assert background_channels == {1, 2}


def test_fake_reverse_uses_given_texture():
    blue_texture = np.full((50, 50, 3), [0, 0, 200], np.uint8)
    augmenter = SampleAugmenter(
        [create_annotation([0, 200, 0], 1)], AugmentationRanges(crop_size=96), [blue_texture]
    )
    sample = augmenter.generate_sample(0, np.random.default_rng(0), fake_reverse=True)
    assert (sample.side_label, sample.image[sample.mask].mean(0).argmax()) == (2, 2)
