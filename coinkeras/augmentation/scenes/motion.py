"""Trajectories of the target and of the camera. Speeds are defined per second."""

import math
from typing import Any, NamedTuple

import numpy as np

from coinkeras.augmentation.scenes.context import SceneContext
from coinkeras.augmentation.scenes.layer import Trajectory

# Faster rotation would alias, and leave the number of flips undecidable.
_MAX_TILT_STEP = math.radians(42)
_MAX_EXIT_SPEED = 0.6  # Target lengths per frame.


class Camera(NamedTuple):
    """The similarity p → factor·p + offset from world to frame pixels, as complex signals.

    Attributes:
        cut_index: The first frame after a scene cut, or None.
    """

    factor: np.ndarray
    offset: np.ndarray
    cut_index: int | None

    def transform_trajectory(self, trajectory: Trajectory) -> Trajectory:
        """Apply the camera's motion to a trajectory.

        Args:
            trajectory: In world pixels.

        Returns:
            The trajectory in frame pixels.
        """
        return trajectory._replace(
            center=self.factor * trajectory.center + self.offset,
            size=np.abs(self.factor) * trajectory.size,
            roll=np.angle(self.factor) + trajectory.roll,
        )


def sample_trajectory(context: SceneContext, kind: str, motion: str, size: float) -> Trajectory:
    """Sample a path that stays in the frame.

    Args:
        context: The scene.
        kind: The kind of object, such as "coin".
        motion: The kind of rotation, such as "toss".
        size: The object's mean length in pixels.

    Returns:
        The trajectory in world pixels.
    """
    rng = context.rng
    motion_scale = 0.0 if motion == "still" else 1.0
    roll, spin = rng.uniform(0, math.tau), rng.uniform(0, math.tau)
    spin_rate = rng.normal(0, 1.2) * int(rng.integers(2)) * context.speed_factor
    if kind == "board":  # A board flips about its long axis, which is often near horizontal.
        roll, spin, spin_rate = rng.normal(0, 0.6) + math.pi * rng.integers(2), 0.0, 0.0
    elif kind in ("book", "sign", "card", "note", "cutout") and rng.random() < 0.7:
        spin = -math.pi / 2 * rng.choice([0, 1, 1]) + rng.normal(0, 0.1)
        roll, spin_rate = rng.normal(0, 0.25) - spin, 0.0
    if motion == "spin":
        roll = math.pi / 2 + rng.normal(0, 0.08)
    roll_amplitude = motion_scale * (
        0.08 if motion == "spin" else context.sample_log_uniform(0.05, 1)
    )
    yaw_amplitude = 0.1 if motion == "spin" else 0.6 if kind == "board" else 0.35
    depth_amplitude = motion_scale * rng.uniform(0, 0.55) * rng.random()
    bend = rng.uniform(-0.5, 0.5) + 0.7 * context.sample_wave(0.6)
    return Trajectory(
        center=_sample_path(context, motion, size),
        size=size * np.exp(depth_amplitude * context.sample_wave(0.25)),
        roll=roll + roll_amplitude * context.sample_wave(0.35),
        yaw=yaw_amplitude
        * (rng.uniform(-0.7, 0.7) + motion_scale * 0.6 * context.sample_wave(0.4)),
        tilt=_sample_tilt(context, motion),
        spin=spin + motion_scale * spin_rate * context.times,
        bend=1.0 if kind == "board" else bend,
        distance=context.sample_log_uniform(*((1.8, 5) if size > 150 else (3, 12))),
    )


def add_frame_exit(context: SceneContext, trajectory: Trajectory) -> Trajectory:
    """Sometimes add a move across the frame's border and back.

    Args:
        context: The scene's assets, random generator and timing.
        trajectory: The target's trajectory.

    Returns:
        The resulting trajectory.
    """
    has_exit = context.sample_flag("exit", 0.14)
    if not has_exit and not context.sample_flag("border_cut", 0.14):
        return trajectory
    pulse, middle_s = context.sample_pulse()
    is_returning = context.times[:, 1:2] > middle_s
    size = float(trajectory.size.mean())
    margin = size * context.rng.uniform(-0.2, 0.15)
    if has_exit:
        margin = 0.8 * size + 0.06 * max(context.frame_size)
    axis = int(context.rng.integers(2))
    direction = context.sample_sign() * (1, 1j)[axis]
    position = ((trajectory.center - context.frame_center) / direction).real
    distance = context.frame_size[axis] / 2 + margin - position
    # If the clip is too short to cover `distance` at a plausible speed, start nearer the border.
    pulse_step = np.abs(np.diff(pulse[:, 1])).max(initial=0.01)
    max_distance = max(_MAX_EXIT_SPEED * size / pulse_step, margin + 0.6 * size)
    offset = direction * (distance - np.minimum(distance, max_distance) * (1 - pulse))
    tilt = trajectory.tilt
    if has_exit:
        shift = context.rng.uniform(-0.2, 0.2) * min(context.frame_size)
        offset = offset + 1j * direction * shift * is_returning
        if "equal_sides" not in context.tags and context.sample_flag("hidden_flip", 0.4):
            tilt = tilt + math.pi * is_returning
    return trajectory._replace(center=trajectory.center + offset, tilt=tilt)


