"""Time a scene through `Detector.detect` and through the SavedModel, for tools/benchmark.py.

    python tools/benchmark_detect_call.py PRESET TARGETS SCENE_DIRECTORY ...

Prints JSON: for each directory, the mean seconds per scene of each, excluding decoding. The two
alternate, so that system load affects both equally.
"""

import json
import sys
import tempfile
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from statistics import fmean
from timeit import timeit

import numpy as np

from coinkeras.data.images import list_images, read_image
from coinkeras.jobs.detector_request import DetectorRequest, load_detector


def _time_scenes(calls: Mapping[str, Callable], directory: str) -> dict[str, float]:
    seconds = {name: [] for name in calls}
    for scene in map(read_image, list_images(directory)):
        for name, call in calls.items():
            seconds[name].append(timeit(partial(call, scene), number=1))
    return {name: fmean(times) for name, times in seconds.items()}


def main(preset: str, targets: str, *scene_directories: str) -> None:
    detector = load_detector(DetectorRequest(targets=Path(targets), preset=preset))

    import tensorflow as tf

    from coinkeras.export.detector import export_detector

    with tempfile.TemporaryDirectory() as export_directory:
        model = tf.saved_model.load(export_detector(detector, export_directory))

        def call_saved_model(scene: np.ndarray) -> np.ndarray:
            return model.signatures["detect_raw"](image=tf.constant(scene[None]))["boxes"].numpy()

        call_saved_model(np.zeros((64, 64, 3), np.uint8))  # The first call optimizes the graph.
        calls = {"Python s": detector.detect, "SavedModel s": call_saved_model}
        print(json.dumps([_time_scenes(calls, directory) for directory in scene_directories]))


if __name__ == "__main__":
    main(*sys.argv[1:])
