import cv2
import numpy as np
import tensorflow as tf

from coinkeras.augmentation.sample_augmenter import MaskedImage
from coinkeras.tracking.localization.keyframe_matcher import build_keyframe, match_keyframe
from tests.planar_scenes import convert_to_prompt, create_pose, render_frames


def build_keyframes(images):
    keyframes = [build_keyframe(convert_to_prompt(image)) for image in images]
    return tf.nest.map_structure(lambda *fields: tf.concat(fields, 0), *keyframes)


def test_a_frame_does_not_match_without_its_thin_object():
    background = np.full((240, 320, 3), 100, np.uint8)
    mask = cv2.line(np.zeros((240, 320), np.uint8), (60, 30), (250, 200), 1, 6) > 0
    image = background + np.uint8(40) * mask[..., None]
    keyframes = build_keyframes([MaskedImage(image, mask, 1)])
    assert match_keyframe(image, keyframes).is_found
    assert not match_keyframe(background, keyframes).is_found


def test_each_prompted_frame_gives_its_own_side_and_region():
    *prompted, other = render_frames([create_pose(100), create_pose(300, 170), create_pose(104)])
    keyframes = build_keyframes(
        [MaskedImage(x, labels > 0, labels.max()) for x, labels in prompted]
    )
    for side_index, (image, _) in enumerate(prompted):
        match = match_keyframe(image, keyframes)
        assert match.is_found and match.side_index == side_index
        assert abs(match.region[0] + match.region[2] / 2 - (100, 300)[side_index]) < 3
    assert not match_keyframe(other[0], keyframes).is_found
