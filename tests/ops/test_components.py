import subprocess
from pathlib import Path

import cv2
import numpy as np
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from coinkeras.augmentation.spline import evaluate_thin_plate_spline
from coinkeras.ops.components import fill_holes, label_components, select_largest_component

MASKS = st.builds(
    lambda seed, height, width, density: (
        np.random.default_rng(seed).random((height, width)) < density
    ),
    st.integers(0, 999),
    st.integers(1, 30),
    st.integers(1, 30),
    st.sampled_from([0, 0.3, 0.55, 0.7, 1]),
)


def is_same_partition(actual, expected):
    pair_count = np.unique(np.stack([actual.ravel(), expected.ravel()]), axis=1).shape[1]
    is_bijective = pair_count == len(np.unique(actual)) == len(np.unique(expected))
    return is_bijective and np.array_equal(actual > 0, expected > 0)


@given(MASKS)
def test_components_match_opencv(mask):
    _, expected = cv2.connectedComponents(mask.astype(np.uint8), connectivity=4)
    assert is_same_partition(label_components(tf.constant(mask)).numpy(), expected)


@given(MASKS)
def test_largest_component_and_hole_filling_match_scipy(mask):
    labels, _ = ndimage.label(mask)
    expected = mask & (labels == np.bincount(labels.ravel(), mask.ravel()).argmax())
    assert np.array_equal(select_largest_component(tf.constant(mask)), expected)
    assert np.array_equal(fill_holes(tf.constant(mask)), ndimage.binary_fill_holes(mask))


def test_long_winding_path_is_one_component():
    mask = np.zeros((41, 201), bool)
    mask[:, ::2] = mask[0, 1::4] = mask[-1, 3::4] = True
    assert np.array_equal(select_largest_component(tf.constant(mask)), mask)


def test_components_and_spline_match_tensorflow_addons(tf215_python, tmp_path):
    rng = np.random.default_rng(0)
    inputs = {"masks": rng.random((4, 40, 50)) < 0.55, "values": rng.uniform(-25, 25, (5, 2))}
    inputs |= {"points": rng.random((5, 2)), "queries": rng.random((200, 2))}
    np.savez(tmp_path / "inputs.npz", **inputs)
    oracle_script = Path(__file__).with_name("addons_oracle.py")
    subprocess.run(
        [tf215_python, oracle_script, tmp_path / "inputs.npz", tmp_path / "expected.npz"],
        check=True,
    )
    expected = np.load(tmp_path / "expected.npz")
    for mask, labels in zip(inputs["masks"], expected["labels"], strict=True):
        assert is_same_partition(label_components(tf.constant(mask)).numpy(), labels)
    actual = evaluate_thin_plate_spline(inputs["points"], inputs["values"], inputs["queries"])
    np.testing.assert_allclose(actual, expected["spline"], atol=1e-4)
