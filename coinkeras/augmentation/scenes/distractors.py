"""Two-sided objects other than the target. All trajectories are in world pixels."""

import math

from coinkeras.augmentation.scenes.context import SceneContext
from coinkeras.augmentation.scenes.design import Design, build_body
from coinkeras.augmentation.scenes.layer import Layer, Trajectory, compute_radius
from coinkeras.augmentation.scenes.motion import sample_trajectory
from coinkeras.augmentation.scenes.occluders import (
    OccluderLayers,
    sample_contact_path,
    sample_crossing_path,
)
from coinkeras.augmentation.scenes.targets import sample_design
from coinkeras.data.sampling import sample_item

_BEHAVIORS = {
    "distractor_stays": 4.0,
    "distractor_touches": 2.0,
    "distractor_crosses": 2.0,
    "distractor_moves": 2.0,
}


def sample_distractors(
    context: SceneContext, target: Layer, design: Design, kind: str, motion: str
) -> OccluderLayers:
    """Sample one to four objects of the target's design.

    Args:
        context: The scene.
        target: The target's layer.
        design: The target's design.
        kind: The kind of object, such as "coin".
        motion: The target's kind of rotation, which distractors may share.

    Returns:
        The layers behind the target and those in front of it.
    """
    rng = context.rng
    similarity = context.sample_option({"identical_distractor": 1, "similar_distractor": 1})
    body = target.body if similarity == "identical_distractor" else build_body(context, design)
    behind: list[Layer] = []
    front: list[Layer] = []
    for _ in range(rng.choice([1, 1, 2, 2, 3, 4])):
        size = float(target.trajectory.size.mean()) * rng.uniform(0.85, 1.15)
        behavior = context.sample_option(_BEHAVIORS)
        if behavior == "distractor_stays":
            behind.append(Layer(body, _sample_resting_pose(context, target, size), target.gain))
            continue
        path = sample_trajectory(
            context, kind, motion if rng.random() < 0.5 else "small_tilt", size
        )
        if behavior == "distractor_crosses":
            path = path._replace(center=sample_crossing_path(context, target, size))
        elif behavior == "distractor_touches":
            radius = 0.42 * path.size * min(body.extent)
            path = path._replace(center=sample_contact_path(context, target, radius, 0.8))
        (front if rng.random() < 0.3 else behind).append(Layer(body, path, target.gain))
    return behind, front


def sample_unrelated_object(context: SceneContext, target: Layer) -> Layer:
    """Sample an object of another design, so that rims and flips do not identify `target`.

    Args:
        context: The scene's assets, random generator and timing.
        target: The tracked object's layer.

    Returns:
        The object's layer.
    """
    size = float(target.trajectory.size.mean()) * context.sample_log_uniform(0.6, 1.6)
    kind = sample_item(["book", "sign", "key", "food", "textureless"], context.rng)
    body = build_body(context, sample_design(context, kind, size))
    if context.rng.random() < 0.5:
        return Layer(body, _sample_resting_pose(context, target, size))
    path = sample_trajectory(context, kind, sample_item(["flip", "small_tilt"], context.rng), size)
    return Layer(body, path._replace(center=sample_contact_path(context, target, size / 2, 0.8)))


def _sample_resting_pose(context: SceneContext, target: Layer, size: float) -> Trajectory:
    """Return a fixed pose next to or partly under a point of the target's path."""
    rng, path = context.rng, target.trajectory
    index = int(rng.integers(context.frame_count)) * int(rng.random() < 0.6)
    direction = context.sample_direction()
    distance = 2 * compute_radius(target, direction)[index, 1] * rng.uniform(0.6, 2)
    is_stacked = context.sample_flag("stack", 0.15)
    distance = size * rng.uniform(0.08, 0.25) if is_stacked else max(distance, 0.3 * size)
    is_aligned = is_stacked or rng.random() < 0.5
    return Trajectory(
        center=path.center.item(index, 1) + direction * distance,
        size=size,
        roll=path.roll.item(0, 1) + rng.normal(0, 0.1),
        yaw=path.yaw.item(0, 1),
        tilt=min(max(path.tilt.item(0, 1), -1.1), 1.1) + math.pi * (rng.random() < 0.3),
        spin=path.spin.item(0, 1) if is_aligned else rng.uniform(0, math.tau),
        bend=rng.uniform(0, 1),
        distance=path.distance,
    )
