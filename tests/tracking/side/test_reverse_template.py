from types import SimpleNamespace

import numpy as np
import pytest
import tensorflow as tf

from coinkeras.augmentation.rendering.planar_objects import PlanarObject, draw_disc
from coinkeras.tracking.side.reverse_template import update_reverse_template
from coinkeras.tracking.side.side_classifier import create_side_state
from tests.planar_scenes import (
    align_prompt,
    build_obverse_templates,
    draw_gray_texture,
    render_prompt,
)

COIN = PlanarObject(*(draw_gray_texture(seed, draw_disc()) for seed in (0, 1)))


@pytest.mark.parametrize("may_have_flipped", [0.0, 1.0])
def test_a_new_texture_is_learned_only_after_a_possible_flip(aligner, may_have_flipped):
    sides = build_obverse_templates(render_prompt(COIN, 0))
    alignment = align_prompt(aligner, sides, render_prompt(COIN, 180))
    evidence = SimpleNamespace(tilt_deg=tf.constant(0.0))
    pose = SimpleNamespace(alignment=alignment, evidence=evidence, side_confidences=tf.ones([2]))
    state = create_side_state(sides)._replace(p_obverse=0.1, may_have_flipped=may_have_flipped)
    for _ in range(3):
        state = update_reverse_template(state, pose, tf.constant(True))
    assert state.reverse_confidence == may_have_flipped
    learned = sides._replace(texture=tf.stack([sides.texture[0], state.reverse_template]))
    rotated = align_prompt(aligner, learned, render_prompt(COIN, 160, spin=100))
    assert np.array(rotated.dissimilarity[1] < 0.1) == bool(may_have_flipped)
