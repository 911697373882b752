"""Render clips in the `flips` layout from training data, for tuning the tracker.

python tools/synthesise_clips.py IMAGES COIN_IMAGES OUT
coinkeras evaluate dataset=flips data.root=OUT output=SCORES
"""

import argparse
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from coinkeras.augmentation.rendering.clips import (
    LabeledFrame,
    create_panning_background,
    draw_clip,
)
from coinkeras.augmentation.rendering.planar_objects import (
    TEXTURE_SIZE,
    PlanarObject,
    sample_planar_objects,
)
from coinkeras.augmentation.rendering.pose import Pose
from coinkeras.augmentation.rendering.renderer import Lighting, draw_object, draw_occluder
from coinkeras.data.images import list_images, read_image, read_rgba
from coinkeras.data.sampling import sample_item
from coinkeras.jobs.clip_writer import write_flip_clip

FRAME_COUNT, FRAME_SHAPE = 90, (480, 854)
KINDS = ("slow", "toss", "same", "lookalike", "occluded", "leaves", "wobble", "small", "held")
SKIN_COLOR = np.array([215, 160, 125])


def sample_poses(kind: str, rng: np.random.Generator) -> list[Pose]:
    """Return one pose per frame, with the translation, spin and tilt of a clip of `kind`."""
    t = np.arange(FRAME_COUNT)

    def sample_wave(amplitude: float, min_time_constant: float) -> np.ndarray:
        return amplitude * np.sin(
            t / rng.uniform(min_time_constant, 2 * min_time_constant) + rng.uniform(0, 7)
        )

    rate = rng.uniform(16, 26) if kind == "toss" else rng.uniform(4, 9)
    tilt = np.cumsum(rate * (1 + sample_wave(0.5, 6)))
    if kind == "wobble":
        tilt = 78 * np.sin(t / 7) + 180 * np.clip((t - 60) / 14, 0, 1)
    x = (
        427
        + sample_wave(260, 11)
        + (900 * np.exp(-(((t - 50) / 13) ** 4)) if kind == "leaves" else 0)
    )
    scale = (0.35 if kind == "small" else rng.uniform(0.7, 1.3)) * (1 + sample_wave(0.15, 14))
    spin, axis = (rng.uniform(0, 360) + t * rng.normal(0, std) for std in (2.5, 1))
    rows = zip(x, 240 + sample_wave(110, 8), scale, spin, tilt, axis, strict=True)
    distance = TEXTURE_SIZE * rng.uniform(3, 6)
    return [Pose(*row, distance) for row in rows]


def render_clip(
    kind: str,
    target: PlanarObject,
    distractor: PlanarObject,
    background_image: np.ndarray,
    rng: np.random.Generator,
) -> Iterator[LabeledFrame]:
    """Yield each frame with its labels and tilt, with the distractor or occluders of `kind`."""
    poses, lighting, get_background = (
        sample_poses(kind, rng),
        Lighting.sample_parameters(rng),
        create_panning_background(background_image, FRAME_SHAPE),
    )
    if kind == "same":
        target = replace(target, reverse=target.obverse[:, ::-1].copy())

    def draw_background(index: int) -> np.ndarray:
        if kind not in ("lookalike", "leaves"):
            return get_background(index)
        pose = replace(poses[35], x=poses[35].x + 7 * (index - 35) + 40, tilt=20, spin=3 * index)
        return draw_object(get_background(index), distractor, pose, pose, lighting)[0]

    for index, (frame, labels, tilt) in enumerate(
        draw_clip(draw_background, target, poses, lighting)
    ):
        for endpoints in compute_occluder_endpoints(kind, index, poses[index]):
            frame, visible_alpha = draw_occluder(
                frame, (labels > 0) * np.uint8(255), endpoints, 36, SKIN_COLOR
            )
            labels = labels * (visible_alpha > 127)
        yield frame, labels, tilt


def compute_occluder_endpoints(kind: str, index: int, pose: Pose) -> list[np.ndarray]:
    """Return the endpoints of each occluder: one crossing or two holding the object."""
    if kind == "occluded" and 25 < index < 65:
        x = pose.x + 6 * (index - 45)
        return [np.array([[x - 60, 0], [x + 60, FRAME_SHAPE[0]]])]
    angles = np.radians(pose.axis + index + np.array([0, 170])) if kind == "held" else []
    tips = [
        0.3 * TEXTURE_SIZE * pose.scale * np.array([np.cos(angle), np.sin(angle)])
        for angle in angles
    ]
    return [np.add([tip, 5 * tip], [pose.x, pose.y]) for tip in tips]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("images", "coin_images", "output"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--clips", type=int, default=len(KINDS))
    parser.add_argument("--kinds", nargs="+", choices=KINDS, default=KINDS)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    images = [read_image(file) for file in list_images(options.images)[::8]]
    coins = [read_rgba(file) for file in list_images(options.coin_images)]
    for clip_index in range(options.clips):
        kind = options.kinds[clip_index % len(options.kinds)]
        rng = np.random.default_rng([options.seed, clip_index])
        target, distractor = sample_planar_objects(images, coins, rng)
        while kind in ("same", "lookalike", "small") and target.obverse.shape[:2] != (
            TEXTURE_SIZE,
            TEXTURE_SIZE,
        ):
            target, distractor = sample_planar_objects(images, coins, rng)
        frames = render_clip(kind, target, distractor, sample_item(images, rng), rng)
        write_flip_clip(options.output / f"{kind}-{clip_index}", frames)


if __name__ == "__main__":
    main()
