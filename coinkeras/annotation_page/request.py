"""The options of the annotation page."""

from dataclasses import dataclass, fields
from pathlib import Path
from typing import Annotated

from pydantic import Field

from coinkeras.data.prompts import FrameIndex
from coinkeras.data.prompts_file import PROMPTS_FILE
from coinkeras.jobs.track import TrackRequest
from coinkeras.jobs.track_job import TrackOutputRequest
from coinkeras.jobs.tracker_request import MAX_FPS


@dataclass(frozen=True, kw_only=True)
class AnnotateRequest(TrackOutputRequest):
    """A video to annotate, and the options with which the page tracks it.

    Attributes:
        video: A video file, or a directory of frames.
        fps: The frame rate of a source without timestamps, such as a directory; null is 30.
        start: The index of the first frame to track.
        end: The exclusive end of the frames to track; null is the end of the video.
        port: The port on 127.0.0.1; 0 selects a free one.
    """

    video: str
    fps: Annotated[float, Field(gt=0, le=MAX_FPS)] | None = None
    start: FrameIndex = 0
    end: FrameIndex | None = None
    port: Annotated[int, Field(ge=0, le=65535)] = 0

    @property
    def prompts_path(self) -> Path:
        """The file to which every change is saved."""
        return self.output / PROMPTS_FILE

    def create_track_request(self) -> TrackRequest:
        """Return the request of `coinkeras track` with these options and the saved prompts."""
        options = {x.name: getattr(self, x.name) for x in fields(self) if x.name != "port"}
        return TrackRequest(prompts=self.prompts_path, **options)
