"""Objects that touch, hold or occlude the target. All trajectories are in world pixels."""

import math
from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np

from coinkeras.augmentation.color import sample_color_matrix
from coinkeras.augmentation.compositing import premultiply_alpha
from coinkeras.augmentation.scenes import materials, outlines
from coinkeras.augmentation.scenes.body import Body, Texture
from coinkeras.augmentation.scenes.context import SceneContext
from coinkeras.augmentation.scenes.layer import Layer, Trajectory, compute_half_axes, compute_radius
from coinkeras.data.sampling import sample_item

# Layers behind the target, and layers in front of it.
type OccluderLayers = tuple[list[Layer], list[Layer]]

# The range of a hand's length, in target lengths.
_HAND_LENGTHS = {"coin": (2.0, 5.0), "key": (1.5, 3.0), "card": (1.2, 2.2), "food": (1.0, 2.0)}


def sample_sprite(context: SceneContext, preferred: Sequence[np.ndarray] = ()) -> Body:
    """Sample a flat body from a cutout.

    Args:
        context: The scene's assets, random generator and timing.
        preferred: Premultiplied RGBA cutouts to sample from. If empty, any asset is used.

    Returns:
        The body.
    """
    rng, assets = context.rng, context.assets
    pools = [preferred] if preferred else [p for p in (assets.objects, assets.instances) if p]
    if not pools:
        shape = int(rng.integers(40, 128)), 128
        alpha = outlines.draw_blob(shape, 0.2, rng)
        return Body(Texture(premultiply_alpha(materials.draw_image_patch(shape, context), alpha)))
    color_matrix = sample_color_matrix(rng) if rng.random() < 0.2 else None
    return Body(Texture(sample_item(sample_item(pools, rng), rng), color_matrix))


def sample_bar(context: SceneContext, aspect: float) -> Body:
    """Sample a shaded horizontal cylinder, such as a leg or a pole.

    Args:
        context: The scene's assets, random generator and timing.
        aspect: The ratio of its diameter to its length.

    Returns:
        The body.
    """
    rng, shape = context.rng, (max(int(256 * aspect), 4), 256)
    is_skin = rng.random() < 0.25
    color = np.array([225, 170, 135]) * rng.uniform(0.4, 1)
    color = color if is_skin else materials.sample_color(rng) * rng.uniform(0.4, 1)
    image = materials.draw_noise_texture(shape, color, 0.03 if is_skin else 0.15, rng, 2)
    shading = 0.6 + 0.4 * np.sin(np.linspace(0.2, 2.6, shape[0], dtype=np.float32))
    image = (image * shading[:, None, None]).astype(np.uint8)
    alpha = outlines.draw_rounded_rectangle(shape, 0.6)
    taper = rng.uniform(0, 0.2) * shape[0]
    wedges = np.array([[[0, 0], [255, 0], [0, taper]]] * 2)
    wedges[1, :, 1] = shape[0] - 1 - wedges[1, :, 1]
    cv2.fillPoly(alpha, list(wedges.astype(np.int32)), (0,), cv2.LINE_AA)
    return Body(Texture(premultiply_alpha(image, alpha)))


