"""Mixes generated scenes with scenes made from datasets."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from pathlib import Path
from typing import Self

import numpy as np

from coinkeras.augmentation.scenes.assets import SceneAssets
from coinkeras.augmentation.scenes.sampling import sample_scene
from coinkeras.augmentation.scenes.scene import Scene
from coinkeras.augmentation.sequences.layers import Sprite, SpriteReader
from coinkeras.augmentation.sequences.sampler import CropSource
from coinkeras.augmentation.sequences.track_scene import Crop, SpriteTrack, sample_track_scene
from coinkeras.data.datasets.object_track import LabeledImage, ObjectTrack
from coinkeras.data.images import list_images, read_rgba
from coinkeras.data.sampling import sample_item

_GENERATED_FRAME_COUNT = 60
_MIN_OBJECT_LENGTH = 70  # In px. Smaller objects give blurred crops, so most are redrawn.
_CACHE_SIZE = 256  # Decoded images.


@dataclass(frozen=True)
class GeneratedScene:
    """A `Scene` of the generator, as a `CropSource`."""

    scene: Scene
    max_stride: int = 4

    @property
    def frame_count(self) -> int:
        """The number of frames."""
        return self.scene.frame_count

    @property
    def frame_height(self) -> int:
        """The height of a frame in px."""
        return self.scene.frame_size[1]

    def get_box(self, index: int) -> np.ndarray:
        """Return the target's box (x, y, width, height) in frame `index`, in px."""
        return np.array(self.scene.get_box(index))

    def render_crop(self, index: int, region: np.ndarray, size: int) -> Crop:
        """Render `region` (x, y, width, height) of frame `index` at `size` px."""
        frame = self.scene.render_frame(index, region.tolist(), (size, size))
        is_different = frame.side_index and "equal_sides" not in self.scene.tags
        cosine = math.cos(math.radians(frame.tilt_deg))
        return Crop(frame.image, frame.alpha, tilt_cosine=-cosine if is_different else cosine)

    def list_distractors(self) -> list[Self]:
        """Return this scene with each other layer as its target."""
        return [
            replace(self, scene=replace(self.scene, target=layer))
            for layer in self.scene.layers
            if layer is not self.scene.target and not layer.is_tiled
        ]


@dataclass(frozen=True)
class SourceSampler:
    """Samples the scene of one training sequence.

    Attributes:
        datasets: The objects of each dataset. Datasets are drawn equally often.
        frame_count: The number of consecutive crops in a sequence.
        generated_fraction: The probability of a generated scene.
        assets: The generator's source images. Required if `generated_fraction` is positive.
        distractors: Masked images to paste as backgrounds, occluders and distractors.
        hands: Masked images to paste as occluders.
    """

    datasets: Sequence[Sequence[SpriteTrack]]
    frame_count: int
    generated_fraction: float = 0.0
    assets: SceneAssets | None = None
    distractors: Sequence[SpriteReader] = ()
    hands: Sequence[SpriteReader] = ()

    def __call__(self, rng: np.random.Generator) -> CropSource:
        """Return a scene that is long enough for `frame_count` crops at its largest stride."""
        if self.assets and rng.random() < self.generated_fraction:
            frame_count = max(_GENERATED_FRAME_COUNT, GeneratedScene.max_stride * self.frame_count)
            return GeneratedScene(sample_scene(self.assets, rng, frame_count))
        tracks = sample_item(self.datasets, rng)
        for _ in range(6):
            track = sample_item(tracks, rng)
            if track.readers[0]().length >= _MIN_OBJECT_LENGTH:
                break
        return sample_track_scene(track, self.distractors, self.hands, 2 * self.frame_count, rng)


def convert_tracks(tracks: Sequence[ObjectTrack]) -> list[SpriteTrack]:
    """Return the sprites of a dataset's objects. Each image is decoded when it is drawn."""
    return [
        SpriteTrack([partial(_read_sprite, read) for read in track.readers], track.is_ordered)
        for track in tracks
    ]


def list_cutouts(directory: Path) -> list[SpriteReader]:
    """Return a reader for each RGBA image in `directory`."""
    return [partial(_read_cutout, path) for path in list_images(directory)]


def list_multiview_objects(directory: Path) -> list[SpriteTrack]:
    """Return a track for each subdirectory of `directory`, each with RGBA views of an object."""
    subdirectories = sorted(filter(Path.is_dir, directory.iterdir()))
    return [
        SpriteTrack(list_cutouts(x), is_video=True, has_background=False) for x in subdirectories
    ]


@lru_cache(_CACHE_SIZE)
def _read_sprite(read: Callable[[], LabeledImage]) -> Sprite:
    return Sprite.from_labels(read())


@lru_cache(_CACHE_SIZE)
def _read_cutout(path: Path) -> Sprite:
    return Sprite.from_rgba(read_rgba(path))
