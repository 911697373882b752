"""Training sequences of a red card on green, whose color is the oracle for every mask."""

from dataclasses import replace

import cv2
import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from coinkeras.augmentation.scenes.assets import SceneAssets
from coinkeras.augmentation.sequences.corruption import corrupt_mask
from coinkeras.augmentation.sequences.layers import Sprite, build_transforms
from coinkeras.augmentation.sequences.regions import simulate_regions
from coinkeras.augmentation.sequences.sampler import SequenceSampler
from coinkeras.augmentation.sequences.sources import SourceSampler, convert_tracks
from coinkeras.data.datasets.object_track import IGNORE, ObjectTrack

GREEN = np.full((120, 160, 3), [0, 200, 0], np.uint8)
seeds = st.integers(0, 999)


def read_red_card():
    labels = np.pad(np.ones((40, 60), np.uint8), ((40, 40), (50, 50)))
    return np.where(labels[..., None], [220, 0, 0], GREEN).astype(np.uint8), labels


def read_blue_disc():
    alpha = cv2.circle(np.zeros((90, 90), np.uint8), (45, 45), 30, 255, -1)
    return Sprite.from_rgba(np.dstack([np.full((90, 90, 3), [0, 0, 220], np.uint8), alpha]))


def create_source(read=read_red_card, **options):
    return SourceSampler([convert_tracks([ObjectTrack("card", [read])])], 3, **options)


@settings(max_examples=10)
@given(seeds, st.sampled_from([0, 1]))
def test_an_example_depends_on_its_seed_alone(seed, generated_fraction):
    source = create_source(generated_fraction=generated_fraction, assets=SceneAssets([GREEN]))
    sampler = SequenceSampler(source, 96, 3, has_distinct_objects=True)
    first, second = (sampler(np.random.default_rng(seed)) for _ in range(2))
    np.testing.assert_equal(first, second)
    assert (first["images"].shape, first["masks"].shape) == ((7, 96, 96, 3), (3, 48, 48, 1))


def test_the_masks_cover_the_visible_object_and_no_occluder():
    sampler = SequenceSampler(create_source(distractors=[read_blue_disc]), 96, 3)
    colors = []
    for seed in range(20):
        example = sampler(np.random.default_rng(seed))
        masks = np.concatenate([example["prompt_masks"], example["search_mask"][None]])
        masks = np.concatenate([masks, example["masks"]])[..., 0]
        colors.append(example["images"][:, ::2, ::2][masks == 255])
    assert (np.concatenate(colors).argmax(-1) == 0).mean() > 0.98


def test_pixels_with_the_ignore_label_are_not_valid():
    def read_half_labeled_card():
        image, labels = read_red_card()
        labels[:60][labels[:60] > 0] = IGNORE
        return image, labels

    example = SequenceSampler(create_source(read_half_labeled_card), 96, 3)(
        np.random.default_rng(0)
    )
    colors = example["images"][4:, ::2, ::2][example["valid"][..., 0] == 0]
    assert len(colors) > 100
    assert (colors.argmax(-1) == 0).mean() > 0.95


@settings(max_examples=10)
@given(seeds)
def test_the_box_of_a_scene_encloses_its_mask(seed):
    scene = create_source()(np.random.default_rng(seed))
    scene = replace(scene, target=replace(scene.target, wave_amplitude=0.0))
    box = scene.get_box(5)
    alpha = scene.render_crop(5, (*(box[:2] - 50), 256, 256), 256).alpha
    np.testing.assert_allclose(cv2.boundingRect(np.uint8(alpha > 127)), [50, 50, *box[2:]], atol=3)


def test_compensated_regions_keep_a_moving_object_near_one_position():
    boxes = np.array([[30.0 * index, 10, 40, 40] for index in range(6)])
    offsets = []
    for seed in range(40):
        regions, compensated = simulate_regions(boxes, 480, np.random.default_rng(seed))
        np.testing.assert_array_equal(regions[:, 2:], compensated[:, 2:])
        offsets.append(np.diff(boxes[:, 0] - regions[:, 0] + compensated[:, 0]))
    assert np.median(np.abs(offsets)) < 6  # Uncompensated, it moves 30 px a frame.


@given(st.floats(-3, 3), st.floats(0.2, 3))
def test_a_similarity_transform_equals_that_of_opencv(angle, scale):
    center = np.array([[20.0, 35.0]])
    transform = build_transforms(center, center, np.array([angle]), np.full((1, 2), scale), 0.7)
    expected = cv2.getRotationMatrix2D((20, 35), -np.degrees(angle), scale)
    np.testing.assert_allclose(transform[0, :2], expected, atol=1e-6)


def test_a_corrupted_mask_differs_from_the_true_one_but_overlaps_it():
    image, labels = read_red_card()
    mask = labels * np.uint8(255)
    corrupted = [corrupt_mask(mask, image, np.random.default_rng(seed)) > 127 for seed in range(20)]
    ious = [(x & (labels > 0)).sum() / (x | (labels > 0)).sum() for x in corrupted]
    assert 0.3 < np.mean(ious) < 0.85