def sample_hands(context: SceneContext, target: Layer, kind: str) -> OccluderLayers:
    """Sample one or two hands that hold the target and may release it.

    Args:
        context: The scene's assets, random generator and timing.
        target: The tracked object's layer.
        kind: The target's kind, which determines a hand's relative length.

    Returns:
        The layers behind `target`, and those in front of it.
    """
    rng, path = context.rng, target.trajectory
    behind: list[Layer] = []
    front: list[Layer] = []
    tint = rng.uniform(0.7, 1.3) * np.array([1, 1.06, 1.1]) ** rng.uniform(-1, 1.5)
    fading = rng.uniform(0, 0.4)
    color_matrix = tint[:, None] * ((1 - fading) * np.eye(3) + fading / 3)
    length = path.size * rng.uniform(*_HAND_LENGTHS.get(kind, (0.5, 1.4)))
    angle = rng.normal(math.pi / 2, 1.3)
    for _ in range(1 + (rng.random() < 0.4)):
        hand = sample_item(context.assets.hands, rng)
        direction = np.exp(1j * (angle + 0.25 * context.sample_wave(0.4)))
        angle += context.sample_sign() * rng.uniform(1.5, math.pi)
        is_behind = rng.random() < 0.55
        radius = compute_radius(target, direction)
        overlap = rng.uniform(0.5, 1.8) if is_behind else rng.uniform(0.1, 0.85)
        overlap = overlap + 0.15 * context.sample_wave(0.7)
        contact = path.center + direction * radius
        if context.sample_flag("release", 0.8 if "toss" in context.tags else 0.2):
            contact = contact + direction * context.sample_pulse()[0] * (length + path.size) * 0.6
        fingertip = contact - direction * np.minimum(radius * overlap, 0.6 * length)
        height, width = hand.image.shape[:2]
        handedness, scale = context.sample_sign(), length / hand.length
        to_center = complex(width / 2, handedness * (height / 2 - hand.fingertip_row))
        trajectory = Trajectory(
            center=fingertip + direction * to_center * scale,
            size=scale * max(width, height),
            roll=np.angle(direction),
            tilt=0.0 if handedness > 0 else math.pi,
        )
        layer = Layer(Body(Texture(hand.image, color_matrix)), trajectory)
        (behind if is_behind else front).append(layer)
        if is_behind and rng.random() < 0.75:
            thumb_length = length * rng.uniform(0.35, 0.5)
            pointing = direction * np.exp(1j * (rng.normal(0, 0.25) + 0.1 * context.sample_wave(1)))
            overlap_length = np.minimum(radius * rng.uniform(0.3, 0.9), 0.55 * thumb_length)
            center = contact + pointing * (thumb_length / 2 - overlap_length)
            thumb = Body(Texture(hand.thumb, color_matrix))
            front.append(Layer(thumb, Trajectory(center, thumb_length, np.angle(pointing))))
    return behind, front


def sample_rider(context: SceneContext, target: Layer) -> OccluderLayers:
    """Sample two shoes with legs, or a whole person, that stand on the target and may jump.

    Args:
        context: The scene's assets, random generator and timing.
        target: The tracked object's layer.

    Returns:
        The layers behind `target`, and those in front of it.
    """
    rng, path = context.rng, target.trajectory
    jump_height = context.sample_pulse()[0] * path.size * rng.uniform(0, 0.35)
    if context.assets.people and rng.random() < 0.25:
        person = sample_sprite(context, context.assets.people)
        size = path.size * rng.uniform(1.2, 2.2)
        center = path.center - 1j * (size * person.extent[1] * 0.5 + jump_height)
        return [], [Layer(person, Trajectory(center, size, 0.1 * context.sample_wave(0.5)))]
    shoe, leg = sample_sprite(context, context.assets.shoes), sample_bar(context, 0.16)
    long_axis = compute_half_axes(target)[0]
    hip = path.center + path.size * (0.2 * context.sample_planar_wave(0.5) - 1.1j)
    shoe_size = path.size * rng.uniform(0.28, 0.42)
    behind: list[Layer] = []
    front: list[Layer] = []
    for sign in (-1, 1):
        position = sign * rng.uniform(0.3, 0.8) + 0.15 * context.sample_wave(0.8)
        height = shoe_size * rng.uniform(0.05, 0.3) + jump_height * rng.random()
        center = path.center + long_axis * position - 1j * height
        upward = (hip - center) / np.abs(hip - center)
        roll = rng.normal(0, 0.4) + 0.3 * context.sample_wave(0.8)
        leg_center = center + upward * path.size * 0.62
        layers = front if rng.random() < 0.75 else behind
        layers.append(Layer(leg, Trajectory(leg_center, path.size * 1.2, np.angle(upward))))
        layers.append(Layer(shoe, Trajectory(center, shoe_size, roll, math.pi * rng.integers(2))))
    return behind, front


