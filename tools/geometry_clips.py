"""The clips of benchmark_geometry.py: rendered postcards with true corners, and real footage."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

import coinkeras
from coinkeras.augmentation.scenes.assets import SceneAssets
from coinkeras.augmentation.scenes.sampling import sample_scene
from coinkeras.data.annotation import Annotation
from coinkeras.data.masks import read_object_mask
from coinkeras.data.video import Video

FRAME_SIZE, FRAME_COUNT = (854, 480), 40
# Each condition's excluded scene tags. With a distractor or equal sides, an error would be one of
# identity or side.
CONDITIONS = {
    "handheld": {
        *("distractor", "equal_sides", "exit", "scene_cut", "low_frame_rate", "reflection"),
        *("passing_object", "touching_object", "split", "rider"),
    },
    "occluded": {"distractor", "equal_sides"},
}
REAL_CLIPS = ("book_shelf", "pot_sign", "visp_target")
MAX_PROMPT_TILT_DEG, MIN_PROMPT_VISIBILITY = 45, 0.85
MAX_SCORED_TILT_DEG, MIN_SCORED_VISIBILITY = 70, 0.5


@dataclass(frozen=True)
class CornerClip:
    """T frames with their corner prompts.

    Attributes:
        images: RGB uint8 [H, W, 3] each.
        prompts: by frame index; one for each prompted side.
        corners: [T, 4, 2], the truth. A real clip has them on its first frame only.
        side_indices: [T].
        is_scored: bool [T].
        has_motion_blur: whether it was rendered with a long exposure.
    """

    images: list[np.ndarray]
    prompts: dict[int, Annotation]
    corners: np.ndarray
    side_indices: np.ndarray
    is_scored: np.ndarray
    has_motion_blur: bool = False


def generate_clip(assets: SceneAssets, condition: str, index: int) -> CornerClip:
    """Render the postcard clip of that index, and prompt each side on its first clear frame."""
    rng = np.random.default_rng([list(CONDITIONS).index(condition), index])
    while True:
        scene = sample_scene(assets, rng, FRAME_COUNT, "postcard", FRAME_SIZE)
        if CONDITIONS[condition] & set(scene.tags):
            continue
        frames = [scene.render_frame(i) for i in range(FRAME_COUNT)]
        corners = np.array([scene.get_corners(i) for i in range(FRAME_COUNT)], np.float32)
        areas = np.array([cv2.contourArea(points) for points in corners])
        visibility = [frame.alpha.sum() / 255 for frame in frames] / np.maximum(areas, 1)
        tilts = np.array([frame.tilt_deg for frame in frames])
        sides = np.array([frame.side_index for frame in frames])
        is_clear = (tilts < MAX_PROMPT_TILT_DEG) & (visibility > MIN_PROMPT_VISIBILITY)
        if (is_clear & (sides == 0)).any():
            break
    indices = [int(i) for side in (0, 1) for i in np.flatnonzero(is_clear & (sides == side))[:1]]
    is_scored = (tilts < MAX_SCORED_TILT_DEG) & (visibility > MIN_SCORED_VISIBILITY)
    is_scored &= sides < len(indices)
    is_scored[indices] = False
    prompts = {i: Annotation(frames[i].image, corners=corners[i].tolist()) for i in indices}
    images = [frame.image for frame in frames]
    return CornerClip(images, prompts, corners, sides, is_scored, "motion_blur" in scene.tags)


def read_real_clip(directory: Path) -> CornerClip:
    """Read a clip, and prompt its first frame with its mask and the corners fitted to that."""
    images = [frame.image for frame in Video(directory / "video.mp4").frames()]
    mask = read_object_mask(directory / "masks" / "00000.png")
    corners = np.full((len(images), 4, 2), np.nan, np.float32)
    corners[0] = coinkeras.Tracker.from_preset(obverse=(images[0], mask)).step(images[0]).corners
    prompts = {0: Annotation(images[0], mask, corners=corners[0].tolist())}
    return CornerClip(
        images, prompts, corners, np.zeros(len(images), int), np.ones(len(images), bool)
    )
