"""Backgrounds, and the things in them that ignore the target. Trajectories are in world pixels."""

import math

import cv2
import numpy as np

from coinkeras.augmentation.color import sample_color_matrix
from coinkeras.augmentation.compositing import premultiply_alpha
from coinkeras.augmentation.scenes import materials, outlines
from coinkeras.augmentation.scenes.body import Body, Texture
from coinkeras.augmentation.scenes.context import SceneContext
from coinkeras.augmentation.scenes.layer import Layer, Trajectory
from coinkeras.augmentation.scenes.occluders import sample_sprite
from coinkeras.data.sampling import sample_item

_TABLE_SHAPE = (256, 384)
_TABLE_COLORS = ((175, 125, 80), (225, 220, 210), (135, 135, 135), (14, 14, 16), (40, 105, 65))
_VIDEO_FPS = 8.0  # The video assets hold every third frame.


def sample_background(context: SceneContext, target: Layer, frames: range) -> list[Layer]:
    """Sample the background.

    Args:
        context: The scene's assets, random generator and timing.
        target: The tracked object's layer.
        frames: The frame indices on which the layers exist.

    Returns:
        The layers that fill the frame behind `target`.
    """
    rng, assets = context.rng, context.assets
    can_play_video = bool(assets.videos) and context.fps <= 15
    kind = context.sample_option(
        {
            "cluttered_background": 5,
            "textureless_table": 3,
            "same_color_background": 1.1,
            "video_background": 3 * can_play_video,
        }
    )
    if kind == "video_background":
        return _sample_video(context, frames)
    if "backlight" in context.tags:
        texture = Texture(
            sample_item(assets.images, rng), np.eye(3) * 1.2 + 0.35, rng.uniform(1, 8)
        )
    elif kind == "cluttered_background":
        color_matrix = sample_color_matrix(rng) if rng.random() < 0.08 else None
        blur_sigma = rng.uniform(1, 3) if rng.random() < 0.15 else 0
        texture = Texture(sample_item(assets.images, rng), color_matrix, blur_sigma)
    elif kind == "textureless_table":
        texture = Texture(materials.draw_table(_TABLE_SHAPE, context, _sample_table_color(rng)))
    else:
        texture = Texture(_draw_camouflage(context, target))
    body = Body(texture)
    size = _compute_cover_size(context, body) * context.sample_log_uniform(0.6, 1.3)
    if rng.random() < 0.3:  # Not enlarged, so as sharp as the target.
        size = max(texture.image.shape[:2]) * rng.uniform(0.8, 1.1)
    center = context.frame_center + 0.08 * size * context.sample_direction()
    if context.sample_flag("tracking_shot", 0.2 * ("still" not in context.tags)):
        speed = (
            context.sample_log_uniform(0.15, 1.5) * min(context.frame_size) * context.speed_factor
        )
        heading = context.sample_sign() * np.exp(1j * rng.normal(0, 0.4))
        center = center + heading * speed * (context.times - context.duration_s / 2)
    roll = rng.normal(0, 0.05 if kind == "cluttered_background" else 0.7)
    trajectory = Trajectory(center, size, roll, math.pi * rng.integers(2))
    layers = [Layer(body, trajectory, is_tiled=True, frames=frames)]
    if context.sample_flag("table_edge", 0.6 if "reflection" in context.tags else 0.15):
        table = Body(Texture(materials.draw_table(_TABLE_SHAPE, context, _sample_table_color(rng))))
        size = 2.2 * max(context.frame_size)
        edge = context.frame_center + 1j * context.frame_size[1] * rng.uniform(-0.35, 0.2)
        trajectory = Trajectory(edge + 0.5j * size * table.extent[1], size, rng.normal(0, 0.08))
        layers.append(Layer(table, trajectory, frames=frames))
    return layers


