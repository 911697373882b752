"""Draws training examples: prompt crops, a search crop and consecutive crops of one object."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

import cv2
import numpy as np

from coinkeras.augmentation.color import vary_brightness
from coinkeras.augmentation.sequences.corruption import corrupt_mask
from coinkeras.augmentation.sequences.layers import build_transforms
from coinkeras.augmentation.sequences.regions import sample_region, simulate_regions
from coinkeras.augmentation.sequences.track_scene import Crop

_SECOND_PROMPT_PROBABILITY = 0.45  # Otherwise the second prompt is the first one, augmented.
_WRONG_OBJECT_PROBABILITY = 0.035
_INITIAL_MASK_PROBABILITY = 0.65
# The simulated tracker's error on the first crop. Its mask is corrupted, or merged with a
# distractor's, or it has switched to a distractor, which the regions then follow.
_ERROR_PROBABILITIES = {"none": 0.62, "corruption": 0.12, "merge": 0.13, "switch": 0.13}
_MAX_SIZE_RATIO = 3.0
_MIN_PROMPT_AREA = 0.03  # As a fraction of the crop.
_SEARCH_SCALE_RANGE = (1.9, 3.2)  # The edge length of a search crop, in tracking regions.


class CropSource(Protocol):
    """A scene with one object. Boxes and regions are (x, y, width, height) in frame pixels."""

    @property
    def frame_count(self) -> int:
        """The number of frames."""

    @property
    def max_stride(self) -> int:
        """The largest number of frames between consecutive crops."""

    @property
    def frame_height(self) -> int:
        """The height of a frame in px."""

    def get_box(self, index: int) -> np.ndarray:
        """Return the object's box in frame `index`, hidden parts included."""

    def render_crop(self, index: int, region: np.ndarray, size: int) -> Crop:
        """Render `region` of frame `index` at `size` px."""

    def list_distractors(self) -> Sequence[CropSource]:
        """Return for each other object a source with that object's boxes and masks."""


