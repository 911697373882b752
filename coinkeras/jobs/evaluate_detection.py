"""Score a detection preset on a dataset of labeled scenes."""

import math
import time
from dataclasses import replace
from itertools import chain
from statistics import median
from typing import Any

from coinkeras.common.progress import show_progress
from coinkeras.common.storage.scratch_directory import create_scratch_directory
from coinkeras.data.datasets.avd import BUCKET_IMAGE_AREA
from coinkeras.data.datasets.dataset import TARGETS_DIRECTORY, Dataset
from coinkeras.data.datasets.instance_views import write_instance_views
from coinkeras.data.datasets.reader import find_layout, read_dataset
from coinkeras.data.images import read_image
from coinkeras.data.output_directory import SUMMARY_FILE, OutputDirectory
from coinkeras.data.targets import list_targets
from coinkeras.detection.presets import resolve_detector_config
from coinkeras.errors import InputError, format_suggestion
from coinkeras.evaluation.box_metrics import compute_box_metrics
from coinkeras.jobs.detections_file import DETECTIONS_FILE, open_detections_file
from coinkeras.jobs.detector_request import DetectorRequest, prepare_detector
from coinkeras.jobs.device import report_device
from coinkeras.jobs.evaluate_request import TRACKING_ONLY_OPTIONS, EvaluateRequest


def evaluate_detection(request: EvaluateRequest) -> dict[str, Any]:
    """Write detections.json and summary.json.

    The views are in the dataset's `targets/` or, without it, are cropped from labeled instances.

    Args:
        request: The dataset, the detector's options and the output directory.

    Returns:
        The content of summary.json, with the metrics under "figures", and what was read and
        skipped under "data".
    """
    dataset, view_sources = read_scored_scenes(request), None
    detector_config = resolve_detector_config(request.preset, **request.overrides)
    overrides = {**request.overrides, "threshold": 0}  # Average precision needs every detection.
    with create_scratch_directory() as view_directory:
        if not (targets := dataset.root / TARGETS_DIRECTORY).is_dir():
            targets = view_directory
            dataset, view_sources = write_instance_views(dataset, targets)
        view_paths = list_targets(targets)
        dataset = dataset.select_targets(view_paths)
        create_detector = prepare_detector(
            DetectorRequest(targets=targets, preset=request.preset, overrides=overrides)
        )
        input_paths = chain(dataset.files, *view_paths.values())
        output = OutputDirectory(request.output, [DETECTIONS_FILE, SUMMARY_FILE], input_paths)
        detector = create_detector()
    scenes, detections, durations_s = dataset.scenes, [], []
    with output, open_detections_file(output) as add_detections:
        device = report_device()
        for scene in show_progress(scenes, "detecting", len(scenes), "scene"):
            start_time = time.perf_counter()
            detections.append(detector.detect(read_image(scene.path)))
            durations_s.append(time.perf_counter() - start_time)
            add_detections(scene.path.name, detections[-1])
        config, labels = request.serialize(detector_config), [scene.labels for scene in scenes]
        image_area = math.prod(scenes[0].size or ())
        area_scale = BUCKET_IMAGE_AREA / image_area if dataset.layout == "avd" else 1
        summary = {
            "scenes": len(scenes),
            "figures": compute_box_metrics(
                labels, detections, detector_config.threshold, area_scale
            ),
            "median_scene_s": median(durations_s),
            "data": dataset.summarize() | ({"view_sources": view_sources} if view_sources else {}),
            "device": device,
            "config": {k: v for k, v in config.items() if k not in TRACKING_ONLY_OPTIONS},
        }
        output.write_summary(summary)
    return summary


def read_scored_scenes(request: EvaluateRequest) -> Dataset:
    """Read the scenes to score.

    Args:
        request: Its `clips` names AVD's rooms, in any split, or image stems; empty selects all.

    Returns:
        The dataset with those scenes.
    """
    root, clips = request.data.root, set(request.clips)
    is_avd = find_layout(root) == "avd"
    dataset = read_dataset(root, "all" if is_avd and clips else request.data.split, request.dataset)
    if not dataset.scenes:
        raise InputError(
            f"{root} has mask images ({dataset.layout}), which label no targets. "
            "Export it as COCO, or score a tracker on it."
        )
    if not clips:
        return dataset
    names = [x.path.parent.parent.name if is_avd else x.path.stem for x in dataset.scenes]
    if unknown_names := clips - set(names):
        name = min(unknown_names)
        if is_avd:
            raise InputError(f"{root} has no scene {name!r}. {format_suggestion(name, names)}")
        raise InputError(f"{root} has no image {name!r}. Name it without its suffix.")
    return replace(
        dataset, scenes=[x for x, name in zip(dataset.scenes, names, strict=True) if name in clips]
    )
