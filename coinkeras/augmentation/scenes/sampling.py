"""Sample a whole scene: a target, its motion and a random combination of nuisances."""

from dataclasses import replace

import numpy as np

from coinkeras.augmentation.scenes import backgrounds, occluders
from coinkeras.augmentation.scenes.assets import SceneAssets
from coinkeras.augmentation.scenes.canvas import Lighting
from coinkeras.augmentation.scenes.context import SceneContext
from coinkeras.augmentation.scenes.design import Design, build_body
from coinkeras.augmentation.scenes.distractors import sample_distractors, sample_unrelated_object
from coinkeras.augmentation.scenes.layer import Layer
from coinkeras.augmentation.scenes.motion import add_frame_exit, sample_camera, sample_trajectory
from coinkeras.augmentation.scenes.scene import Scene
from coinkeras.augmentation.scenes.sensor import sample_sensor
from coinkeras.augmentation.scenes.targets import sample_design
from coinkeras.data.sampling import sample_item
from coinkeras.errors import InputError

_FRAME_SIZES = (*[(640, 360)] * 4, (480, 360), (480, 270), (512, 384), (360, 640), (360, 480))
_FRAME_RATES = (5, 8, 10, 15, 15, 24, 25, 25, 30, 30, 30, 30, 30, 50, 60, 60, 120, 240)
_MIN_TARGET_PIXELS = 25
# For each kind: its weight, and the range of its length as a fraction of the frame's shorter edge.
_KINDS = {
    "coin": (20, 0.07, 0.55),
    "card": (11, 0.15, 0.7),
    "book": (12, 0.15, 0.95),
    "sign": (7, 0.15, 0.95),
    "note": (6, 0.2, 0.9),
    "board": (17, 0.18, 0.9),
    "key": (5, 0.12, 0.6),
    "food": (8, 0.12, 0.55),
    "textureless": (6, 0.07, 0.7),
    "cutout": (8, 0.15, 0.9),
    "postcard": (0, 0.25, 0.7),  # Only on request.
}
_MOTION_WEIGHTS_BY_KIND: dict[str, dict[str, float]] = {
    "coin": {"spin": 20},
    "board": {"edge_on": 45},
    "cutout": {"small_tilt": 150},
}
_MOTION_WEIGHTS: dict[str, float] = {
    "small_tilt": 22,
    "still": 9,
    "flip": 28,
    "toss": 12,
    "edge_on": 11,
    "near_flip": 10,
    "spin": 3,
}


def sample_scene(
    assets: SceneAssets,
    rng: np.random.Generator,
    frame_count: int,
    kind: str | None = None,
    frame_size: tuple[int, int] | None = None,
) -> Scene:
    """Sample a scene. Nothing is rendered yet.

    Args:
        assets: The source images.
        rng: The only source of randomness.
        frame_count: The length of the clip, at least 1.
        kind: The kind of target, such as "coin"; None for a random one.
        frame_size: (width, height) in pixels; None for a random one.

    Returns:
        The scene.
    """
    if frame_count < 1:
        raise InputError(f"frame_count={frame_count} is not positive. Pass at least 1.")
    context = _sample_context(assets, rng, frame_count)
    context.frame_size = frame_size or context.frame_size
    is_available = {
        "coin": bool(assets.coins),
        "card": bool(assets.cards),
        "cutout": bool(assets.objects or assets.instances),
    }
    weights = {
        name: float(weight * is_available.get(name, True)) for name, (weight, *_) in _KINDS.items()
    }
    kind = context.sample_option({kind: 1.0} if kind else weights)
    motion = context.sample_option(_MOTION_WEIGHTS | _MOTION_WEIGHTS_BY_KIND.get(kind, {}))
    _, min_fraction, max_fraction = _KINDS[kind]
    fraction = min_fraction * (max_fraction / min_fraction) ** rng.random() ** 0.8
    size = max(min(context.frame_size) * fraction, _MIN_TARGET_PIXELS)
    context.sample_flag("equal_sides", 0 if kind == "board" else 0.07)
    design = sample_design(context, kind, size)
    trajectory = add_frame_exit(context, sample_trajectory(context, kind, motion, size))
    is_backlit = context.sample_flag("backlight", 0.06)
    has_reflection = context.sample_flag("reflection", 0.6 if motion == "spin" else 0.1)
    target = Layer(build_body(context, design), trajectory, rng.uniform(0.85, 1.15))
    camera = sample_camera(context, trajectory)

    behind, front = _sample_surroundings(context, target, design, kind, motion)
    has_shadows = context.sample_flag("shadow", 0.6)
    exposure = rng.uniform(0.15, 0.55) if is_backlit else 1.0
    reflection_opacity = has_reflection * rng.uniform(0.2, 0.75)
    foreground = [
        replace(
            layer,
            gain=layer.gain * exposure,
            has_shadow=has_shadows and rng.random() < 0.85,
            reflection_opacity=reflection_opacity if layer.body.thickness else 0.0,
        )
        for layer in (*behind, target, *front)
    ]
    cut_index = camera.cut_index if rng.random() < 0.6 else None
    background = backgrounds.sample_background(context, target, range(cut_index or frame_count))
    if cut_index:
        background += backgrounds.sample_background(context, target, range(cut_index, frame_count))
    layers = tuple(
        replace(layer, trajectory=camera.transform_trajectory(layer.trajectory))
        for layer in (*background, *foreground)
    )
    lighting, sensor = _sample_lighting(context, size), sample_sensor(context, size)
    return Scene(
        frame_size=context.frame_size,
        fps=context.fps,
        frame_count=frame_count,
        tags=tuple(sorted(context.tags)),
        layers=layers,
        target=layers[len(background) + len(behind)],
        lighting=lighting,
        sensor=sensor,
    )


