"""One video with its output directory: everything that the routes read and change."""

import uuid
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from coinkeras import zoo
from coinkeras.annotation_page.frame_cache import FrameCache
from coinkeras.annotation_page.outline import Outline, trace_outline
from coinkeras.annotation_page.prompt_store import PromptStore
from coinkeras.annotation_page.request import AnnotateRequest
from coinkeras.annotation_page.segmenter import CachingSegmenter
from coinkeras.annotation_page.track_runner import TrackRunner
from coinkeras.common.storage.atomic_write import check_writable
from coinkeras.data.annotation import MAX_OBJECTS, Annotation
from coinkeras.data.corners import rasterize_corners
from coinkeras.data.live_video import is_live_source
from coinkeras.data.output_directory import SUMMARY_FILE
from coinkeras.data.prompt_annotations import read_frame_annotation
from coinkeras.data.prompts import Prompt
from coinkeras.errors import InputError
from coinkeras.jobs.track_setup import add_mask
from coinkeras.jobs.tracker_request import open_video
from coinkeras.visualization.text import get_index_color


class Project:
    """The constructor validates the inputs. It writes nothing, and does not import TensorFlow.

    Args:
        request: The video, the output directory and the tracker's options.
    """

    def __init__(self, request: AnnotateRequest) -> None:
        if is_live_source(request.video):
            raise InputError(f"video={request.video} is a live source. Record it to a file first.")
        if request.end is not None and request.end <= request.start:
            raise InputError(f"end={request.end} leaves no frame after start={request.start}.")
        check_writable(request.output)
        zoo.read_weights(request.resolve_tracker_config().checkpoint)
        self.request, track_request = request, request.create_track_request()
        self.prompts = PromptStore(request.prompts_path, self._read_annotation)
        self.frames = FrameCache(open_video(track_request, self.prompts.read_prompts()))
        self.frames.video.check_index(request.start)
        self._server_id = uuid.uuid4().hex  # An open page reloads when it changes.
        self.segmenter = CachingSegmenter()
        self.runner = TrackRunner(
            track_request, self.segmenter.segment_annotation, self.frames.frame_count
        )
        self._check_tracked_video()

    def describe_video(self) -> dict[str, Any]:
        """Return what does not change while the page is open."""
        video, frame_count = self.frames.video, self.frames.frame_count
        return {
            "name": video.path.absolute().name,
            "output": str(self.request.output),
            "width": self.frames.size[0],
            "height": self.frames.size[1],
            "fps": video.fps,
            "frame_count": frame_count,
            "start": self.request.start,
            "end": min(self.request.end or frame_count, frame_count),
            "has_overlay": self.request.pictures,
            "colors": [f"#{bytes(get_index_color(x)).hex()}" for x in range(MAX_OBJECTS)],
        }

    def describe_status(self) -> dict[str, Any]:
        """Return the state of the model, the job and the saved files, which the page polls."""
        job = asdict(self.runner.status)
        summary_time, path = self.runner.results.get_summary_time(), self.prompts.path
        return {
            "server_id": self._server_id,
            "model": {"is_loading": self.segmenter.is_loading, "error": self.segmenter.error},
            "job": job,
            "prompts_revision": self.prompts.read_document().revision,
            "results_revision": f"{summary_time}-{job['last_index']}-{job['is_running']}",
            "has_results": summary_time is not None,
            "is_outdated": bool(
                summary_time and path.exists() and path.stat().st_mtime_ns > summary_time
            ),
        }

    def describe_tracks(self) -> list[dict[str, Any]]:
        """Return each tracked object's timeline, and which rectified images it has."""
        return [
            {
                "name": name,
                "bins": [vars(x) for x in timeline.bins],
                "flip_count": timeline.flip_count,
                "rectified_sides": self.runner.results.list_rectified_sides(name),
            }
            for name, timeline in self.runner.get_timelines().items()
        ]

    def describe_results(self, index: int) -> list[dict[str, Any]]:
        """Return the result of each object that was tracked on the frame `index`."""
        results = self.runner.results
        return [
            {"name": name, **result}
            for name in results.list_object_names()
            if (result := results.describe_result(name, index))
        ]

    def describe_prompt_masks(self, index: int) -> list[dict[str, Any]]:
        """Segment the saved prompts on the frame `index`, and return each object's outline."""
        return [
            {"name": name, **self._segment_group(group)}
            for name, prompts in self.prompts.read_prompts().items()
            if (group := [x for x in prompts if x.frame == index and not x.absent])
        ]

    def _check_tracked_video(self) -> None:
        """Refuse the results of another video. Only names are compared, since files may move."""
        results, name = self.runner.results, self.frames.video.path.name
        if results.get_summary_time() is None:
            return
        if (tracked_name := Path(results.read_summary()["config"]["video"]).name) != name:
            raise InputError(
                f"{results.root} has the prompts and results of {tracked_name}. Choose another "
                f"output, or delete its {SUMMARY_FILE} if {name} is the same video."
            )

    def _read_annotation(self, group: Sequence[Prompt]) -> Annotation:
        frame = self.frames.read_frame(group[0].frame or 0)
        unique_prompts = list(dict.fromkeys(group))
        return read_frame_annotation(
            unique_prompts, self.frames.video, {frame.index: frame.image}, ""
        )

    def _segment_group(self, group: Sequence[Prompt]) -> Outline:
        annotation = add_mask(self._read_annotation(group), self.segmenter.segment_annotation)
        if annotation.mask is not None:
            return trace_outline(annotation.mask)
        corners = np.array(annotation.corners, np.float32)
        return trace_outline(rasterize_corners(corners, annotation.image.shape))
