"""The tracking benchmark's peers: SAM 2.1-tiny's video model at two input sizes."""

import json
import tempfile
from argparse import Namespace
from collections.abc import Iterable, Mapping
from pathlib import Path
from statistics import fmean

import cv2
import numpy as np
from benchmark_inputs import OBJECT_CLIPS, SIZES, write_png
from measure import TOOLS_DIRECTORY, ProcessResult, print_table, run_process

from coinkeras.data.datasets.clip import Clip
from coinkeras.data.datasets.clips import read_clips, read_flip_clip
from coinkeras.data.masks import read_labels
from coinkeras.data.track_results import format_mask_name
from coinkeras.data.video import Video
from coinkeras.evaluation.mask_metrics import compute_region_similarity

# Both by the peer's input size in pixels.
PEER_NAMES = {1024: "SAM 2.1-tiny at 1024 px", 512: "SAM 2.1-tiny at 512 px"}
CACHE_DIRECTORIES = {1024: "peer", 512: "peer-512"}
# The peer's time per frame grows until its memory bank holds this many frames.
WARMUP_FRAME_COUNT = 7
TIMED_FRAME_COUNT = 2


def time_peer(options: Namespace, input_size: int) -> dict[str, dict]:
    """Time a peer at every video size, in one process, after its memory bank is full.

    Args:
        options: The parsed options of tools/benchmark.py.
        input_size: A key of `PEER_NAMES`.

    Returns:
        The frame rate, set-up time and peak memory, by video size.
    """
    clip = read_flip_clip(options.data / "flips" / OBJECT_CLIPS["large"])
    sizes = ["480p"] * WARMUP_FRAME_COUNT
    sizes += [size for size in options.sizes for _ in range(TIMED_FRAME_COUNT)]
    frames = Video(clip.video).frames(end=len(sizes))
    images = (cv2.resize(frame.image, SIZES[sizes[frame.index]]) for frame in frames)
    with tempfile.TemporaryDirectory() as directory:
        process = _run_peer(options, input_size, images, {0: clip.read_mask(0)}, Path(directory))
    report = json.loads(process.stdout)
    timings = list(zip(sizes, report["frame_s"], strict=True))[WARMUP_FRAME_COUNT:]
    return {
        size: {
            "frames/s": 1 / fmean(seconds for frame_size, seconds in timings if frame_size == size),
            "set-up s": report["setup_s"] + report["frame_s"][0],
            "peak MB": process.peak_mb,
        }
        for size in options.sizes
    }


def report_peer_accuracy(options: Namespace) -> None:
    """Compute each peer's J on the flip clips that have no cached score, and print the means."""
    clips = read_clips("flips", options.data / "flips", "", options.clips)
    for input_size in options.peer_sizes:
        cache_directory = options.output / CACHE_DIRECTORIES[input_size]
        cache_directory.mkdir(parents=True, exist_ok=True)
        for name, clip in clips.items():
            if not (path := cache_directory / f"{name}.json").exists():
                path.write_text(json.dumps({"J": _compute_peer_j(options, input_size, clip)}))
    print_table(read_peer_scores(options))


def read_peer_scores(options: Namespace) -> list[dict]:
    """Read the scores that `report_peer_accuracy` has cached.

    Args:
        options: The parsed options of tools/benchmark.py.

    Returns:
        A table row with the mean J for each peer that has at least one score.
    """
    rows = []
    for input_size, name in PEER_NAMES.items():
        paths = (options.output / CACHE_DIRECTORIES[input_size]).glob("*.json")
        if scores := [json.loads(path.read_text())["J"] for path in paths]:
            rows.append(
                {"tracker": name, "data": "flips", "clips": len(scores), "J": fmean(scores)}
            )
    return rows


def _compute_peer_j(options: Namespace, input_size: int, clip: Clip) -> float:
    """Return the peer's mean J. It gets the presets' mask prompts, each on its own frame."""
    prompts = {index: clip.read_mask(index) for index in clip.prompt_frames.values()}
    images = (frame.image for frame in Video(clip.video).frames())
    with tempfile.TemporaryDirectory() as directory:
        _run_peer(options, input_size, images, prompts, Path(directory))
        return fmean(
            compute_region_similarity(
                read_labels(Path(directory, format_mask_name(index))) > 0, clip.read_mask(index)
            )
            for index in clip.scored_frames
            if index not in prompts
        )


def _run_peer(
    options: Namespace,
    input_size: int,
    images: Iterable[np.ndarray],
    prompts: Mapping[int, np.ndarray],
    directory: Path,
) -> ProcessResult:
    """Write the inputs into the empty `directory` and run the peer, which writes masks/ there."""
    for name, arrays in {"frames": enumerate(images), "prompts": prompts.items()}.items():
        for index, pixels in arrays:
            write_png(pixels, directory / name / Path(format_mask_name(index)).name)
    script = TOOLS_DIRECTORY / "peer_sam2_video.py"
    directories = [directory / name for name in ("frames", "prompts", "masks")]
    return run_process([options.peer_python, script, *directories, input_size])
