"""Parameters that control the difficulty of synthetic scenes."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Difficulty:
    """Object sizes, distractors and rotations of a scene.

    Args:
        min_object_size: Minimum square root of an object's area, in pixels.
        distractor_probability: Probability, per target, of pasting its similar distractor.
        upright: Whether in-plane rotations stay near 0 degrees.
        multiview_probability: Probability that an object is a multi-view object in its own colors.
        view_size: Approximate square root of the area of a target's view, in pixels.
    """

    min_object_size: float = 22
    distractor_probability: float = 0.25
    upright: bool = False
    multiview_probability: float = 0
    view_size: float = 88


DEFAULT_DIFFICULTY = Difficulty()
EASY_DIFFICULTY = Difficulty(min_object_size=44, distractor_probability=0, upright=True)


def sample_object_size(
    scene_size: int, rng: np.random.Generator, difficulty: Difficulty = DEFAULT_DIFFICULTY
) -> float:
    """Sample an object size between the minimum and 0.68 × `scene_size`, on a logarithmic scale.

    Args:
        scene_size: Edge length of the scene, in pixels.
        rng: Random generator.
        difficulty: Provides the minimum.

    Returns:
        The square root of the object's area, in pixels.
    """
    min_size = difficulty.min_object_size
    return min_size * (0.68 * scene_size / min_size) ** rng.beta(1.5, 1.5)
