"""Detect targets in images or in a video, and write the results incrementally."""

import time
from contextlib import ExitStack, closing
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from coinkeras.data.output_directory import SUMMARY_FILE, OutputDirectory
from coinkeras.data.targets import list_targets
from coinkeras.data.video import Video
from coinkeras.detection.target_store import TARGETS_SUFFIX
from coinkeras.errors import InputError
from coinkeras.jobs.detections_file import DETECTIONS_FILE
from coinkeras.jobs.detector_request import DetectorRequest, prepare_detector
from coinkeras.jobs.device import report_device
from coinkeras.jobs.label_writer import (
    list_label_patterns,
)
from coinkeras.jobs.scene_io import WriteScene, open_scene_writer, open_scenes, read_scenes
from coinkeras.visualization.video_writer import OVERLAY_FILE

if TYPE_CHECKING:
    from coinkeras.detection.detector import Detector

TARGETS_FILE = f"targets{TARGETS_SUFFIX}"


@dataclass(frozen=True, kw_only=True)
class DetectRequest(DetectorRequest):
    """A detector, and the scenes to run it on.

    Attributes:
        scenes: An image, a directory of images, or a video.
        output: The output directory.
        pictures: Whether to draw each scene with its boxes.
        save_targets: Whether to write targets.safetensors, which targets= accepts.
        formats: Also write labels for other tools: any of [coco,yolo,csv].
    """

    scenes: Path
    output: Path
    pictures: bool = True
    save_targets: bool = False
    formats: tuple[Literal["coco", "yolo", "csv"], ...] = ()


def detect_scenes(request: DetectRequest) -> dict[str, Any]:
    """Detect in every scene, and write the results.

    Args:
        request: The detector, the scenes and the output directory.

    Returns:
        The content of summary.json. "skipped" has the error message of each unreadable scene.
    """
    source = open_scenes(request.scenes, has_stem_labels="yolo" in request.formats)
    is_video = isinstance(source, Video)
    create_detector = prepare_detector(request)
    patterns = [DETECTIONS_FILE, SUMMARY_FILE, OVERLAY_FILE if is_video else "drawn/*"]
    patterns += [TARGETS_FILE] * request.save_targets + list_label_patterns(
        request.formats, is_video
    )
    is_saved_file = request.targets.suffix == TARGETS_SUFFIX
    views = [] if is_saved_file else chain(*list_targets(request.targets).values())
    output = OutputDirectory(request.output, patterns, [request.scenes, request.targets, *views])

    import coinkeras.detection.detector  # noqa: F401  Importing TensorFlow is not setup time.

    start_time = time.perf_counter()
    detector = create_detector()
    detector.detect(np.zeros((64, 64, 3), np.uint8))  # Traces the graph.
    summary: dict[str, Any] = {
        "scenes": 0,
        "detections": 0,
        "setup_s": time.perf_counter() - start_time,
        "detect_s": 0.0,
        "complete": False,
        "skipped": [],
        "targets": detector.targets,
        "config": request.serialize(detector.graph.config),
    }
    with output:
        summary["device"] = report_device()
        try:
            if request.save_targets:
                detector.save_targets(output.register_path(TARGETS_FILE))
            with ExitStack() as stack:
                write_scene = open_scene_writer(
                    source,
                    detector.targets,
                    output,
                    stack,
                    formats=request.formats,
                    has_drawings=request.pictures,
                )
                error = _search_scenes(detector, source, write_scene, summary)
            if error:
                raise error
            summary["complete"] = True
        finally:
            output.write_summary(summary)
    return summary


def _search_scenes(
    detector: Detector, source: Video | list[Path], write_scene: WriteScene, summary: dict[str, Any]
) -> BaseException | None:
    """Count in `summary`. An early end is returned, so that the writers can finish their files."""
    start_time = time.perf_counter()
    try:
        with closing(read_scenes(source, summary["skipped"])) as scenes:
            for scene in scenes:
                detections = detector.detect(scene.image)
                summary["scenes"] += 1
                summary["detections"] += len(detections)
                summary["detect_s"] += time.perf_counter() - start_time
                write_scene(scene, detections)
                start_time = time.perf_counter()
    except (KeyboardInterrupt, InputError) as error:
        return error
    return None
