"""The options that define a tracker, and its construction. Validation precedes TensorFlow."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, ClassVar

import numpy as np
from pydantic import Field

from coinkeras import zoo
from coinkeras.common.config.tracker import TrackerConfig
from coinkeras.common.progress import show_status
from coinkeras.data.images import limit_image_size, list_images, read_image
from coinkeras.data.live_video import LiveVideo
from coinkeras.data.masks import SIDES
from coinkeras.data.prompt_annotations import AnnotationsByObject, read_annotations
from coinkeras.data.prompts import PromptConfig
from coinkeras.data.prompts_file import PromptsByObject
from coinkeras.data.video import Video
from coinkeras.errors import InputError
from coinkeras.jobs.preset_request import PresetRequest
from coinkeras.jobs.schedule import FrameRange
from coinkeras.tracking.presets import read_tracker_record, resolve_tracker_config

if TYPE_CHECKING:
    from coinkeras.tracking.tracker import Tracker

MAX_FPS = 1_000_000
MAX_TEXTURE_COUNT = 32
MAX_TEXTURE_SIZE = 854
MAX_TEXTURE_FRAME_OFFSET, TEXTURE_FRAME_STRIDE = 240, 20
DEFAULT_OBJECT_NAME = "object"


@dataclass(frozen=True, kw_only=True)
class TrackerPresetRequest(PresetRequest):
    """A tracker preset with overrides.

    Attributes:
        textures: A directory of images for single_side=fake; null uses the video's frames.
    """

    tasks: ClassVar[tuple[str, ...]] = ("tracking",)
    textures: Path | None = None

    def resolve_tracker_config(self) -> TrackerConfig:
        """Return the preset's config with the overrides, if its checkpoint is a segmenter."""
        config = resolve_tracker_config(self.preset, **self.overrides)
        read_tracker_record(config.checkpoint)
        return config


@dataclass(frozen=True, kw_only=True)
class TrackerRequest(TrackerPresetRequest):
    """A tracker for the object that is prompted in a video.

    Attributes:
        video: A video file, or a directory of frames.
        obverse: The prompts of the obverse.
        reverse: The prompts of the reverse, which are optional.
        fps: The frame rate of a source without timestamps, such as a directory; null is 30.
    """

    video: str  # A `Path` would collapse the slashes of a URL.
    obverse: PromptConfig = field(default_factory=PromptConfig)
    reverse: PromptConfig = field(default_factory=PromptConfig)
    fps: Annotated[float, Field(gt=0, le=MAX_FPS)] | None = None

    def read_prompts(self) -> PromptsByObject:
        """Return the prompts of both sides, under `DEFAULT_OBJECT_NAME`."""
        prompts = self.obverse.create_prompts("obverse") + self.reverse.create_prompts("reverse")
        return {DEFAULT_OBJECT_NAME: prompts}


def open_video(request: TrackerRequest, objects: PromptsByObject) -> Video:
    """Open a video file or a directory of frames.

    Args:
        request: Names the video.
        objects: The prompts. Their masks are not frames, even in a directory of frames.

    Returns:
        The video.
    """
    mask_paths = [x.mask for prompts in objects.values() for x in prompts if x.mask]
    return Video(request.video, request.fps, exclude=mask_paths)


def adapt_tracker(request: TrackerRequest) -> tuple[Tracker, np.ndarray]:
    """Validate the inputs, then load a single-object tracker and adapt it to the object.

    Args:
        request: The preset, the video and the prompts.

    Returns:
        The tracker, and the first prompted image, RGB uint8 [H, W, 3].
    """
    zoo.read_weights(request.resolve_tracker_config().checkpoint)
    video = open_video(request, prompts := request.read_prompts())
    objects = read_annotations(video, prompts)
    textures = select_textures(request, video, objects, FrameRange())
    obverse, reverse = (
        [x.annotation for x in objects[DEFAULT_OBJECT_NAME] if x.side == side] for side in SIDES
    )
    with show_status("Loading the model and adapting it to the object"):
        from coinkeras.tracking.tracker import Tracker

        tracker = Tracker.from_preset(
            request.preset, obverse=obverse, reverse=reverse, textures=textures, **request.overrides
        )
    return tracker, obverse[0].image


def select_textures(
    request: TrackerPresetRequest,
    video: Video | LiveVideo,
    objects: AnnotationsByObject,
    frame_range: FrameRange,
) -> list[np.ndarray]:
    """Read evenly spaced images, if an object needs a fake reverse or has separate images only.

    Args:
        request: Its `textures` is the directory to read; None samples the video.
        video: The tracked video.
        objects: Each object's annotations.
        frame_range: The tracked frames, whose beginning is sampled.

    Returns:
        RGB uint8 images [H, W, 3], at most `MAX_TEXTURE_SIZE` pixels on their longer edge.
    """
    is_fake = request.resolve_tracker_config().single_side == "fake"
    if not any(
        (is_fake and all(x.side == SIDES[0] for x in items))
        or not any(x.annotation.in_video and not x.annotation.absent for x in items)
        for items in objects.values()
    ):
        return []
    images: Iterable[np.ndarray]
    if request.textures:
        if not (paths := list_images(request.textures)):
            raise InputError(
                f"textures={request.textures} contains no images. Give a directory of images."
            )
        images = map(read_image, paths[:: -(-len(paths) // MAX_TEXTURE_COUNT)])
    elif isinstance(video, LiveVideo):
        images = [video.first_frame.image]
    else:
        frames = islice(
            video.frames(*frame_range), 0, MAX_TEXTURE_FRAME_OFFSET, TEXTURE_FRAME_STRIDE
        )
        images = (frame.image for frame in frames)
    return [limit_image_size(image, MAX_TEXTURE_SIZE) for image in images]