def sample_clutter(context: SceneContext, target: Layer) -> list[Layer]:
    """Sample unrelated objects, resting or moving.

    Args:
        context: The scene's assets, random generator and timing.
        target: The tracked object's layer.

    Returns:
        Their layers, of which some lie on the path of `target`.
    """
    rng, path = context.rng, target.trajectory
    layers = []
    for _ in range(rng.integers(1, 5)):
        size = min(float(path.size.mean()), 160) * context.sample_log_uniform(0.5, 2.2)
        center, roll = context.sample_position(), rng.normal(0, 0.6)
        if rng.random() < 0.5:
            center = path.center.item(rng.integers(context.frame_count), 1)
            center += context.sample_direction() * size * rng.uniform(0.4, 1.2)
        trajectory = Trajectory(center, size, roll)
        if context.sample_flag("moving_clutter", 0.35):
            drift = 0.3 * min(context.frame_size) * context.sample_planar_wave(0.25)
            trajectory = Trajectory(center + drift, size, roll + 0.4 * context.sample_wave(0.3))
        layers.append(Layer(sample_sprite(context), trajectory, rng.uniform(0.7, 1.1)))
    return layers


def sample_support(context: SceneContext, target: Layer) -> Layer:
    """Sample a pan, a plate, a mat or a person behind the target.

    Args:
        context: The scene's assets, random generator and timing.
        target: The tracked object's layer.

    Returns:
        A layer that loosely moves with `target`.
    """
    rng, path = context.rng, target.trajectory
    size = float(path.size.mean()) * rng.uniform(1.4, 2.8)
    center = path.center + 0.15 * size * context.sample_planar_wave(0.4)
    if context.assets.people and "hand" in context.tags and rng.random() < 0.6:
        return Layer(sample_sprite(context, context.assets.people), Trajectory(center, 1.8 * size))
    color = materials.sample_color(rng) * rng.choice([0.2, 1])
    image = materials.draw_noise_texture((160, 160), color, 0.05, rng)
    is_round = rng.random() < 0.7
    if is_round:
        cv2.circle(image, (80, 80), 70, (color * 0.7).tolist(), 14, cv2.LINE_AA)
        cv2.circle(image, (80, 80), 78, (color * 0.8 + 50).tolist(), 3, cv2.LINE_AA)
    alpha = outlines.draw_rounded_rectangle((160, 160), 1 if is_round else 0.1)
    trajectory = Trajectory(center, size, rng.normal(0, 0.3), tilt=rng.uniform(0, 0.8))
    return Layer(Body(Texture(premultiply_alpha(image, alpha))), trajectory)


def _compute_cover_size(context: SceneContext, body: Body) -> float:
    return max(edge / extent for edge, extent in zip(context.frame_size, body.extent, strict=True))


def _sample_table_color(rng: np.random.Generator) -> np.ndarray:
    if rng.random() < 0.3:
        return materials.sample_color(rng)
    return (
        np.array(sample_item(_TABLE_COLORS, rng))
        * rng.uniform(0.7, 1.1)
        * rng.uniform(0.95, 1.05, 3)
    )


def _draw_camouflage(context: SceneContext, target: Layer) -> np.ndarray:
    rng = context.rng
    mean = np.array(cv2.mean(target.body.obverse.image))
    color = mean[:3] * 255 / max(mean[3], 1) * rng.uniform(0.95, 1.05, 3)
    # Some contrast remains, or the outline could not be seen at all.
    sign = 1 if color.mean() < 50 else -1 if color.mean() > 215 else context.sample_sign()
    color = (color + sign * rng.uniform(15, 45)).clip(0, 255)
    table, weight = materials.draw_table(_TABLE_SHAPE, context, color), rng.uniform(0.1, 0.6)
    if rng.random() < 0.5:
        return table
    image = materials.draw_image_patch(_TABLE_SHAPE, context)
    offset = -weight * float(np.mean(cv2.mean(image)[:3]))
    return cv2.addWeighted(table, 1, image, weight, offset)


def _sample_video(context: SceneContext, frames: range) -> list[Layer]:
    video = sample_item(context.assets.videos, context.rng)
    start, step = context.rng.integers(len(video)), max(round(_VIDEO_FPS / context.fps), 1)
    period = max(2 * len(video) - 2, 1)  # Play forward, then backward.
    layers = []
    for index in frames:
        position = int(start + step * index) % period
        body = Body(Texture(video[min(position, period - position)]))
        trajectory = Trajectory(context.frame_center, 1.1 * _compute_cover_size(context, body))
        layers.append(Layer(body, trajectory, is_tiled=True, frames=range(index, index + 1)))
    return layers
