"""The side stage with its shipped weights, on the renderer's true masks."""

import numpy as np
import pytest
import tensorflow as tf

from coinkeras.augmentation.compositing import premultiply_alpha
from coinkeras.augmentation.rendering.planar_objects import PlanarObject, draw_disc
from coinkeras.common.config.tracker import TrackerConfig
from coinkeras.ops.crops import compute_bounding_box, crop_region
from coinkeras.tracking.core.constants import POSE_CROP_SIZE
from coinkeras.tracking.core.stage_results import SegmentationProposal, SegmentationResult
from coinkeras.tracking.graph import TrackerGraph
from coinkeras.tracking.localization.motion import enclose_box
from coinkeras.tracking.session import TrackingSession
from coinkeras.tracking.tracker import Tracker
from tests.planar_scenes import draw_gray_texture, render_prompt

ASYMMETRIC_MASK = np.zeros((100, 160), np.uint8)
ASYMMETRIC_MASK[:35] = ASYMMETRIC_MASK[:, :45] = ASYMMETRIC_MASK[:60, 125:] = 255
GRAY = premultiply_alpha(np.full((100, 160, 3), 200, np.uint8), ASYMMETRIC_MASK)
FIRST, SECOND = (draw_gray_texture(seed, draw_disc()) for seed in (0, 1))
OBJECTS = {
    "texture": PlanarObject(FIRST, SECOND, 4),
    "outline": PlanarObject(GRAY, GRAY),
    "neither": PlanarObject(FIRST, FIRST[::-1].copy(), 4),
}


class ChromaKeySegmenter:
    """Takes every pixel that is not the background's pure green as the object."""

    def create_target(self):
        return ()

    def enroll_prompt(self, target, prompt, prompt_count):
        return ()

    def create_state(self, target, box=None):
        return ()

    def propose_mask(self, image, keyframe, rigidity, target, state, occupied):
        mask = tf.reduce_any(image != (0, 160, 0), -1)
        region = enclose_box(compute_bounding_box(mask))
        pixels = crop_region(image, region, POSE_CROP_SIZE)
        coverage = crop_region(tf.cast(mask[..., None], tf.uint8), region, POSE_CROP_SIZE)[..., 0]
        return SegmentationProposal(
            region, pixels, 16 * coverage - 8, tf.constant(0.5), tf.constant(0.8), mask
        )

    def finalize_mask(self, image, proposal, evidence, target, state):
        return SegmentationResult(proposal.context, 1.0), ()


@pytest.fixture(scope="module")
def track_rotation(aligner):
    graph = TrackerGraph(ChromaKeySegmenter(), aligner, TrackerConfig())

    def render_frame(difference, tilt, spin):
        frame = render_prompt(OBJECTS[difference], np.nan_to_num(tilt), spin)
        frame.image[~frame.mask | np.isnan(tilt)] = (0, 160, 0)
        return frame

    def track_tilts(difference, tilts, prompt_tilts=(0,)):
        """Track from a prompted frame through the given tilts. NaN hides the object."""
        prompts = [render_frame(difference, tilt, 0) for tilt in prompt_tilts]
        obverse, *reverse = ((prompt.image, prompt.mask) for prompt in prompts)
        tracker = Tracker(TrackingSession(graph.config, graph=graph), obverse, reverse)
        tracker.step(prompts[0].image)
        frames = (render_frame(difference, tilt, 5 + 2 * i) for i, tilt in enumerate(tilts))
        return [tracker.step(frame.image) for frame in frames]

    return track_tilts


@pytest.mark.parametrize("difference", OBJECTS)
def test_a_cue_gives_evidence_only_if_it_separates_the_sides(track_rotation, difference):
    tilts = [10, 25, 40, 40, 140, 150, 160, 160]
    results = track_rotation(difference, tilts, prompt_tilts=(0, 180))
    for cue, separating in (("p_appearance", "texture"), ("p_shape", "outline")):
        obverse, reverse = getattr(results[3], cue), getattr(results[-1], cue)
        if difference == separating:
            assert obverse > 0.6 and reverse < 0.4
        elif difference == "neither":
            assert (obverse, reverse) == pytest.approx((0.5, 0.5), abs=0.1)


@pytest.mark.parametrize("rate", [6, 13, 23])
def test_dynamics_alone_follows_a_constant_rotation(track_rotation, rate):
    tilts = np.arange(rate + 0.5, 350, rate)
    for tilt, result in zip(tilts, track_rotation("neither", tilts), strict=True):
        if abs(cosine := np.cos(np.radians(tilt))) > 0.6:
            assert result.side == ("obverse" if cosine > 0 else "reverse"), tilt


@pytest.mark.parametrize("time_constant", [6, 12])
def test_a_rotation_that_returns_before_edge_on_is_not_a_flip(track_rotation, time_constant):
    results = track_rotation("neither", 75 * np.sin(np.arange(1, 40) / time_constant))
    assert {result.side for result in results} == {"obverse"}


def test_the_side_is_uncertain_after_a_long_absence_if_the_sides_are_equal(track_rotation):
    results = track_rotation("neither", [10] * 3 + [np.nan] * 40)
    assert results[2].p_obverse > 0.95
    assert results[-1].p_obverse == pytest.approx(0.5, abs=0.2)