@dataclass(frozen=True)
class SequenceSampler:
    """Draws the inputs and the targets of `UnrolledSegmenter`.

    Attributes:
        sample_source: Returns a scene with more than T * `max_stride` frames.
        size: S, the edge length of a crop in px.
        frame_count: T, the number of consecutive crops.
        has_distinct_objects: Whether two scenes show different objects. If so, some examples
            follow the wrong object, and train only the confidence.
    """

    sample_source: Callable[[np.random.Generator], CropSource]
    size: int
    frame_count: int
    has_distinct_objects: bool = False

    def __call__(self, rng: np.random.Generator) -> dict[str, np.ndarray]:
        """Draw one example.

        Returns:
            "images", uint8 [4 + T, S, S, 3]: two prompts, the first prompt at the search scale,
            another frame at the search scale, and the T consecutive crops. Their uint8 masks at
            stride 2: "prompt_masks" [3, ...], "search_mask" and "masks" [T, ...]. "valid", 255
            where "masks" count in the loss. "regions" [T, 4], as from `simulate_regions`.
            "initial_mask" and "initial_rate" [1], as `UnrolledSegmenter` describes.
            "tilt_cosines" [2 + T], of the two prompts and the consecutive crops (see `Crop`).
        """
        source = self.sample_source(rng)
        prompts = self._draw_prompts(source, rng)
        search_index = int(rng.integers(source.frame_count))
        search_crop = self._draw_search_crop(source, search_index, rng)
        is_wrong_object = self.has_distinct_objects and rng.random() < _WRONG_OBJECT_PROBABILITY
        crops, regions, initial_mask = self._draw_track(
            self.sample_source(rng) if is_wrong_object else source, rng
        )
        masks = np.stack([_halve_resolution(crop.alpha) for crop in crops])
        ignore_mask = [
            np.zeros_like(x.alpha) if x.ignore_mask is None else x.ignore_mask for x in crops
        ]
        valid = 255 - np.stack([_halve_resolution(x) for x in ignore_mask])
        has_initial_mask = initial_mask.any() and rng.random() < _INITIAL_MASK_PROBABILITY
        if is_wrong_object:
            masks[:] = valid[:] = 0
        return {
            "images": np.stack([crop.image for crop in (*prompts, search_crop, *crops)]),
            "prompt_masks": np.stack([_halve_resolution(crop.alpha) for crop in prompts])[
                ..., None
            ],
            "search_mask": _halve_resolution(search_crop.alpha)[..., None],
            "masks": masks[..., None],
            "valid": valid[..., None],
            "regions": regions.astype(np.float32),
            "initial_mask": initial_mask[..., None],
            "initial_rate": np.array([has_initial_mask * rng.uniform(0.3, 1)], np.float32),
            "tilt_cosines": np.array([x.tilt_cosine for x in (*prompts[:2], *crops)], np.float32),
        }

    def _draw_prompts(self, source: CropSource, rng: np.random.Generator) -> list[Crop]:
        index, first = self._draw_prompt(source, rng)
        has_second_prompt = rng.random() < _SECOND_PROMPT_PROBABILITY
        second = self._draw_prompt(source, rng)[1] if has_second_prompt else first
        if not has_second_prompt or rng.random() < 0.3:
            second = _augment_crop(second, rng)
        return [first, second, self._draw_search_crop(source, index, rng)]

    def _draw_prompt(self, source: CropSource, rng: np.random.Generator) -> tuple[int, Crop]:
        """Return a frame in which a user would prompt the object, and its crop."""
        candidates = []
        for index in rng.integers(source.frame_count, size=4).tolist():
            crop = source.render_crop(index, sample_region(source.get_box(index), rng), self.size)
            candidates.append((index, crop))
            if crop.alpha.mean() > 255 * _MIN_PROMPT_AREA:
                break
        return max(candidates, key=lambda candidate: candidate[1].alpha.sum())

    def _draw_search_crop(self, source: CropSource, index: int, rng: np.random.Generator) -> Crop:
        region = sample_region(source.get_box(index), rng, rng.uniform(*_SEARCH_SCALE_RANGE), 0.3)
        return source.render_crop(index, region, self.size)

    def _draw_track(
        self, source: CropSource, rng: np.random.Generator
    ) -> tuple[list[Crop], np.ndarray, np.ndarray]:
        """Return the consecutive crops, their compensated regions, and a tracker's first mask."""
        stride = min(rng.integers(1, source.max_stride + 1, size=2))
        start = rng.integers(source.frame_count - stride * (self.frame_count - 1))
        indices = (start + stride * np.arange(self.frame_count))[:: rng.choice([-1, 1])].tolist()
        error = rng.choice(list(_ERROR_PROBABILITIES), p=list(_ERROR_PROBABILITIES.values()))
        distractor = _find_distractor(source, indices[0], rng) if error != "none" else None
        tracked_source = distractor if distractor and error == "switch" else source
        boxes = np.array([tracked_source.get_box(index) for index in indices])
        regions, compensated_regions = simulate_regions(boxes, source.frame_height, rng)
        crops = [source.render_crop(*x, self.size) for x in zip(indices, regions, strict=True)]
        mask = _halve_resolution(crops[0].alpha)
        if distractor and error != "corruption":
            other_mask = distractor.render_crop(indices[0], regions[0], len(mask)).alpha
            mask = other_mask if error == "switch" else np.maximum(mask, other_mask)
        elif error != "none":
            mask = corrupt_mask(mask, _halve_resolution(crops[0].image), rng)
        return crops, compensated_regions, mask


def _find_distractor(source: CropSource, index: int, rng: np.random.Generator) -> CropSource | None:
    """Return a distractor whose size is like the object's, preferably a near one."""
    box, candidates = source.get_box(index), []
    for distractor in source.list_distractors():
        other = distractor.get_box(index)
        if 1 / _MAX_SIZE_RATIO < other[2:].max() / (box[2:].max() + 1) < _MAX_SIZE_RATIO:
            distance = np.linalg.norm(other[:2] - box[:2] + (other[2:] - box[2:]) / 2)
            candidates.append((distance * rng.lognormal(0, 0.5), distractor))
    return min(candidates, key=lambda candidate: candidate[0])[1] if candidates else None


def _augment_crop(crop: Crop, rng: np.random.Generator) -> Crop:
    """Rotate, foreshorten and relight a crop, as the tracker's adaptation does with a prompt."""
    size = len(crop.image)
    center = np.full((1, 2), size / 2)
    scales = rng.uniform(0.8, 1.15) * np.array([[1, np.cos(rng.uniform(0, 1.1))]])
    angles = rng.uniform(-np.pi, np.pi, 1)
    transform = build_transforms(center, center, angles, scales, rng.uniform(0, np.pi))[0, :2]
    image, alpha = (
        cv2.warpAffine(array, transform, (size, size), borderMode=cv2.BORDER_REFLECT)
        for array in (crop.image, crop.alpha)
    )
    return Crop(vary_brightness(image, rng), alpha, tilt_cosine=crop.tilt_cosine)


def _halve_resolution(array: np.ndarray) -> np.ndarray:
    return cv2.resize(array, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
