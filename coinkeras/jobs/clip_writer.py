"""Save rendered frames and their truth as a clip that `coinkeras evaluate dataset=flips` reads."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from coinkeras.data.datasets.clips import TRUTH_COLUMNS
from coinkeras.data.mask_regions import get_border_pixels
from coinkeras.data.masks import SIDES, encode_labels
from coinkeras.data.output_directory import OutputDirectory
from coinkeras.data.track_results import MASKS_PATTERN, format_mask_name
from coinkeras.data.video import DEFAULT_FPS, Frame
from coinkeras.visualization.video_writer import write_h264

CLIP_FILES = ("video.mp4", MASKS_PATTERN, "truth.csv", "annotated.json", "scene.json")


def write_flip_clip(
    directory: Path,
    samples: Iterable[tuple[np.ndarray, np.ndarray, float]],
    quality: int = 20,
    fps: float = DEFAULT_FPS,
    prompt_frames: Mapping[str, int] | None = None,
    metadata: Mapping[str, Any] | None = None,
) -> None:
    """Write video.mp4, masks/, truth.csv and annotated.json.

    Args:
        directory: The clip's directory.
        samples: For each frame: RGB uint8 [H, W, 3], uint8 labels [H, W] (0 background,
            1 obverse, 2 reverse) and the tilt in degrees.
        quality: x264's constant rate factor; lower is better.
        fps: The video's frame rate.
        prompt_frames: The annotated frame of each side. By default it is the frame with the
            smallest tilt, preferring frames whose border does not cut the object.
        metadata: If given, the content of scene.json.
    """
    best_candidates: dict[str, tuple[bool, float, int]] = {}

    def write_truth(index: int, image: np.ndarray, labels: np.ndarray, tilt_deg: float) -> Frame:
        output.write_bytes(format_mask_name(index), encode_labels(labels))
        side = ("", *SIDES)[labels.max()]
        add_row([index, int(bool(side)), side, round(float(tilt_deg), 1)])
        candidate = bool(get_border_pixels(labels).any()), tilt_deg, index
        best_candidates[side] = min(best_candidates.get(side, candidate), candidate)
        return Frame(index, index / fps, image)

    with OutputDirectory(directory, CLIP_FILES) as output:
        with (
            output.open_table("truth.csv", TRUTH_COLUMNS) as add_row,
            output.write_through_temporary("video.mp4") as path,
        ):
            frames = (write_truth(index, *sample) for index, sample in enumerate(samples))
            write_h264(frames, path, fps, quality)
        if metadata is not None:
            output.write_json("scene.json", dict(metadata))
        if prompt_frames is None:
            prompt_frames = {side: index for side, (*_, index) in best_candidates.items() if side}
        output.write_json("annotated.json", dict(prompt_frames))
