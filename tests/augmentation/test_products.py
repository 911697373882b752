import itertools

import cv2
import numpy as np
import pytest

from coinkeras.augmentation.copy_paste.canvas import Instance
from coinkeras.augmentation.copy_paste.scenes import DetectionSample
from coinkeras.augmentation.copy_paste.target_views import TargetView
from coinkeras.augmentation.products.examples import build_example
from coinkeras.augmentation.products.labeled_scenes import convert_sample
from coinkeras.augmentation.products.packages import draw_package_family
from coinkeras.augmentation.products.scenes import sample_product_scene
from coinkeras.data.datasets.asset_pool import AnnotatedImage, AssetPool
from tests.products import LABEL_COLORS, draw_product, draw_scene

VIEWS = [cv2.cvtColor(draw_product(name), cv2.COLOR_RGB2RGBA) for name in LABEL_COLORS]


def load_image():
    labels = np.zeros((192, 256), np.uint8)
    labels[30:90, 20:110] = 1
    return AnnotatedImage(draw_scene([("cola", (20, 30, 90, 60))]), labels, [1])


ASSETS = AssetPool([load_image], (), [[view] for view in VIEWS], VIEWS)


def sample_example(seed, view_count=2):
    rng = np.random.default_rng(seed)
    return build_example(sample_product_scene(ASSETS, 128, 3, rng, view_count), 28, rng)


def test_examples_are_reproducible_and_have_boxes_inside_the_scene():
    examples = [sample_example(seed) for seed in range(12)]
    np.testing.assert_equal(sample_example(3), examples[3])
    assert {x["templates"].shape for x in examples} == {(3, 4, 28, 28, 4)}
    assert sample_example(0, view_count=1)["log_aspect_ratios"].shape == (3, 2)
    boxes = np.concatenate([x["boxes"][x["labels"] > 0] for x in examples])
    assert boxes.min() >= 0 and boxes.max() <= 128 and (boxes[:, 2:] - boxes[:, :2]).min() >= 6
    counts = np.concatenate([(x["labels"] > 0).sum(1) for x in examples])
    assert counts.min() == 0 and counts.max() >= 3


@pytest.mark.parametrize("is_wrapper", [False, True])
def test_variants_share_their_outline_and_differ_in_print(is_wrapper):
    for seed in range(10):
        variants = draw_package_family(ASSETS, 3, is_wrapper, np.random.default_rng(seed))
        for first, second in itertools.combinations(variants, 2):
            np.testing.assert_array_equal(first[..., 3], second[..., 3])
            assert (cv2.absdiff(first, second).max(-1) > 30).mean() > 0.003


@pytest.mark.parametrize("quarter_turns", range(4))
def test_labeled_instance_determines_the_rotation_of_a_view(quarter_turns):
    scene = np.ascontiguousarray(np.rot90(draw_product("cola"), quarter_turns))
    instance = Instance(0, (0, 0, *scene.shape[1::-1]), np.ones(scene.shape[:2], bool))
    sample = DetectionSample(scene, [[TargetView(VIEWS[0], None)]], [instance])
    ((pose,),) = convert_sample(sample, np.random.default_rng(0)).poses
    assert pose.rotation_index == 2 * quarter_turns
