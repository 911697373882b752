"""Computes an object's template, one prompt at a time, in stock TensorFlow ops.

A session runs these functions eagerly, and an export traces them into its `enroll` signature.
"""

from collections.abc import Callable
from functools import cache

import numpy as np
import tensorflow as tf

from coinkeras.ops.graph_tracing import trace_function
from coinkeras.tracking.core.constants import OBVERSE_INDEX, POSE_CROP_SIZE, REVERSE_INDEX
from coinkeras.tracking.core.geometry import GeometryTemplate
from coinkeras.tracking.core.prompt import MaskPrompt, crop_prompt
from coinkeras.tracking.core.template import CueWeights, Keyframes, SideReferences, Template
from coinkeras.tracking.geometry.template_builder import (
    create_geometry_template,
    enroll_geometry,
)
from coinkeras.tracking.graph import TrackerGraph
from coinkeras.tracking.localization.keyframe_matcher import build_keyframe
from coinkeras.tracking.pose.side_templates import build_side_templates
from coinkeras.tracking.pose.tilt_estimator import build_tilt_hypotheses
from coinkeras.tracking.side.cue_calibration import calibrate_cues

_CHANNEL_SCALES = np.array([1, 1, 1, 255], np.float32)  # From a crop to uint8 RGBA.
_CORNERS_PRIORITY = 1e9  # Above the area of any mask, in pixels.


def create_template(graph: TrackerGraph) -> Template:
    """Create the template of an object without prompts.

    It describes a gray square, so that the step can be traced and run on it. The first prompt
    replaces all of that.

    Args:
        graph: gives the segmenter.

    Returns:
        The template.
    """
    return _create_placeholder()._replace(target=graph.segmenter.create_target())


def enroll_prompt(graph: TrackerGraph, template: Template, prompt: MaskPrompt) -> Template:
    """Add a prompt to a template.

    The prompt becomes its side's reference if it has the largest mask, which is likely the sharpest
    and the least tilted. A prompt with corners takes precedence over those without.

    Args:
        graph: gives the segmenter, the aligner and the options.
        template: of the earlier prompts.
        prompt: the new one. An object's first prompt must show the obverse.

    Returns:
        The template.
    """
    is_reverse = prompt.side_index == REVERSE_INDEX
    has_reverse = template.sides.has_reverse | is_reverse
    prompt = prompt._replace(has_reverse=has_reverse | prompt.has_reverse)
    template = template._replace(
        prompt_count=template.prompt_count + 1,
        keyframes=_add_keyframe(template, prompt),
        target=graph.segmenter.enroll_prompt(template.target, prompt, template.prompt_count),
    )
    priority = tf.math.count_nonzero(prompt.mask, dtype=tf.float32)
    priority += 0.0 if prompt.corners is None else _CORNERS_PRIORITY
    corners = [] if prompt.corners is None else [prompt.corners]
    enroll_face = _trace_geometry_enrollment(has_corners=bool(corners))

    def replace_reference() -> Template:
        crop = tf.cast(crop_prompt(prompt, POSE_CROP_SIZE) * _CHANNEL_SCALES + 0.5, tf.uint8)
        references = _replace_side(template.references, SideReferences(crop, priority), prompt)
        crops = tf.cast(references.crops, tf.float32) / _CHANNEL_SCALES
        sides = build_side_templates(crops, has_reverse)
        geometry = enroll_face(
            template.geometry, prompt.image, prompt.mask, prompt.side_index, has_reverse, *corners
        )
        return template._replace(
            geometry=geometry,
            references=references,
            sides=sides,
            tilt_hypotheses=build_tilt_hypotheses(sides),
            cue_weights=calibrate_cues(graph.aligner, sides, crops, graph.config.seed),
        )

    is_reference = priority > template.references.priorities[prompt.side_index]
    return tf.cond(is_reference, replace_reference, lambda: template)


@cache
def _create_placeholder() -> Template:
    mask = np.pad(np.ones((32, 32), bool), 16)
    image = tf.constant(128, tf.uint8, (*mask.shape, 3))
    prompt = MaskPrompt(image, tf.constant(mask), tf.constant(OBVERSE_INDEX))
    crops = tf.stack([crop_prompt(prompt, POSE_CROP_SIZE)] * 2)
    sides = build_side_templates(crops, tf.constant(False))
    return Template(
        prompt_count=tf.constant(0.0),
        keyframes=build_keyframe(prompt),
        references=SideReferences(tf.zeros_like(crops, tf.uint8), tf.zeros([2])),
        sides=sides,
        tilt_hypotheses=build_tilt_hypotheses(sides),
        cue_weights=CueWeights(tf.constant(0.0), tf.constant(0.0), tf.zeros([2])),
        geometry=create_geometry_template(),
        target=(),
    )


@cache
def _trace_geometry_enrollment(has_corners: bool) -> Callable[..., GeometryTemplate]:
    """Trace `enroll_geometry`, whose loops take half a second eagerly. The corners come last."""

    def enroll_face(
        template: GeometryTemplate,
        image: tf.Tensor,
        mask: tf.Tensor,
        side_index: tf.Tensor,
        has_reverse: tf.Tensor,
        corners: tf.Tensor | None = None,
    ) -> GeometryTemplate:
        return enroll_geometry(template, image, mask, corners, side_index, has_reverse)

    return trace_function(
        enroll_face,
        tf.nest.map_structure(tf.TensorSpec.from_tensor, create_geometry_template()),
        tf.TensorSpec([None, None, 3], tf.uint8),
        tf.TensorSpec([None, None], tf.bool),
        tf.TensorSpec([], tf.int32),
        tf.TensorSpec([], tf.bool),
        *[tf.TensorSpec([4, 2])] * has_corners,
        cache_key="enroll_face",
    )


def _add_keyframe(template: Template, prompt: MaskPrompt) -> Keyframes:
    """Prepend the prompt's keyframe, so that it overrides an earlier prompt on the same frame."""
    count = tf.cast(template.prompt_count, tf.int32)
    return tf.nest.map_structure(
        lambda new, old: tf.concat([new, old[:count]], 0),
        build_keyframe(prompt),
        template.keyframes,
    )


def _replace_side[Fields](sides: Fields, side: Fields, prompt: MaskPrompt) -> Fields:
    """Replace the prompt's side in tensors whose leading dimension is the side index."""
    is_obverse = prompt.side_index == OBVERSE_INDEX
    return tf.nest.map_structure(
        lambda old, new: tf.stack(
            [tf.where(is_obverse, new, old[0]), tf.where(is_obverse, old[1], new)]
        ),
        sides,
        side,
    )
