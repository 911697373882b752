import cv2
import numpy as np
import pytest
import tensorflow as tf

from coinkeras.augmentation.rendering.planar_objects import PlanarObject
from coinkeras.tracking.pose.tilt_estimator import (
    build_tilt_hypotheses,
    create_tilt_state,
    measure_tilt,
)
from tests.planar_scenes import (
    align_prompt,
    build_obverse_templates,
    draw_gray_texture,
    render_prompt,
)


@pytest.mark.parametrize("prompt_tilt", [0, 45])
def test_tilt_is_measured_from_the_frontal_view_even_if_the_prompt_is_tilted(aligner, prompt_tilt):
    texture = draw_gray_texture(0, np.full((100, 160), 255, np.uint8))
    card = PlanarObject(texture, texture)
    sides = build_obverse_templates(render_prompt(card, prompt_tilt, 20))
    hypotheses, errors = build_tilt_hypotheses(sides), []
    state = create_tilt_state(hypotheses)
    for index in range(70):
        angle = 40 + 25 * np.sin(index / 3)
        frame = render_prompt(card, angle, spin=20 + 9 * index)
        scale = max(cv2.boundingRect(np.uint8(frame.mask))[2:]) / 100
        alignment = align_prompt(aligner, sides, frame)
        homographies = tf.stack([alignment.outline_homographies[0], alignment.homographies[0]])
        *measured, state = measure_tilt(
            homographies[:, :2, :2] * scale, tf.constant(0), tf.constant(1.0), hypotheses, state
        )
        errors.append(np.abs(np.array(measured) - angle))
    assert np.mean(errors[40:], 0).max() < 5
