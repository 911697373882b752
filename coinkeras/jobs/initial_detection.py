"""Locate objects whose prompt images are not frames of the video."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from coinkeras.data.annotation import Annotation
from coinkeras.data.live_video import LiveVideo
from coinkeras.data.video import Video
from coinkeras.jobs.monitor import JobMonitor
from coinkeras.jobs.schedule import FrameRange

# The score threshold is low because the tracker verifies the box itself.
SCORE_THRESHOLD = 0.05
MAX_SEARCHED_FRAMES = 32
MIN_FRAME_STRIDE = 5


class FrameDetection(NamedTuple):
    """A detection's score, its frame index, and its (x, y, width, height) in pixels."""

    score: float
    frame_index: int
    box: Sequence[float]


def find_best_detections(
    objects: Mapping[str, Sequence[Annotation]],
    video: Video | LiveVideo,
    frame_range: FrameRange,
    monitor: JobMonitor,
) -> dict[str, FrameDetection]:
    """Run the detector on at most `MAX_SEARCHED_FRAMES` frames, evenly spaced over the range.

    Args:
        objects: Each object's annotations of separate images.
        video: The video. Of a live one, only the first frame is searched.
        frame_range: The frames to search.
        monitor: Receives the progress, and may cancel.

    Returns:
        The highest-scoring detection of each object that has any.
    """
    if not objects:
        return {}
    from coinkeras.detection.detector import Detector

    detector = Detector.from_preset(threshold=SCORE_THRESHOLD)
    for name, annotations in objects.items():
        detector.add_target(name, annotations)
    if isinstance(video, LiveVideo):
        indices, read_frame = range(1), lambda _: video.first_frame
    else:
        start, end = frame_range.start, min(video.count_frames(), frame_range.end or 10**18)
        stride = max(MIN_FRAME_STRIDE, -((start - end) // MAX_SEARCHED_FRAMES))
        indices, read_frame = range(start, end, stride), video.read_frame
    best: dict[str, FrameDetection] = {}
    for index in monitor.iterate_stage(indices, "detecting", len(indices)):
        detections = detector.detect(read_frame(index).image)
        for name, box, score in zip(
            detections.targets, detections.boxes, detections.scores, strict=True
        ):
            if name not in best or score > best[name].score:
                best[name] = FrameDetection(float(score), index, tuple(box.tolist()))
    return best
