"""The detection parts of tools/benchmark.py: the presets against SIFT and SAM + DINOv2."""

import itertools
import json
import shutil
import sys
from argparse import Namespace
from pathlib import Path
from statistics import fmean

import numpy as np
from benchmark_inputs import SIZES
from measure import TOOLS_DIRECTORY, print_table, run_coinkeras, run_process
from PIL import Image, ImageOps

from coinkeras.data.datasets.dataset import TARGETS_DIRECTORY
from coinkeras.data.datasets.reader import read_dataset
from coinkeras.data.images import list_images
from coinkeras.data.targets import list_targets
from coinkeras.detection.result import Detections
from coinkeras.evaluation.box_metrics import compute_box_metrics

DATASETS = ("lmo", "candy")
TARGET_SOURCES = ("lmo/targets", "candy/targets", "train/multiview", "train/coin-faces")
SIFT, SAM = "SIFT", "SAM + DINOv2"
TIMED_SCENE_COUNTS = {"480p": 4, "1080p": 1, "4K": 1}
MEMORY_SCENE_COUNTS = (10, 100)


def _write_targets(options: Namespace, count: int) -> Path:
    """Write `count` single-view targets: each object's first view, then its second, and so on."""
    objects = [
        views for source in TARGET_SOURCES for views in list_targets(options.data / source).values()
    ]
    views = (paths[index % len(paths)] for index in itertools.count() for paths in objects)
    directory = options.output / f"targets{count}"
    for index, view in enumerate(itertools.islice(views, count)):
        (directory / str(index)).mkdir(parents=True, exist_ok=True)
        shutil.copyfile(view, directory / str(index) / view.name)
    return directory


def _write_scenes(options: Namespace, size: str, count: int) -> Path:
    """Write `count` scenes of lmo, scaled to the height of `SIZES[size]`."""
    sources = list_images(options.data / "lmo/scenes")
    directory = options.output / f"scenes{count}-{size}"
    directory.mkdir(parents=True, exist_ok=True)
    for index in range(count):
        scene = Image.open(sources[7 * index % len(sources)])
        ImageOps.contain(scene, SIZES[size]).save(directory / f"{index}.jpg", quality=92)
    return directory


def _get_peer_commands(options: Namespace) -> dict[str, list]:
    sam = (
        {SAM: [options.peer_python, TOOLS_DIRECTORY / "peer_sam_dino.py"]}
        if options.peer_python
        else {}
    )
    return {SIFT: [sys.executable, TOOLS_DIRECTORY / "peer_sift.py"]} | sam


def _time_peer(options: Namespace, name: str, scenes: list[Path], targets: Path) -> dict:
    process = run_process([*_get_peer_commands(options)[name], targets, *scenes])
    report = json.loads(process.stdout)
    seconds = fmean(report["scene_s"])
    return {"s/scene": seconds, "set-up s": report["setup_s"], "peak MB": process.peak_mb}


def _time_detect_command(options: Namespace, preset: str, scenes: Path, targets: Path) -> dict:
    """Return the time per scene, set-up time and peak memory of `coinkeras detect`."""
    overrides = f"scenes={scenes}", f"targets={targets}", f"preset={preset}", "pictures=false"
    summary, process = run_coinkeras("detect", options.output / "detected", *overrides)
    seconds = summary["detect_s"] / summary["scenes"]
    return {"s/scene": seconds, "set-up s": summary["setup_s"], "peak MB": process.peak_mb}


def report_speed(options: Namespace) -> None:
    """Time each preset and SIFT, at each size and with each index of targets.

    SAM takes a minute per scene, so it is timed once, on the smallest case, which favors it.
    """
    scenes = {
        size: _write_scenes(options, size, TIMED_SCENE_COUNTS[size]) for size in options.sizes
    }
    targets = {count: _write_targets(options, count) for count in options.targets}
    rows = {}
    for count, directory in targets.items():
        for preset in options.presets:
            script = sys.executable, TOOLS_DIRECTORY / "benchmark_detect_call.py"
            call_times = json.loads(
                run_process([*script, preset, directory, *scenes.values()]).stdout
            )
            for size, call_time in zip(scenes, call_times, strict=True):
                rows[preset, size, count] = (
                    _time_detect_command(options, preset, scenes[size], directory) | call_time
                )
        for size in scenes:
            rows[SIFT, size, count] = _time_peer(
                options, SIFT, list_images(scenes[size]), directory
            )
    if options.peer_python:
        size, count = min(scenes, key=SIZES.get), min(targets)
        sam = _time_peer(options, SAM, list_images(scenes[size])[:1], targets[count])
        for row in rows.values():
            row[f"× {SAM}"] = sam["s/scene"] / row["s/scene"]
        rows[SAM, size, count] = sam
    names = ("detector", "size", "targets")
    print_table([dict(zip(names, case, strict=True)) | row for case, row in rows.items()])


def _compute_peer_ap(options: Namespace, name: str, dataset: str) -> dict[str, float]:
    """Return the AP, from cached detections. SAM gets every `--peer-every`-th scene only."""
    scene_stride = options.peer_every if name == SAM else 1
    scenes = read_dataset(options.data / dataset, "val").scenes[::scene_stride]
    cache_path = options.output / f"{name.split()[0]}-{dataset}-{scene_stride}.json"
    if not cache_path.exists():
        paths = [options.data / dataset / TARGETS_DIRECTORY, *(scene.path for scene in scenes)]
        options.output.mkdir(parents=True, exist_ok=True)
        cache_path.write_text(run_process([*_get_peer_commands(options)[name], *paths]).stdout)
    detections = []
    for rows in json.loads(cache_path.read_text())["found"]:
        ranked = sorted(rows, key=lambda row: -row[2])
        names, boxes, scores = ([row[column] for row in ranked] for column in range(3))
        detections.append(Detections(np.array(boxes), np.array(scores), names))
    return compute_box_metrics([scene.labels for scene in scenes], detections, threshold=0)


def _compute_preset_ap(options: Namespace, preset: str, dataset: str) -> dict[str, float]:
    output = options.output / "scores" / f"{Path(preset).name}, {dataset}"
    overrides = "dataset=coco", f"data.root={options.data / dataset}", f"preset={preset}"
    return run_coinkeras("evaluate", output, *overrides)[0]["figures"]


def report_accuracy(options: Namespace) -> None:
    """Compute the AP of each preset and peer on lmo and candy."""
    methods = dict.fromkeys(_get_peer_commands(options), _compute_peer_ap) | dict.fromkeys(
        options.presets, _compute_preset_ap
    )
    rows = []
    for name, compute_ap in methods.items():
        metrics = {dataset: compute_ap(options, name, dataset) for dataset in DATASETS}
        columns = itertools.product(DATASETS, ("AP50", "AP"))
        rows.append(
            {"detector": name}
            | {f"{dataset} {key}": metrics[dataset][key] for dataset, key in columns}
        )
    print_table(rows)


def report_memory(options: Namespace) -> None:
    """Measure the first preset's peak memory for each of `MEMORY_SCENE_COUNTS`."""
    targets, rows = _write_targets(options, 4), []
    for count in MEMORY_SCENE_COUNTS:
        scenes = _write_scenes(options, "480p", count)
        rows.append(
            {"scenes": count} | _time_detect_command(options, options.presets[0], scenes, targets)
        )
    print_table(rows)