def sample_contact_path(
    context: SceneContext, target: Layer, radius: Any, max_overlap: float
) -> np.ndarray:
    """Sample the path of an object that stays in contact with the target.

    Args:
        context: The scene's assets, random generator and timing.
        target: The tracked object's layer.
        radius: The object's radius in pixels, a constant or a signal.
        max_overlap: The maximum fraction of the target's radius that it covers.

    Returns:
        The object's center, as a complex signal.
    """
    direction = context.sample_direction() * np.exp(0.4j * context.sample_wave(0.3))
    overlap = max_overlap * (context.rng.uniform(0.1, 0.75) + 0.25 * context.sample_wave(0.5))
    distance = compute_radius(target, direction) * (1 - overlap) + radius
    if context.rng.random() < 0.3:
        distance = distance + target.trajectory.size * (1 - context.sample_pulse()[0])
    return target.trajectory.center + direction * distance


def sample_crossing_path(context: SceneContext, target: Layer, size: float) -> np.ndarray:
    """Sample the path of an object that passes over the target once.

    Args:
        context: The scene's assets, random generator and timing.
        target: The tracked object's layer.
        size: The object's length in pixels.

    Returns:
        The object's center, as a complex signal.
    """
    rng, path = context.rng, target.trajectory
    index = int(context.frame_count * rng.uniform(0.3, 0.8))
    span = size + path.size[index, 1]
    crossing_s = min(rng.uniform(0.4, 2) / context.speed_factor, 0.6 * context.duration_s)
    progress = (context.times - context.times[index, 1]) / max(crossing_s, 7 / context.fps)
    origin = (path.center + path.center[index, 1]) / 2
    return origin + context.sample_direction() * span * (progress + 1j * rng.normal(0, 0.15))


def sample_touching_object(context: SceneContext, target: Layer) -> Layer:
    """Sample an object or a tool that touches the target and moves with it.

    Args:
        context: The scene's assets, random generator and timing.
        target: The tracked object's layer.

    Returns:
        Its layer.
    """
    rng, path = context.rng, target.trajectory
    if rng.random() < 0.25:
        size = path.size * rng.uniform(2, 4)
        center = sample_contact_path(context, target, size / 2, 1.2)
        bar = sample_bar(context, rng.uniform(0.04, 0.2))
        return Layer(bar, Trajectory(center, size, np.angle(center - path.center)))
    body, size = sample_sprite(context), path.size * context.sample_log_uniform(0.4, 1.6)
    center = sample_contact_path(context, target, 0.36 * size * min(body.extent), 0.7)
    roll = rng.normal(0, 1) + 0.3 * context.sample_wave(0.4)
    return Layer(body, Trajectory(center, size, roll))


def sample_passing_object(context: SceneContext, target: Layer) -> Layer:
    """Sample an object or a person that passes in front of the target.

    Args:
        context: The scene's assets, random generator and timing.
        target: The tracked object's layer.

    Returns:
        Its layer.
    """
    people = context.assets.people if context.rng.random() < 0.3 else ()
    size = float(target.trajectory.size.mean()) * context.sample_log_uniform(0.6, 2.5)
    center = sample_crossing_path(context, target, size)
    roll = context.rng.normal(0, 0.4) + 0.2 * context.sample_wave(0.5)
    return Layer(sample_sprite(context, people), Trajectory(center, size, roll))


def sample_splitting_bar(context: SceneContext, target: Layer) -> Layer:
    """Sample a long bar that splits the target's mask in two as it passes.

    Args:
        context: The scene's assets, random generator and timing.
        target: The tracked object's layer.

    Returns:
        Its layer.
    """
    size = float(target.trajectory.size.mean())
    length = size * context.rng.uniform(4, 8)
    bar = sample_bar(context, size * context.rng.uniform(0.08, 0.4) / length)
    center = sample_crossing_path(context, target, 0)
    heading = np.angle(center[-1, 2] - center[0, 0])
    return Layer(bar, Trajectory(center, length, heading + context.rng.normal(math.pi / 2, 0.3)))
