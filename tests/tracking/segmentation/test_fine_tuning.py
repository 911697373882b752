import numpy as np
import pytest
import tensorflow as tf

from coinkeras.augmentation.sample_augmenter import MaskedImage
from coinkeras.tracking.presets import resolve_tracker_config
from coinkeras.tracking.segmentation.fine_tuning_dataset import FineTuningDataset
from coinkeras.tracking.segmentation.full_frame_segmenter import FullFrameSegmenter
from tests.planar_scenes import create_pose, render_frames


@pytest.mark.parametrize(
    ("strategy", "expected"),
    [("zero", {(0, 1, 0)}), ("ignore", {(0, 1, 255)}), ("fake", {(0, 1, 0), (0, 0, 1)})],
)
def test_single_side_strategies_give_the_targets_of_the_thesis(strategy, expected):
    frame, labels = render_frames([create_pose(240)] * 2)[0]
    config = resolve_tracker_config("thesis_full", single_side=strategy)
    dataset = FineTuningDataset([MaskedImage(frame, labels > 0, 1)], (), (), config)
    targets = np.concatenate([dataset[i]["target"][::3, ::3].reshape(-1, 3) for i in range(4)])
    assert set(map(tuple, targets.tolist())) == {(1, 0, 0), *expected}


RED, GREEN = (255, 0, 0), (0, 160, 0)


def draw_disc(shape, radius):
    """Return a prompt of a red disc at the center of a green image."""
    y, x = np.ogrid[: shape[0], : shape[1]]
    mask = np.hypot(x - shape[1] // 2, y - shape[0] // 2) < radius
    return MaskedImage(np.where(mask[..., None], *np.uint8([RED, GREEN])), mask, 1)


@pytest.mark.parametrize(("preset", "shape"), [("thesis", (96, 96)), ("thesis_full", (480, 854))])
def test_examples_of_a_large_frame_are_bounded_and_aligned_with_their_targets(preset, shape):
    prompt = draw_disc((1080, 1920), 150)
    dataset = FineTuningDataset([prompt], (), (), resolve_tracker_config(preset))
    images, targets = (np.array([dataset[i][key] for i in range(6)]) for key in ("image", "target"))
    is_red, is_object = images[..., 0] > images[..., 1], targets[..., 1] == 1
    assert images.shape == (6, *shape, 3)
    assert (is_red & is_object).sum() > 0.9 * (is_red | is_object).sum() > 0


def test_an_object_of_one_pixel_survives_the_reduction():
    dataset = FineTuningDataset(
        [draw_disc((900, 1600), 1)], (), (), resolve_tracker_config("thesis")
    )
    assert dataset[0]["image"].shape == (96, 96, 3)


def test_a_reference_image_is_pasted_on_the_background_of_the_video():
    frame = np.full((90, 160, 3), (0, 0, 200), np.uint8)
    config = resolve_tracker_config("thesis_full")
    example = FineTuningDataset((), [draw_disc((600, 600), 290)], [frame], config)[0]
    is_object = example["target"][..., 1] == 1
    assert 0 < is_object.mean() < 0.3
    assert np.median(example["image"][~is_object], 0).argmax() == 2


def test_segmenter_runs_at_the_working_size_and_returns_a_mask_of_the_frame():
    def predict_logits(inputs):
        assert inputs["image"].shape == (1, 270, 480, 3)
        logit = (inputs["image"][..., :1] - 127.5) / 64
        return tf.concat([-logit, logit, -logit], -1)

    prompt = draw_disc((1080, 1920), 60)
    segmenter = FullFrameSegmenter(predict_logits, resolve_tracker_config("thesis", threshold=0.5))
    mask = segmenter.propose_mask(tf.constant(prompt.image), None, None, (), (), None).context.mask
    assert np.count_nonzero(mask != prompt.mask) < 0.02 * prompt.mask.sum()
