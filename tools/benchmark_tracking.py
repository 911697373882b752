"""The tracking parts of tools/benchmark.py. Each takes the parsed options and prints a table."""

import json
import sys
from argparse import Namespace
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from statistics import median
from typing import Any

from benchmark_inputs import OBJECT_CLIPS, write_long_video, write_scaled_clip
from benchmark_tracking_peers import PEER_NAMES, read_peer_scores, time_peer
from measure import COINKERAS_COMMAND, TOOLS_DIRECTORY, print_table, run_coinkeras, run_process

from coinkeras.data.datasets.clips import read_flip_clip
from coinkeras.data.track_results import format_mask_name

# The number of fine-tuning steps does not change the thesis network's time per frame.
THESIS_OVERRIDES = ("preset=thesis", "views=1", "steps=1", "end=6")
# By title: (data directory, overrides of `coinkeras evaluate`).
EVALUATIONS = {
    "flips": ("flips", ["dataset=flips"]),
    "flips, obverse only": ("flips", ["dataset=flips", "obverse_only=true"]),
    "flips, boxes": ("flips", ["dataset=flips", "boxes=true"]),
    "real": ("real", ["dataset=real"]),
    "real, obverse only": ("real", ["dataset=real", "obverse_only=true"]),
    "DAVIS": ("DAVIS", ["dataset=davis"]),
}


def report_speed(options: Namespace) -> None:
    """Time each preset at each size and on each object, with the peers and the thesis network."""
    peer_sizes = options.peer_sizes if options.peer_python else []
    peers = {input_size: time_peer(options, input_size) for input_size in peer_sizes}
    flips = options.data / "flips"
    thesis = _time_track_command(options, flips / OBJECT_CLIPS["large"], *THESIS_OVERRIDES)
    clips = {
        (size, kind): _call_in_subprocess(
            write_scaled_clip, flips / OBJECT_CLIPS[kind], size, options.output / f"{size}-{kind}"
        )
        for size in options.sizes
        for kind in options.objects
    }
    rows = []
    for preset in options.presets:
        command = [sys.executable, TOOLS_DIRECTORY / "benchmark_step.py", preset, *clips.values()]
        step_times = json.loads(run_process(command).stdout)
        for ((size, kind), directory), step in zip(clips.items(), step_times, strict=True):
            row = {"tracker": preset, "size": size, "object": kind}
            row |= _time_track_command(options, directory, f"preset={preset}")
            for input_size, peer in peers.items():
                row[f"× SAM 2 at {input_size} px"] = row["frames/s"] / peer[size]["frames/s"]
            if size == "480p":
                row["× thesis"] = row["frames/s"] / thesis["frames/s"]
            row |= {"Python ms": step["python_ms"], "SavedModel ms": step["export_ms"]}
            rows.append(row | {"SavedModel / Python": step["export_ms"] / step["python_ms"]})
    rows.append({"tracker": "thesis, 1 step of adaptation", "size": "480p"} | thesis)
    for input_size, peer in peers.items():
        rows += [{"tracker": PEER_NAMES[input_size], "size": size} | peer[size] for size in peer]
    print_table(rows)


def report_accuracy(options: Namespace) -> None:
    """Run `coinkeras evaluate` for each preset, and add the peers' cached J scores."""
    rows = []
    for preset in options.presets:
        for title, (directory, overrides) in EVALUATIONS.items():
            output = options.output / "scores" / f"{Path(preset).name}, {title}"
            arguments = [*overrides, f"data.root={options.data / directory}", f"preset={preset}"]
            summary, _ = run_coinkeras("evaluate", output, *arguments)
            row = {"tracker": preset, "data": title, "clips": len(summary["clips"])}
            row |= summary["mean"]
            if "side_accuracy" in row:
                row["worst side"] = min(clip["side_accuracy"] for clip in summary["clips"].values())
            rows.append(row)
    print_table(rows + read_peer_scores(options))


def report_memory(options: Namespace) -> None:
    """Measure peak memory and frame rate on a long video and on its first tenth."""
    source = options.data / "flips" / OBJECT_CLIPS["large"]
    video, mask = _call_in_subprocess(
        write_long_video, source, options.long_frames, options.output / "long"
    )
    rows = []
    for frame_count in (options.long_frames // 10, options.long_frames):
        overrides = f"video={video}", f"obverse.mask={mask}", f"end={frame_count}"
        summary, process = run_coinkeras("track", options.output / "tracked", *overrides)
        rows.append({"frames": frame_count, "frames/s": summary["fps"], "peak MB": process.peak_mb})
    rows[1]["× the short run's peak"] = rows[1]["peak MB"] / rows[0]["peak MB"]
    print_table(rows)


def report_response_times(options: Namespace) -> None:
    """Time the commands that load no model."""
    clip = options.data / "flips" / OBJECT_CLIPS["large"]
    video, mask = clip / "video.mp4", clip / format_mask_name(0)
    valid_overrides = [f"video={video}", f"obverse.mask={mask}", "output=unused"]
    cases = {
        "--help": (["--help"], 0),
        "track --help": (["track", "--help"], 0),
        "zoo": (["zoo"], 0),
        "a misspelled option": (["track", "vidoe=a.mp4"], 1),
        "a frame index out of range": (["track", *valid_overrides, "obverse.frame=9999"], 1),
    }
    rows = []
    for title, (arguments, expected_status) in cases.items():
        command = [*COINKERAS_COMMAND, *arguments]
        seconds = median(run_process(command, expected_status).wall_s for _ in range(3))
        rows.append({"command": title, "seconds": seconds})
    print_table(rows)


def _call_in_subprocess[Result](function: Callable[..., Result], *arguments: Any) -> Result:
    """Call `function` without raising this process's peak memory (see `measure.run_process`)."""
    with ProcessPoolExecutor(1) as pool:
        return pool.submit(function, *arguments).result()


def _time_track_command(options: Namespace, clip_directory: Path, *overrides: str) -> dict:
    """Return the frame rate, set-up time and peak memory of `coinkeras track` on a flip clip."""
    arguments = [f"video={clip_directory / 'video.mp4'}", "pictures=false", *overrides]
    for side, index in read_flip_clip(clip_directory).prompt_frames.items():
        mask = clip_directory / format_mask_name(index)
        arguments += [f"{side}.mask={mask}", f"{side}.frame={index}"]
    summary, process = run_coinkeras("track", options.output / "tracked", *arguments)
    return {"frames/s": summary["fps"], "set-up s": summary["setup_s"], "peak MB": process.peak_mb}
