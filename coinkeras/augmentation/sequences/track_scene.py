"""Converts a dataset's video or image to a scene with motion, occluders and distractors."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import cv2
import numpy as np

from coinkeras.augmentation.compositing import composite_image
from coinkeras.augmentation.copy_paste.camera import apply_camera_effects
from coinkeras.augmentation.sequences.layers import (
    Layer,
    SpriteReader,
    build_transforms,
    sample_smooth_path,
)
from coinkeras.augmentation.sequences.regions import sample_direction
from coinkeras.data.sampling import sample_item

_SHOT_LENGTH = 14  # In frames. A scene of still images has two shots.
_DUPLICATE_PROBABILITY, _HAND_PROBABILITY = 0.2, 0.35
_FORESHORTENING_PROBABILITY, _ABSENCE_PROBABILITY = 0.3, 0.2


class Crop(NamedTuple):
    """A rendered region.

    Attributes:
        image: uint8 [S, S, 3], RGB.
        alpha: uint8 [S, S], 255 on the visible part of the object.
        ignore_mask: uint8 [S, S], 255 on pixels without a label, or None if there are none.
        tilt_cosine: The cosine of the object's tilt, negative if a reverse that differs from the
            obverse shows. It is 0 if two crops of the object cannot be taken for one side.
    """

    image: np.ndarray
    alpha: np.ndarray
    ignore_mask: np.ndarray | None = None
    tilt_cosine: float = 0.0


class SpriteTrack(NamedTuple):
    """The images of one object.

    Attributes:
        readers: One function per image.
        is_video: Whether the images are consecutive frames.
        has_background: False for images that show the object alone.
    """

    readers: Sequence[SpriteReader]
    is_video: bool = False
    has_background: bool = True


@dataclass(frozen=True)
class TrackScene:
    """N frames of one object.

    Attributes:
        target: The object, with its own background.
        background: The layer that replaces that background where `is_pasted`.
        distractors: Other layers, each with whether it is in front of the object.
        is_pasted: bool [N].
        is_absent: bool [N], the frames without the object. They are all pasted.
        gains: [N, 3], the factors on the color channels of the object's layer.
        camera_seeds: [N], the seeds of the tone curve, blur, noise and compression.
        max_stride: The largest number of frames between consecutive training crops.
        has_one_side: Whether all frames without a side label show about the same side.
    """

    target: Layer
    background: Layer
    distractors: Sequence[tuple[Layer, bool]]
    is_pasted: np.ndarray
    is_absent: np.ndarray
    gains: np.ndarray
    camera_seeds: np.ndarray
    max_stride: int = 2
    has_one_side: bool = True

    @property
    def frame_count(self) -> int:
        """The number of frames."""
        return len(self.is_pasted)

    @property
    def frame_height(self) -> int:
        """The height of a frame in px."""
        return len(self.target.readers[0]().rgba)

    def get_box(self, index: int) -> np.ndarray:
        """Return the object's box (x, y, width, height) in frame `index`, in px."""
        return self.target.get_box(index)

    def render_crop(self, index: int, region: np.ndarray, size: int) -> Crop:
        """Render `region` (x, y, width, height) of frame `index` at `size` px."""

        def warp_layer(layer: Layer, border_mode: int = cv2.BORDER_CONSTANT) -> np.ndarray:
            return layer.warp_array(layer.readers[index]().rgba, index, region, size, border_mode)

        gains = (*self.gains[index], 0.0 if self.is_absent[index] else 1.0)
        target = cv2.multiply(warp_layer(self.target), gains)
        is_pasted = self.is_pasted[index]
        base = warp_layer(self.background, cv2.BORDER_REFLECT) if is_pasted else target
        image, alpha = cv2.cvtColor(base, cv2.COLOR_RGBA2RGB), cv2.extractChannel(target, 3)
        rear = [warp_layer(layer) for layer, is_in_front in self.distractors if not is_in_front]
        front = [warp_layer(layer) for layer, is_in_front in self.distractors if is_in_front]
        for rgba in (*rear, target, *front):
            image = composite_image(cv2.cvtColor(rgba, cv2.COLOR_RGBA2mRGBA), image)
        for rgba in front:
            alpha = cv2.multiply(alpha, 255 - rgba[..., 3], scale=1 / 255)
        ignore_mask = None if is_pasted else self.target.readers[index]().ignore_mask
        if ignore_mask is not None:
            ignore_mask = self.target.warp_array(ignore_mask, index, region, size)
        rng = np.random.default_rng(self.camera_seeds[index])
        if rng.random() < 0.3:  # Motion blur, or a small object.
            image = cv2.blur(image, rng.permutation(1 + 2 * rng.integers([2, 6])).tolist())
        tilt_cosine = float(self.target.readers[index]().side_sign or self.has_one_side)
        return Crop(apply_camera_effects(image, rng), alpha, ignore_mask, tilt_cosine)

    def list_distractors(self) -> list[Self]:
        """Return for each distractor a scene in which it is the only object."""
        is_absent = np.zeros_like(self.is_absent)
        return [
            replace(self, target=layer, distractors=(), is_absent=is_absent)
            for layer, _ in self.distractors
        ]


