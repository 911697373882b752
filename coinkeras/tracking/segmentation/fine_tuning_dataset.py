"""The examples of the thesis's test-time fine-tuning, with its three single-side strategies."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from coinkeras.augmentation.compositing import compute_mask_box
from coinkeras.augmentation.sample_augmenter import (
    AugmentationRanges,
    MaskedImage,
    SampleAugmenter,
    inpaint_background,
)
from coinkeras.common.config.tracker import TrackerConfig
from coinkeras.data.datasets.object_track import IGNORE, OBVERSE, REVERSE
from coinkeras.data.images import limit_image_size
from coinkeras.models.segmenter.loss import side_targets
from coinkeras.training.task import Example

_OBJECT_PATCH_PROBABILITY = 0.8  # The other patches are anywhere in the frame.
# Without a prompted frame, the object's size in the video is unknown. Its length is set to this
# fraction of the frame's longer edge, and scaled in a wider range than the thesis's.
_REFERENCE_LENGTH_FRACTION = 0.2
_REFERENCE_RANGES = AugmentationRanges(scale=(0.25, 2.0))


class FineTuningDataset:
    """`config.views` augmentations of each prompt. Each is redrawn from its index when needed.

    Args:
        frame_prompts: The prompts on frames of the video. They give the backgrounds.
        reference_prompts: The prompts on other images.
        textures: RGB images for the `fake` strategy, and the backgrounds if no frame is prompted.
        config: Gives the count, the sizes, the seed and the single-side strategy.
    """

    def __init__(
        self,
        frame_prompts: Sequence[MaskedImage],
        reference_prompts: Sequence[MaskedImage],
        textures: Sequence[np.ndarray],
        config: TrackerConfig,
    ) -> None:
        if not frame_prompts and not textures:
            frame_prompts, reference_prompts = reference_prompts, ()
        prompts = [_limit_prompt_size(prompt, config.working_size) for prompt in frame_prompts]
        textures = [limit_image_size(texture, config.working_size) for texture in textures]
        backgrounds = list(map(inpaint_background, prompts)) or textures
        frame_length = max(backgrounds[0].shape)
        object_length = (
            max(compute_mask_box(prompts[0].mask)[2:])
            if prompts
            else _REFERENCE_LENGTH_FRACTION * frame_length
        )
        ranges = AugmentationRanges() if prompts else _REFERENCE_RANGES
        prompts += [_resize_object(x, object_length, frame_length) for x in reference_prompts]
        self._augmenter = SampleAugmenter(prompts, ranges, textures, backgrounds)
        self._config, self._prompt_count = config, len(prompts)
        is_obverse_only = all(prompt.side_label == OBVERSE for prompt in prompts)
        self._strategy = config.single_side if is_obverse_only else None

    def __len__(self) -> int:
        return self._config.views * self._prompt_count * (2 if self._strategy == "fake" else 1)

    def __getitem__(self, index: int) -> Example:
        repetition, prompt_index = divmod(index, self._prompt_count)
        is_fake_reverse = self._strategy == "fake" and repetition % 2 == 1
        rng = np.random.default_rng([self._config.seed, index])
        sample = self._augmenter.generate_sample(prompt_index, rng, is_fake_reverse)
        if self._config.patch_size:
            sample = _sample_patch(sample, self._config.patch_size, rng)
        target = side_targets(sample.mask * np.uint8(sample.side_label))
        if self._strategy == "ignore":
            target[sample.mask, REVERSE] = IGNORE
        return {"image": sample.image, "target": target}


def _resize_prompt(prompt: MaskedImage, scale: float) -> MaskedImage:
    """Resize by `scale`. The mask is never empty: it keeps the pixels that it covers most."""
    size = np.maximum(np.rint(np.multiply(prompt.mask.shape[::-1], scale)), 1).astype(int).tolist()
    image, coverage = (
        cv2.resize(x, size, interpolation=cv2.INTER_AREA)
        for x in (prompt.image, prompt.mask.astype(np.float32))
    )
    return replace(prompt, image=image, mask=coverage > coverage.max() / 2)


def _limit_prompt_size(prompt: MaskedImage, max_size: int) -> MaskedImage:
    return _resize_prompt(prompt, min(1, max_size / max(prompt.mask.shape)))


def _resize_object(prompt: MaskedImage, object_length: float, frame_length: int) -> MaskedImage:
    """Resize the object, and pad it to `frame_length`, which sets the camera's focal length."""
    x, y, width, height = compute_mask_box(prompt.mask)
    region = np.s_[y : y + height, x : x + width]
    crop = replace(prompt, image=prompt.image[region], mask=prompt.mask[region])
    crop = _resize_prompt(crop, object_length / max(width, height))
    padding = [(0, frame_length - length) for length in crop.mask.shape]
    return replace(
        crop, image=np.pad(crop.image, [*padding, (0, 0)]), mask=np.pad(crop.mask, padding)
    )


def _sample_patch(sample: MaskedImage, patch_size: int, rng: np.random.Generator) -> MaskedImage:
    """Crop a random square, which with `_OBJECT_PATCH_PROBABILITY` contains an object pixel."""
    size = np.minimum(patch_size, sample.mask.shape)
    max_start = sample.mask.shape - size
    start = rng.integers(max_start, endpoint=True)
    if sample.mask.any() and rng.random() < _OBJECT_PATCH_PROBABILITY:
        start = (rng.choice(np.argwhere(sample.mask)) - rng.integers(size)).clip(0, max_start)
    region = np.s_[start[0] : start[0] + size[0], start[1] : start[1] + size[1]]
    return replace(sample, image=sample.image[region], mask=sample.mask[region])
