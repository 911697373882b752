"""Load a tracking session, adapt it to the annotated objects, and plan where their tracks start."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from coinkeras.common.progress import show_status
from coinkeras.data.annotation import Annotation
from coinkeras.data.live_video import LiveVideo
from coinkeras.data.masks import SIDES
from coinkeras.data.prompt_annotations import AnnotationsByObject, FrameAnnotation
from coinkeras.data.video import Video
from coinkeras.jobs.initial_detection import FrameDetection, find_best_detections
from coinkeras.jobs.monitor import JobMonitor
from coinkeras.jobs.schedule import FrameRange, Schedule
from coinkeras.jobs.track_job import TrackJob
from coinkeras.jobs.tracker_request import TrackerPresetRequest, select_textures
from coinkeras.tracking.presets import is_fine_tuned

type SegmentAnnotation = Callable[[Annotation], np.ndarray]


def prepare_track_job(
    request: TrackerPresetRequest,
    video: Video | LiveVideo,
    objects: AnnotationsByObject,
    frame_range: FrameRange = FrameRange(),  # noqa: B008  It is immutable.
    monitor: JobMonitor | None = None,
) -> TrackJob:
    """Import TensorFlow and adapt to the objects. Nothing is written.

    Args:
        request: The preset and its overrides.
        video: The video.
        objects: Each object's annotations, at most one on a frame.
        frame_range: The frames to track. Annotations outside it still describe their object.
        monitor: Callbacks and cancellation. Cancelling during the setup raises `JobCancelled`.

    Returns:
        The job.
    """
    monitor = monitor or JobMonitor()
    textures = select_textures(request, video, objects, frame_range)
    with show_status("Loading the model and adapting it to the prompts"):
        from coinkeras.tracking.session import TrackingSession

        start_time = time.perf_counter()
        objects = segment_sparse_prompts(objects)
        session = TrackingSession.from_preset(
            request.preset, textures=textures, **request.overrides
        )
        for name, items in objects.items():
            monitor.report_progress("adapting", len(session.names), len(objects))
            visible_items = [x for x in items if not x.annotation.absent]
            session.add_annotations(
                name, *([x.annotation for x in visible_items if x.side == side] for side in SIDES)
            )
    separate_images = {
        name: [x.annotation for x in items if x.side == SIDES[0] and not x.annotation.absent]
        for name, items in objects.items()
        if all(x.frame_index is None or x.annotation.absent for x in items)
    }
    detections = find_best_detections(separate_images, video, frame_range, monitor)
    schedules = {
        name: _create_schedule(items, frame_range, detections.get(name))
        for name, items in objects.items()
    }
    return TrackJob(
        session, schedules, video, frame_range, time.perf_counter() - start_time, monitor
    )


def warm_up_tracker(request: TrackerPresetRequest) -> None:
    """Load and trace the preset's shared graph, so that a later `prepare_track_job` is quick.

    Args:
        request: The preset and its overrides.
    """
    with show_status("Loading the model"):
        from coinkeras.tracking.session import TrackingSession

        if not is_fine_tuned(request.resolve_tracker_config().checkpoint):
            mask = np.pad(np.ones((32, 32), np.uint8), 16)
            session = TrackingSession.from_preset(request.preset, **request.overrides)
            session.add_annotations("warm-up", (np.dstack([mask * 255] * 3), mask))


def segment_sparse_prompts(objects: AnnotationsByObject) -> AnnotationsByObject:
    """Convert the boxes and points of all objects to masks, loading SAM 2.1 at most once.

    Args:
        objects: Each object's annotations.

    Returns:
        The same, with a mask wherever there was a box or points.
    """
    if not any(_is_sparse(x.annotation) for items in objects.values() for x in items):
        return objects  # A caller that has segmented them may still need the model.
    from coinkeras.tracking.builder import segment_annotation
    from coinkeras.tracking.segmentation.prompt_segmenter import release_model

    segmented = {
        name: [x._replace(annotation=add_mask(x.annotation, segment_annotation)) for x in items]
        for name, items in objects.items()
    }
    release_model()
    return segmented


def add_mask(annotation: Annotation, segment: SegmentAnnotation) -> Annotation:
    """Give an annotation of a box or points its mask.

    Args:
        annotation: One with a mask, with corners only, or of absence is returned unchanged.
        segment: Computes the mask.

    Returns:
        The annotation.
    """
    return replace(annotation, mask=segment(annotation)) if _is_sparse(annotation) else annotation


def _is_sparse(annotation: Annotation) -> bool:
    return annotation.mask is None and (annotation.box is not None or len(annotation.points) > 0)


def _create_schedule(
    items: Sequence[FrameAnnotation], frame_range: FrameRange, detection: FrameDetection | None
) -> Schedule:
    is_absent_by_index = {
        x.frame_index: x.annotation.absent
        for x in items
        if x.frame_index is not None and frame_range.includes_frame(x.frame_index)
    }
    absent_indices = {index for index, is_absent in is_absent_by_index.items() if is_absent}
    detected_boxes = {detection.frame_index: detection.box} if detection else {}
    start_indices = is_absent_by_index.keys() - absent_indices | detected_boxes.keys()
    indices = sorted((start_indices or {frame_range.start}) | absent_indices)
    return Schedule(indices, absent_indices, detected_boxes)