def sample_track_scene(
    track: SpriteTrack,
    others: Sequence[SpriteReader],
    hands: Sequence[SpriteReader],
    min_frame_count: int,
    rng: np.random.Generator,
) -> TrackScene:
    """Sample a scene.

    Args:
        track: The object.
        others: Other objects with their backgrounds. If empty, nothing is pasted.
        hands: Occluders.
        min_frame_count: The minimum number of frames. A shorter video plays back and forth.
        rng: The random generator.
    """
    frame_count = max(2 * _SHOT_LENGTH, min_frame_count)
    shot_indices = np.arange(frame_count) * 2 // frame_count
    if track.is_video:
        period = [*track.readers, *track.readers[-2:0:-1]]
        repeat_count = 1 if track.has_background else rng.integers(2, 6)
        indices = rng.integers(len(period)) + np.arange(frame_count) // repeat_count
        readers = [period[index % len(period)] for index in indices]
    else:
        indices = rng.integers(len(track.readers), size=2)[shot_indices]
        readers = [track.readers[index] for index in indices]
    paste_probability = (0.1 if track.is_video else 0.45) if track.has_background else 1.0
    is_pasted = (rng.random(2) < paste_probability * bool(others))[shot_indices]
    target = _sample_target_layer(readers, track.is_video and track.has_background, is_pasted, rng)
    counts = [0, 0, 0, 1, 2] if track.is_video and track.has_background else [0, 1, 1, 2, 3]
    distractors = [
        _sample_distractor(target, others, hands, rng)
        for _ in range(rng.choice(counts) if others else 0)
    ]
    absence = np.abs(np.arange(frame_count) - rng.integers(frame_count)) < rng.integers(2, 7)
    gains = sample_smooth_path((frame_count, 1), 0.035, rng) + rng.normal(0, 0.04, 3)
    return TrackScene(
        target,
        _sample_background_layer(target, sample_item(others or readers, rng), rng),
        distractors,
        is_pasted,
        is_pasted & absence & (rng.random() < _ABSENCE_PROBABILITY),
        np.exp(gains + sample_smooth_path((frame_count, 3), 0.008, rng)),
        rng.integers(2**31, size=2)[shot_indices],
        has_one_side=track.has_background,
    )


def _sample_target_layer(
    readers: Sequence[SpriteReader], is_video: bool, is_pasted: np.ndarray, rng: np.random.Generator
) -> Layer:
    frame_count, sprite = len(readers), readers[0]()
    speed = rng.uniform(0.3, 1.5) * (0.25 if is_video else 1.0)
    path = sample_smooth_path((frame_count, 8), speed, rng)
    scales = np.exp(0.025 * path[:, :2]) * [rng.choice([-1, 1]), 1]
    angles = rng.normal(0, 0.15) + 0.05 * path[:, 2]
    origins, scale_angle = sprite.center, 0.0
    if not is_video:
        origins = np.array([read().center for read in readers])
        if rng.random() < _FORESHORTENING_PROBABILITY:
            scale_angle = rng.uniform(0, np.pi)
            angles = angles + is_pasted * (rng.uniform(0, 2 * np.pi) + 0.1 * path[:, 2])
            cosines = np.abs(np.cos(rng.uniform(0, np.pi) + 0.15 * path[:, 3]))
            scales[:, 1] *= np.where(is_pasted, np.maximum(cosines, 0.12), 1)
    positions = 0.12 * sprite.length * path[:, 4:6]
    transforms = build_transforms(origins, positions, angles, scales, scale_angle)
    amplitude = 0.0 if is_video else rng.uniform(0, 0.045)
    return Layer(readers, transforms, 0.5 * path[:, 6:], amplitude)


def _sample_background_layer(target: Layer, read: SpriteReader, rng: np.random.Generator) -> Layer:
    frame_count, image_size = len(target.readers), np.array(read().rgba.shape[1::-1])
    scale = rng.uniform(2, 5) * target.readers[0]().length / image_size.min()
    transforms = build_transforms(
        rng.uniform(0, 1, 2) * image_size,
        np.zeros((frame_count, 2)),
        np.full(frame_count, rng.normal(0, 0.1)),
        np.full((frame_count, 2), scale),
    )
    return Layer([read] * frame_count, transforms, np.zeros((frame_count, 2)))


def _sample_distractor(
    target: Layer,
    others: Sequence[SpriteReader],
    hands: Sequence[SpriteReader],
    rng: np.random.Generator,
) -> tuple[Layer, bool]:
    """Sample a layer that stays in contact with the target or passes it, and if it is in front."""
    frame_count, draw = len(target.readers), rng.random()
    is_duplicate = draw < _DUPLICATE_PROBABILITY
    is_hand = bool(hands) and draw > 1 - _HAND_PROBABILITY
    read = sample_item(target.readers if is_duplicate else hands if is_hand else others, rng)
    for _ in range(0 if is_duplicate or is_hand else 3):  # Small objects would look blurred.
        read = max(read, sample_item(others, rng), key=lambda read: min(read().length, 120))
    boxes = np.array([target.get_box(index) for index in range(frame_count)])
    length = np.median(boxes[:, 2:].max(1))
    relative_length = rng.uniform(0.8, 1.15) if is_duplicate else rng.uniform(0.4, 1.4)
    path = sample_smooth_path((frame_count, 5), sample_item([0.15, 0.5, 1.3], rng), rng)
    max_offset = boxes[:, 2:] / 2 + length * relative_length * rng.uniform(0.1, 0.45)
    offsets = max_offset * sample_direction(rng) + 0.12 * length * path[:, :2]
    transforms = build_transforms(
        read().center,
        boxes[:, :2] + boxes[:, 2:] / 2 + offsets,
        rng.normal(0, 2 if is_hand else 0.4) + 0.08 * path[:, 2],
        np.full((frame_count, 2), relative_length * length / read().length),
    )
    layer = Layer([read] * frame_count, transforms, 0.5 * path[:, 3:], rng.uniform(0, 0.04))
    return layer, rng.random() < (0.25 if is_duplicate else 0.55)
