"""Clips of a rotating planar object with ground-truth masks, for the demo and for tuning."""

from collections.abc import Callable, Iterator, Sequence

import cv2
import numpy as np

from coinkeras.augmentation.rendering.planar_objects import PlanarObject
from coinkeras.augmentation.rendering.pose import Pose
from coinkeras.augmentation.rendering.renderer import Lighting, draw_object

LabeledFrame = tuple[np.ndarray, np.ndarray, float]
"""RGB uint8 [H, W, 3], uint8 labels [H, W] (1 obverse, 2 reverse), and the tilt in degrees."""


def draw_clip(
    get_background: Callable[[int], np.ndarray],
    planar_object: PlanarObject,
    poses: Sequence[Pose],
    lighting: Lighting,
) -> Iterator[LabeledFrame]:
    """Render one frame per pose.

    Args:
        get_background: Maps a frame index to an RGB uint8 background [H, W, 3].
        planar_object: The object to render.
        poses: Its pose in each frame; at least two.
        lighting: The lighting of all frames.

    Yields:
        The frame, its labels, and the tilt in [0, 90] degrees.
    """
    for index, pose in enumerate(poses):
        previous_pose = poses[index - 1] if index else pose.interpolate_pose(poses[1], -1)
        background = get_background(index)
        frame, alpha = draw_object(background, planar_object, pose, previous_pose, lighting)
        labels = (alpha > 127) * np.uint8(1 if pose.shows_obverse else 2)
        yield frame, labels, pose.apparent_tilt_deg


def create_panning_background(
    image: np.ndarray, size: tuple[int, int]
) -> Callable[[int], np.ndarray]:
    """Simulate a camera that pans over a still image.

    Args:
        image: RGB uint8, of any size.
        size: (height, width) of a frame, in pixels.

    Returns:
        A function from a frame index to RGB uint8 [height, width, 3].
    """
    resized_image = cv2.resize(image, (size[1] + 120, size[0] + 60))

    def get_background(index: int) -> np.ndarray:
        left, top = int(60 + 60 * np.sin(index / 30)), int(30 + 30 * np.cos(index / 41))
        return resized_image[top : top + size[0], left : left + size[1]]

    return get_background