def sample_camera(context: SceneContext, target: Trajectory) -> Camera:
    """Sample a fixed or handheld camera, sometimes with a cut.

    Args:
        context: The scene's assets, random generator and timing.
        target: The trajectory to keep in view after a cut.

    Returns:
        The camera.
    """
    rng, center, length = context.rng, context.frame_center, min(context.frame_size)
    factor = np.ones_like(context.times, complex)
    shift: Any = 0.0
    is_still = "still" in context.tags
    if context.sample_flag("moving_camera", 0.75 if is_still else 0.5):
        amplitude = rng.uniform(0.3, 1) * (2 if is_still else 1)
        zoom, roll = 0.1 * context.sample_wave(0.2), 0.07 * context.sample_wave(0.3)
        factor = np.exp(amplitude * (zoom + 1j * roll))
        shift = 0.07 * context.sample_planar_wave(0.3) + 0.006 * context.sample_planar_wave(2.5)
        shift = shift * amplitude * length
    offset = center + shift - factor * center
    can_cut = context.frame_count > 1 and not {"exit", "border_cut"} & context.tags
    if not context.sample_flag("scene_cut", 0.11 * can_cut):
        return Camera(factor, offset, None)
    index = max(int(context.frame_count * rng.uniform(0.25, 0.75)), 1)
    size = target.size[index, 1]
    zoom = np.clip(rng.uniform(1.3, 2.2) ** context.sample_sign(), 22 / size, length / size)
    factor[index:] *= zoom * np.exp(1j * rng.normal(0, 0.15))
    # The new shot pans with the target, which would otherwise leave a narrower view.
    path = target.center[index:]
    framed_path = context.sample_position(0.3) + 0.5 * (path - path.mean())
    offset[index:] = framed_path - factor[index:] * path
    return Camera(factor, offset, index)


def _sample_path(context: SceneContext, motion: str, size: float) -> np.ndarray:
    rng = context.rng
    x_range, y_range = (max(edge - size, 0.25 * edge) * 0.45 for edge in context.frame_size)
    translation_scale = {"still": 0.0, "spin": 0.3}.get(motion, 1.0) * rng.uniform(0.15, 1)
    frequency_hz = context.sample_log_uniform(0.08, 0.7)
    frequency_hz *= min(size / 80, 1) ** 0.5  # Small objects are far away, and so move slowly.
    path = (1 - translation_scale) * complex(*rng.uniform(-0.8, 0.8, 2))
    path = path + translation_scale * context.sample_planar_wave(frequency_hz)
    if motion == "toss" and rng.random() < 0.7:  # Parabolic arcs between bounces.
        period_s = max(rng.uniform(0.5, 1.2) / context.speed_factor, 10 / context.fps)
        phase = (context.times / period_s + rng.random()) % 1
        path = path.real + 1j * (0.9 - rng.uniform(0.6, 1.8) * 4 * phase * (1 - phase))
    elif motion != "still" and context.sample_flag("sudden_move", 0.15):
        transition_s = max(rng.uniform(0.1, 0.3) / context.speed_factor, 3 / context.fps)
        step = context.compute_step(rng.uniform(0.15, 0.85) * context.duration_s, transition_s)
        path = path + step * (0.8 * context.sample_direction() - 0.7 * path)
    return context.frame_center + x_range * path.real + 1j * y_range * path.imag


def _sample_tilt(context: SceneContext, motion: str) -> np.ndarray:
    rng, sign = context.rng, context.sample_sign()
    rest_tilt, wave = rng.uniform(-0.75, 0.75), context.sample_wave(0.45)
    if motion == "still":
        return 1.4 * rest_tilt + 0.15 * wave * rng.integers(2)
    if motion == "small_tilt":
        return rest_tilt + rng.uniform(0.05, 0.5) * wave
    if motion in ("toss", "spin"):
        rate = context.sample_log_uniform(6, 25) * context.speed_factor
        rate = min(rate, _MAX_TILT_STEP * context.fps * rng.uniform(0.5, 0.9))
        return 2 * rest_tilt + sign * rate * context.times + 0.1 * wave
    if motion == "near_flip":
        pulse = context.sample_pulse()[0]
        return (0.6 * rest_tilt + 0.2 * wave) * (1 - pulse) + sign * rng.uniform(1.2, 1.48) * pulse
    transition_s = min(
        context.sample_log_uniform(0.3, 1.6) / context.speed_factor, context.duration_s
    )
    transition_s = max(transition_s, 1.5 * math.pi / _MAX_TILT_STEP / context.fps)
    if motion == "edge_on":
        grazing = rng.uniform(1.2, 1.42) + 0.13 * wave
        start_s, end_s = rng.uniform((-0.1, 0.65), (0.3, 1)) * context.duration_s
        final = rest_tilt + math.pi * rng.integers(2)
        tilt = rest_tilt + (grazing - rest_tilt) * context.compute_step(start_s, transition_s / 2)
        return sign * (tilt + (final - grazing) * context.compute_step(end_s, transition_s / 2))
    flip_count = int(rng.integers(1, 2 + min(int(context.duration_s / transition_s / 1.5), 3)))
    tilt = 0.8 * rest_tilt + 0.2 * wave
    for flip_index in range(flip_count):
        center_s = (flip_index + rng.uniform(0.35, 0.65)) / flip_count * context.duration_s
        tilt = tilt + context.sample_sign() * math.pi * context.compute_step(center_s, transition_s)
    return tilt