def _sample_context(
    assets: SceneAssets, rng: np.random.Generator, frame_count: int
) -> SceneContext:
    fps = float(sample_item(_FRAME_RATES, rng))
    speed_factor = (fps / 30) ** (rng.uniform(0.4, 0.9) if fps > 30 else rng.uniform(0, 0.4))
    context = SceneContext(
        assets, rng, sample_item(_FRAME_SIZES, rng), fps, frame_count, 0.0, speed_factor
    )
    shutter = rng.uniform(0.4, 1) if context.sample_flag("motion_blur", 0.35) else rng.random() / 4
    context.exposure_s = shutter / max(fps, 24)
    context.sample_flag("low_frame_rate", fps <= 10)
    context.sample_flag("high_frame_rate", fps >= 120)
    return context


def _sample_surroundings(
    context: SceneContext, target: Layer, design: Design, kind: str, motion: str
) -> occluders.OccluderLayers:
    groups: list[occluders.OccluderLayers] = []
    hand_probability = 0.1 if kind == "board" or motion == "spin" else 0.5
    has_hands = context.sample_flag("hand", hand_probability * bool(context.assets.hands))
    if context.sample_flag("clutter", 0.5):
        groups.append((backgrounds.sample_clutter(context, target), []))
    if context.sample_flag("support", 0.6 if kind == "food" else 0.12):
        groups.append(([backgrounds.sample_support(context, target)], []))
    if context.sample_flag("unrelated_object", 0.15):
        groups.append(([sample_unrelated_object(context, target)], []))
    distractor_probability = 0.55 if kind in ("coin", "card") else 0.25
    if context.sample_flag("distractor", distractor_probability + 0.2 * ("exit" in context.tags)):
        groups.append(sample_distractors(context, target, design, kind, motion))
        # Being held must not identify the target.
        if context.sample_flag("held_distractor", 0.25 * bool(context.assets.hands)):
            distractor = sample_item([*groups[-1][0], *groups[-1][1]], context.rng)
            groups.append(occluders.sample_hands(context, distractor, kind))
    if context.sample_flag("rider", 0.8 if kind == "board" else 0.02):
        groups.append(occluders.sample_rider(context, target))
    if context.sample_flag("touching_object", 0.6 if kind == "food" else 0.25):
        for _ in range(context.rng.integers(1, 3)):
            layers = [occluders.sample_touching_object(context, target)]
            groups.append(([], layers) if context.rng.random() < 0.6 else (layers, []))
    if has_hands:
        groups.append(occluders.sample_hands(context, target, kind))
    if context.sample_flag("passing_object", 0.16):
        groups.append(([], [occluders.sample_passing_object(context, target)]))
    if context.sample_flag("split", 0.1):
        groups.append(([], [occluders.sample_splitting_bar(context, target)]))
    behind, front = ([layer for group in groups for layer in group[end]] for end in (0, 1))
    return behind, front


def _sample_lighting(context: SceneContext, size: float) -> Lighting:
    rng = context.rng
    direction = np.array([rng.normal(0, 0.35), rng.normal(-0.15, 0.35), -1])
    shadow_heading = np.exp(1j * rng.normal(np.pi / 2, 1.1))
    return Lighting(
        direction=direction / np.linalg.norm(direction),
        ambient=rng.uniform(0.55, 1),
        glare=rng.uniform(0.5, 1.5) if context.sample_flag("glare", 0.35) else 0.0,
        shadow_opacity=rng.uniform(0.2, 0.75),
        shadow_offset=complex(shadow_heading * size * context.sample_log_uniform(0.025, 0.4)),
        shadow_blur=size * context.sample_log_uniform(0.03, 0.25),
        max_motion_blur=min(size * rng.uniform(0.1, 0.45), 48),
    )
