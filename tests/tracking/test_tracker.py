"""The shipped tracker on rendered clips, whose true masks and sides are the oracle."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
import tensorflow as tf

from coinkeras import Annotation, Tracker, zoo
from coinkeras.augmentation.rendering.clips import draw_clip
from coinkeras.augmentation.rendering.demo_clip import draw_demo_clip
from coinkeras.augmentation.rendering.planar_objects import PlanarObject, draw_disc
from coinkeras.augmentation.rendering.pose import Pose
from coinkeras.augmentation.rendering.renderer import Lighting, draw_object, draw_occluder
from coinkeras.common.config.tracker import CUES
from coinkeras.errors import InputError
from coinkeras.tracking.presets import PRESETS, resolve_tracker_config
from coinkeras.tracking.result import SIDE_OF_LABEL
from coinkeras.tracking.smoothing import smooth
from tests.planar_scenes import (
    BACKGROUND,
    compute_iou,
    create_pose,
    create_ring,
    render_frames,
)

OCCLUDER_COLOR = np.array([200, 200, 220])


@pytest.fixture(scope="module")
def adapted_tracker():
    obverse, reverse = render_frames([create_pose(100), create_pose(130, 175)])
    return Tracker.from_preset(obverse=obverse, reverse=reverse)


@pytest.fixture
def tracker(adapted_tracker):
    adapted_tracker.reset()
    return adapted_tracker


def test_unprompted_frame_is_segmented_with_its_hole(tracker):
    for frame, labels in render_frames(
        [create_pose(380 - 8 * index, 30 + index) for index in range(5)]
    ):
        result = tracker.step(frame)
        assert (result.side, result.mask.max()) == ("obverse", 1)
        assert compute_iou(result.mask, labels) > 0.9
    x, y, w, h = map(int, result.box)
    assert not result.mask[y + h // 2, x + w // 2]
    assert result.tilt_deg == pytest.approx(34, abs=6)


def test_both_components_of_an_occluded_object_are_kept(tracker):
    for index, (frame, labels) in enumerate(
        render_frames([create_pose(100 + 8 * index) for index in range(20)])
    ):
        endpoints = np.array([[210, 0], [215, 300]])
        frame, alpha = draw_occluder(frame, labels * np.uint8(255), endpoints, 20, OCCLUDER_COLOR)
        assert compute_iou(tracker.step(frame).mask, alpha > 127) > 0.8, index


def test_absence_beside_a_distractor_and_the_reverse_are_detected(tracker):
    other = Pose(330, 70, 0.6, 0, 10, 0, 800)
    background = draw_object(BACKGROUND, create_ring(7), other, other, Lighting())[0]
    leaving, returning = (
        [create_pose(100 - 20 * index) for index in range(24)],
        [create_pose(120 + index, 160) for index in range(6)],
    )
    results = [tracker.step(frame) for frame, _ in render_frames(leaving, background)]
    assert results[0].visible
    for result in results[10:]:
        assert (result.visible, result.side, result.mask.any()) == (False, None, False)
        assert np.isfinite([v for v in vars(result).values() if isinstance(v, float)]).all()
    returned = render_frames(returning, background)
    last = [tracker.step(frame) for frame, _ in returned][-1]
    assert last.side == "reverse"
    assert compute_iou(last.mask, returned[-1][1]) > 0.9


def count_bytes(state):
    return sum(tensor.numpy().nbytes for tensor in tf.nest.flatten(state))


def test_the_state_is_small_and_keeps_its_shapes_and_types(tracker):
    _, state = tracker.graph.step(BACKGROUND, tracker.template, tracker.state)
    before, after = tf.nest.map_structure(tf.TensorSpec.from_tensor, (tracker.state, state))
    assert before == after
    assert count_bytes(state) < 256_000


def test_one_trace_serves_two_objects_without_mixing_them(tracker):
    pose = create_pose(350)
    frame, labels = render_frames([create_pose(120)] * 2)[0]
    blue = create_ring(9, draw_disc()).obverse[..., [2, 1, 0, 3]].copy()
    frame, alpha = draw_object(frame, PlanarObject(blue, blue), pose, pose, Lighting())
    other = Tracker.from_preset(obverse=(frame, alpha > 127), cues=list(CUES))
    assert other.graph.trace_step(other.template) is tracker.graph.trace_step(tracker.template)
    for _ in range(3):
        assert compute_iou(tracker.step(frame).mask, labels) > 0.9
        assert compute_iou(other.step(frame).mask, alpha > 127) > 0.9


def test_one_box_on_the_obverse_gives_masks_and_sides():
    clip = [sample for _, sample in zip(range(60), draw_demo_clip(), strict=False)]
    tracker = Tracker.from_preset(
        obverse=Annotation(clip[0][0], box=np.array(cv2.boundingRect(clip[0][1])))
    )
    results = smooth((tracker.step(frame) for frame, _, _ in clip), 30)
    scored = [(r, labels) for r, (_, labels, tilt) in zip(results, clip, strict=True) if tilt < 75]
    assert np.mean([compute_iou(result.mask, labels) for result, labels in scored]) > 0.9
    assert all(result.side == SIDE_OF_LABEL[labels.max()] for result, labels in scored)


def test_a_mask_prompt_is_returned_exactly_also_on_a_tracked_frame():
    frames = render_frames([create_pose(150 + 6 * index) for index in range(4)])
    edited = frames[2][1] > 0
    edited[120:128, 150:160] = False
    tracker = Tracker.from_preset(obverse=[frames[0], (frames[2][0], edited)])
    results = [tracker.step(frame) for frame, _ in frames]
    np.testing.assert_array_equal(results[0].mask, frames[0][1])
    np.testing.assert_array_equal(results[2].mask, edited)
    assert results[2].confidence == 1 and compute_iou(results[3].mask, frames[3][1]) > 0.9


def test_fingers_on_the_prompted_frame_leave_no_concavities_and_hide_no_flip():
    def add_fingers(sample, rotation_deg):
        frame, labels = sample
        for angle in np.radians([rotation_deg, rotation_deg + 170]):
            endpoints = np.outer([30, 200], [np.cos(angle), np.sin(angle)]) + np.array([240, 150])
            frame, alpha = draw_occluder(
                frame, (labels > 0) * np.uint8(255), endpoints, 24, OCCLUDER_COLOR
            )
            labels = labels * (alpha > 127)
        return frame, labels

    poses = [create_pose(240, 12 * index) for index in range(32)]
    clip = draw_clip(lambda _: BACKGROUND, create_ring(3, draw_disc()), poses, Lighting(exposure=0))
    clip = [add_fingers(sample[:2], 4 * index) for index, sample in enumerate(clip)]
    tracker = Tracker.from_preset(obverse=clip[0])
    for (frame, labels), pose in zip(clip, poses, strict=True):
        result = tracker.step(frame)
        if pose.apparent_tilt_deg < 50:
            assert compute_iou(result.mask, labels) > 0.9
            assert result.side == SIDE_OF_LABEL[labels.max()]
            assert np.ptp(np.cos(np.radians([result.tilt_deg, pose.apparent_tilt_deg]))) < 0.1


def test_the_thesis_preset_gives_one_filled_component():
    frame, labels = (
        cv2.resize(x, (96, 60), interpolation=0) for x in render_frames([create_pose(240)] * 2)[0]
    )
    tracker = Tracker.from_preset(
        "thesis", obverse=(frame, labels), views=2, steps=2, threshold=0.1
    )
    # A frame other than the prompted one, on which the prompt itself is returned.
    mask = np.uint8(tracker.step(frame[::-1, ::-1]).mask > 0)
    assert cv2.connectedComponents(mask, connectivity=4)[0] == 2
    assert cv2.connectedComponents(np.pad(1 - mask, 1, constant_values=1), connectivity=4)[0] == 2


@pytest.mark.parametrize(
    ("obverse", "message"),
    [
        ((BACKGROUND, np.zeros((300, 480))), "mask is empty"),
        ((BACKGROUND, np.ones((30, 48))), "48×30 but its image is 480×300"),
        (Annotation(BACKGROUND, box=(1, 2, 3)), "x, y, w and h"),
        ((BACKGROUND / 255, np.ones((300, 480))), "RGB uint8"),
        (Annotation(BACKGROUND, box=(900, 0, 10, 10)), "box is empty"),
        (Annotation(BACKGROUND, points=[3, 4]), "list of"),
        (Annotation(BACKGROUND, points=[(900, 4)]), "outside"),
        ("photo.png", "must be an"),
        ([], "no prompt"),
    ],
)
def test_invalid_prompts_are_rejected(obverse, message):
    with pytest.raises(InputError, match=message):
        Tracker.from_preset(obverse=obverse)


@pytest.mark.parametrize(
    ("preset", "checkpoint"),
    [("fast", "segmenter_fast"), ("accurate", "segmenter_accurate"), ("thesis", "segmenter_vgg16")],
)
def test_a_run_uses_the_config_of_its_roles_preset(preset, checkpoint, tmp_path):
    zoo.read_record(checkpoint).save(tmp_path / "record.json")
    (tmp_path / "weights.safetensors").touch()
    assert resolve_tracker_config(tmp_path) == replace(PRESETS[preset], checkpoint=str(tmp_path))


def test_a_large_separate_image_finds_a_small_object_and_glare_is_no_flip():
    texture = cv2.resize(create_ring(1).obverse, None, fx=5, fy=5)
    prompt = Annotation(texture[..., :3].copy(), texture[..., 3] > 127, in_video=False)
    tracker = Tracker.from_preset(obverse=prompt)
    for index, (frame, labels) in enumerate(
        render_frames([create_pose(150 + 4 * index) for index in range(30)])
    ):
        glare = cv2.circle(np.zeros_like(frame), (150 + 4 * index, 130), 34, (110,) * 3, -1)
        result = tracker.step(cv2.add(frame, glare * labels[..., None]) if index > 12 else frame)
        if index > 8:
            assert result.side == "obverse"
            assert compute_iou(result.mask, labels) > 0.8
