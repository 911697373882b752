"""Draws episodes from datasets of masked objects and from rendered planar objects."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np

from coinkeras.augmentation.episodes.builder import Crop, build_episode
from coinkeras.augmentation.episodes.crops import augment_crops, crop_context, render_crops
from coinkeras.data.datasets.object_track import (
    OBVERSE,
    REVERSE,
    SIDELESS,
    LabeledImage,
    ObjectTrack,
)
from coinkeras.data.sampling import sample_item

type Reader = Callable[[], LabeledImage]

_MIN_CONTEXT_SIZE = 120  # In px. Smaller contexts give blurred crops, so most are redrawn.


@dataclass(frozen=True)
class EpisodeSampler:
    """Draws the examples of `build_episode`.

    Attributes:
        size: The edge length of a crop, in px.
        sets: The objects of each dataset. Datasets are drawn equally often.
        rendered: The fraction of rendered objects.
        backgrounds: RGB backgrounds and textures.
        coins: RGBA coin images.
    """

    size: int
    sets: Sequence[Sequence[ObjectTrack]]
    rendered: float = 0.0
    backgrounds: Sequence[np.ndarray] = field(default=(), repr=False)
    coins: Sequence[np.ndarray] = field(default=(), repr=False)

    def __call__(self, rng: np.random.Generator) -> dict[str, np.ndarray]:
        if rng.random() < self.rendered:
            return build_episode(
                render_crops(self.backgrounds, self.coins, self.size, rng), self.size, rng
            )
        objects = sample_item(self.sets, rng)
        for _ in range(6):
            track = sample_item(objects, rng)
            sides = _split_by_side(tuple(track.readers))
            readers = _sample_side_pairs(sides, rng) if sides else _sample_frame_pairs(track, rng)
            contexts = [_read_context(read, self.size) for read in readers]
            if len(contexts[0][0]) >= _MIN_CONTEXT_SIZE:
                break
        # With one image, an unchanged background would identify the object.
        is_pasted = rng.random() < (0.7 if len(track) == 1 else 0.2)
        backgrounds = self.backgrounds if is_pasted else ()
        # Mirroring would give each side the other side's outline.
        crops = augment_crops(contexts, backgrounds, self.size, rng, can_mirror=not sides)
        return build_episode(crops, self.size, rng)


def _sample_frame_pairs(track: ObjectTrack, rng: np.random.Generator) -> list[Reader]:
    step = int(track.is_ordered and len(track) > 1)
    starts = rng.integers(len(track) - step, size=2)
    return [track.readers[start + offset] for start in starts for offset in (0, step)]


def _sample_side_pairs(sides: Sequence[Sequence[Reader]], rng: np.random.Generator) -> list[Reader]:
    """Draw each pair's side uniformly, so that half of the episodes are prompted on the other."""
    first, second = (sample_item(sample_item(sides, rng), rng) for _ in range(2))
    return [first, first, second, second]


@lru_cache(maxsize=3000)
def _split_by_side(readers: tuple[Reader, ...]) -> list[list[Reader]]:
    """Return the readers of the obverse and those of the reverse, or [] unless both exist."""
    sides: dict[int, list[Reader]] = {OBVERSE: [], REVERSE: []}
    for read in readers if len(readers) > 1 else ():
        if SIDELESS in (labels := read()[1]):
            return []
        for label, side_readers in sides.items():
            if label in labels:
                side_readers.append(read)
    return list(sides.values()) if all(sides.values()) else []


@lru_cache(maxsize=3000)
def _read_context(read: Reader, size: int) -> Crop:
    return crop_context(*read(), size * 3 // 2)
