"""Time a frame through `Tracker.step` and through the SavedModel, for tools/benchmark.py.

    python tools/benchmark_step.py PRESET CLIP_DIRECTORY ...

Prints JSON: for each clip, the median milliseconds per frame of each, excluding decoding. The two
alternate frame by frame, so that system load affects both equally.
"""

import json
import statistics
import sys
import tempfile
import time
from pathlib import Path

import coinkeras
from coinkeras.data.datasets.clips import read_flip_clip
from coinkeras.data.video import Video

FRAME_COUNT = 40


def _time_clip(preset: str, clip_directory: Path) -> dict[str, float]:
    import tensorflow as tf

    from coinkeras.export.tracker import export_tracker

    clip = read_flip_clip(clip_directory)
    video = Video(clip.video)
    images = video.pick(set(clip.prompt_frames.values()))
    prompts = {
        side: (images[index], clip.read_mask(index)) for side, index in clip.prompt_frames.items()
    }
    tracker = coinkeras.Tracker.from_preset(preset, **prompts)
    python_times, export_times, state = [], [], tf.constant([b""])
    with tempfile.TemporaryDirectory() as export_directory:
        model = tf.saved_model.load(
            export_tracker(tracker, export_directory, prompts["obverse"][0])
        )
        for frame in video.frames(end=FRAME_COUNT):
            python_start = time.perf_counter()
            tracker.step(frame.image)
            export_start = time.perf_counter()
            outputs = model.signatures["track_raw"](
                image=tf.constant(frame.image[None]), state_bytes=state
            )
            state = outputs["state_bytes"]
            outputs["mask"].numpy()
            python_times.append(export_start - python_start)
            export_times.append(time.perf_counter() - export_start)
    return {
        "python_ms": 1000 * statistics.median(python_times),
        "export_ms": 1000 * statistics.median(export_times),
    }


if __name__ == "__main__":
    print(
        json.dumps(
            [_time_clip(sys.argv[1], Path(clip_directory)) for clip_directory in sys.argv[2:]]
        )
    )
