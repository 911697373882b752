"""The procedural demo clip: a coin that rotates over a cluttered background."""

from collections.abc import Iterator

import cv2
import numpy as np

from coinkeras.augmentation.compositing import premultiply_alpha
from coinkeras.augmentation.rendering.clips import (
    LabeledFrame,
    create_panning_background,
    draw_clip,
)
from coinkeras.augmentation.rendering.clutter import draw_clutter
from coinkeras.augmentation.rendering.planar_objects import TEXTURE_SIZE, PlanarObject, draw_disc
from coinkeras.augmentation.rendering.pose import Pose
from coinkeras.augmentation.rendering.renderer import Lighting

FRAME_COUNT = 120
FRAME_SIZE = (480, 854)  # (height, width), in pixels.


def draw_demo_clip() -> Iterator[LabeledFrame]:
    """Render the demo clip, which is deterministic and has four flips.

    Returns:
        An iterator over `FRAME_COUNT` labeled frames of `FRAME_SIZE`.
    """
    poses = [
        Pose(
            x=427 - 270 * np.cos(index / 19),
            y=240 + 120 * np.sin(index / 11),
            scale=0.85 + 0.1 * np.sin(index / 23),
            spin=1.5 * index,
            tilt=5 + 6.1 * index - 25 * np.sin(6.1 * index * np.pi / 90) / 2,
            axis=20 + 0.8 * index,
            distance=5 * TEXTURE_SIZE,
        )
        for index in range(FRAME_COUNT)
    ]
    coin = draw_demo_coin()
    background = draw_clutter(FRAME_SIZE, (120, 96, 78), np.random.default_rng(3))
    return draw_clip(create_panning_background(background, FRAME_SIZE), coin, poses, Lighting())


def draw_demo_coin() -> PlanarObject:
    """Draw the coin of the demo clip.

    Returns:
        A disc of `TEXTURE_SIZE` pixels whose sides have different designs.
    """
    obverse, reverse = draw_coin_side("1", 12), draw_coin_side("CK", 0)[::-1].copy()
    return PlanarObject(obverse, reverse, thickness=5)


def draw_coin_side(text: str, dot_count: int) -> np.ndarray:
    """Draw the foreground of one side: `text` inside a ring of `dot_count` dots."""
    base_color, text_color, center = (226, 184, 84), (128, 90, 28), TEXTURE_SIZE // 2
    texture = np.full((TEXTURE_SIZE, TEXTURE_SIZE, 3), base_color, np.uint8)
    cv2.circle(texture, (center, center), center - 9, text_color, 3, cv2.LINE_AA)
    for angle in np.linspace(0, 2 * np.pi, dot_count, endpoint=False):
        x, y = (center + 56 * np.array([np.cos(angle), np.sin(angle)])).astype(int).tolist()
        cv2.circle(texture, (x, y), 6, text_color, -1, cv2.LINE_AA)
    (width, height), _ = cv2.getTextSize(text, cv2.FONT_HERSHEY_SIMPLEX, 2.6, 7)
    origin = (center - width // 2, center + height // 3)
    cv2.putText(texture, text, origin, cv2.FONT_HERSHEY_SIMPLEX, 2.6, text_color, 7, cv2.LINE_AA)
    return premultiply_alpha(texture, draw_disc())
