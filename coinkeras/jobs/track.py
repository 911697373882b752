"""Track a video end to end: validate the inputs, adapt to the objects, and write the results."""

from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from coinkeras import zoo
from coinkeras.data.images import read_bytes
from coinkeras.data.live_video import LiveVideo, is_live_source
from coinkeras.data.output_directory import OutputDirectory
from coinkeras.data.prompt_annotations import group_prompts, read_annotations
from coinkeras.data.prompts import FrameIndex, PromptConfig
from coinkeras.data.prompts_file import PromptsByObject, read_prompts_file
from coinkeras.data.video import Video
from coinkeras.errors import InputError
from coinkeras.jobs.device import report_device
from coinkeras.jobs.label_writer import list_label_patterns
from coinkeras.jobs.monitor import JobMonitor
from coinkeras.jobs.schedule import FrameRange
from coinkeras.jobs.track_job import NAMED_RESULT_PATTERNS, RESULT_PATTERNS, TrackOutputRequest
from coinkeras.jobs.track_setup import (
    SegmentAnnotation,
    add_mask,
    prepare_track_job,
    warm_up_tracker,
)
from coinkeras.jobs.tracker_request import TrackerRequest, open_video


@dataclass(frozen=True, kw_only=True)
class TrackRequest(TrackOutputRequest, TrackerRequest):
    """A tracker, its objects, and the frame range to run it on.

    Attributes:
        video: A video file, a directory of frames, a camera index, a stream URL or a pipe.
        prompts: A JSON file with the prompts of named objects, in place of obverse and reverse.
        start: The index of the first frame to track.
        end: The exclusive end of the frame range; null is the end of the video.
        formats: Also write labels for other tools: any of [coco,yolo].
    """

    prompts: Path | None = None
    start: FrameIndex = 0
    end: FrameIndex | None = None
    formats: tuple[Literal["coco", "yolo"], ...] = ()

    def read_prompts(self) -> PromptsByObject:
        """Return each object's prompts, from `prompts` or else from `obverse` and `reverse`."""
        if self.prompts is None:
            return super().read_prompts()
        if self.obverse != PromptConfig() or self.reverse != PromptConfig():
            raise InputError("prompts= replaces obverse.* and reverse.*. Keep one of them.")
        if not (objects := read_prompts_file(self.prompts)):
            raise InputError(f'{self.prompts} has no objects. Add one to "objects".')
        return objects


def track_video(
    request: TrackRequest,
    monitor: JobMonitor | None = None,
    segment: SegmentAnnotation | None = None,
) -> dict[str, Any]:
    """Write all results. Those of an earlier run are kept until the tracker has loaded.

    Args:
        request: The video, the prompts, the tracker's options and the output directory.
        monitor: Callbacks and cancellation. Cancelling during the setup raises `JobCancelled`.
        segment: Converts a box or points to a mask, for a caller that caches such masks.

    Returns:
        The content of summary.json.
    """
    if request.end is not None and request.end <= request.start:
        raise InputError(f"end={request.end} leaves no frame after start={request.start}.")
    zoo.read_weights(request.resolve_tracker_config().checkpoint)
    objects, is_named = request.read_prompts(), request.prompts is not None
    prompt_paths = [path for xs in objects.values() for x in xs for path in x.get_paths().values()]
    output = OutputDirectory(
        request.output,
        [
            *(NAMED_RESULT_PATTERNS if is_named else RESULT_PATTERNS),
            *list_label_patterns(request.formats, is_video=True),
        ],
        [Path(request.video), request.textures, request.prompts, *prompt_paths],
    )
    with ExitStack() as stack:
        video: Video | LiveVideo
        if is_live_source(str(request.video)):
            video = stack.enter_context(closing(_open_live_video(request, objects)))
        else:
            video = open_video(request, objects)
            video.check_index(request.start)
        annotations = read_annotations(video, objects, request.prompts)
        if segment:
            annotations = {
                name: [x._replace(annotation=add_mask(x.annotation, segment)) for x in items]
                for name, items in annotations.items()
            }
        frame_range = FrameRange(request.start, request.end)
        job = prepare_track_job(request, video, annotations, frame_range, monitor)
        del annotations  # At 4K each one holds 33 MB.
        stack.enter_context(output)
        return job.write_results(
            output,
            request,
            report_device(),
            has_object_directories=is_named,
            formats=request.formats,
        )


def _open_live_video(request: TrackRequest, objects: PromptsByObject) -> LiveVideo:
    """Connect after the model has loaded, so that the object moves little after frame 0."""
    if request.start or any(prompt.frame for prompts in objects.values() for prompt in prompts):
        raise InputError(
            "A live video is tracked from its first frame. Remove start, and prompt frame 0 or a "
            "separate image; or record the video first."
        )
    for name, prompts in objects.items():  # Whatever needs no frame is validated before that.
        group_prompts(prompts, name, request.prompts)
        for path in (path for prompt in prompts for path in prompt.get_paths().values()):
            read_bytes(path)
    warm_up_tracker(request)
    return LiveVideo(str(request.video), request.fps)
