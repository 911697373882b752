"""A clip of a coin that flips and a card that slides, with their true masks."""

import cv2
import numpy as np

from coinkeras.augmentation.compositing import premultiply_alpha
from coinkeras.augmentation.rendering.clips import draw_clip
from coinkeras.augmentation.rendering.clutter import draw_clutter
from coinkeras.augmentation.rendering.demo_clip import draw_demo_coin
from coinkeras.augmentation.rendering.planar_objects import PlanarObject
from coinkeras.augmentation.rendering.pose import Pose
from coinkeras.augmentation.rendering.renderer import Lighting


def draw_card_side(text, color):
    texture = np.full((100, 160, 3), 240, np.uint8)
    cv2.rectangle(texture, (6, 6), (153, 93), color, 3)
    cv2.putText(texture, text, (22, 68), cv2.FONT_HERSHEY_SIMPLEX, 1.7, color, 5, cv2.LINE_AA)
    return premultiply_alpha(texture, np.full((100, 160), 255, np.uint8))


def draw_two_objects(width, coin_tilts, card_tilts):
    """Return the images, and each object's label maps by name.

    Tilts are in degrees, one for each frame. The card is absent after its last one.
    """
    size, unit = (width * 9 // 16, width), width / 100
    card = PlanarObject(
        draw_card_side("ACE", (190, 40, 50)), draw_card_side("back", (30, 60, 150))[::-1].copy()
    )
    images = [draw_clutter(size, (120, 96, 78), np.random.default_rng(3))] * len(coin_tilts)
    labels = {}
    for name, planar_object, x, tilts in (
        ("coin", draw_demo_coin(), 25, coin_tilts),
        ("card", card, 70, card_tilts),
    ):
        poses = [
            Pose(
                x=unit * (x + 6 * np.sin(index / 9)),
                y=unit * (28 + 6 * np.sin(index / 7 + x)),
                scale=unit / 7,
                spin=0.6 * index - 10,
                tilt=tilt,
                axis=5,
                distance=800,
            )
            for index, tilt in enumerate(tilts)
        ]
        frames = draw_clip(images.__getitem__, planar_object, poses, Lighting())
        images[: len(tilts)], labels[name], _ = zip(*frames, strict=True)
    return images, labels
