"""A second run into a results directory of the release replaces exactly the release's files."""

import csv
import json
import os
from pathlib import Path

import numpy as np
from PIL import Image

LOCK_FILE_NAME = ".coinkeras-lock"


def list_files(directory):
    paths = [path for path in directory.rglob("*") if path.is_file()]
    return {path.relative_to(directory).as_posix() for path in paths} - {LOCK_FILE_NAME}


def add_user_files(directory, names):
    """Add the files `names`, and set the modification time of every file to 0."""
    for name in names:
        (directory / name).write_text(name)
    for name in list_files(directory):
        os.utime(directory / name, (0, 0))


def list_unmodified_files(directory):
    return {name for name in list_files(directory) if (directory / name).stat().st_mtime == 0}


def read_track(directory):
    masks = [np.array(Image.open(path)) for path in sorted(directory.glob("masks/*.png"))]
    rows = csv.DictReader((directory / "track.csv").read_text().splitlines())
    return masks, [row["side"] for row in rows]


def test_a_finished_run_tracks_as_a_preset_into_old_results(release_directory, run_command):
    directory, user_files = Path("results/track"), {"notes.txt", "masks/notes.txt"}
    expected_masks, expected_sides = read_track(directory)
    add_user_files(directory, user_files)

    prompt = ("video=coin/images", "obverse.mask=coin/masks/00000.png")
    options = ("preset=runs/finished", "end=4", "pictures=false")
    run_command("track", *prompt, *options, f"output={directory}")

    assert list_unmodified_files(directory) == user_files
    assert not list_files(directory) & {"masks/00004.png", "overlay.mp4", "timeline.png"}
    masks, sides = read_track(directory)
    assert sides == expected_sides[:4]
    for mask, expected_mask in zip(masks, expected_masks[:4], strict=True):
        union_area = np.logical_or(mask, expected_mask).sum()
        assert np.logical_and(mask, expected_mask).sum() >= 0.99 * union_area


def test_detect_replaces_old_results(release_directory, run_command):
    directory, user_files = Path("results/detect_accurate"), {"notes.txt"}
    add_user_files(directory, user_files)

    inputs = ("scenes=products/scenes/1.jpg", "targets=results/detect_fast/targets.safetensors")
    run_command("detect", *inputs, f"output={directory}")

    assert list_unmodified_files(directory) == user_files
    assert not list_files(directory) & {"drawn/0.jpg.jpg", "targets.safetensors"}
    [detection] = json.loads((directory / "detections.json").read_text())
    expected = json.loads(Path("results/detect_fast/detections.json").read_text())[-1]
    assert (detection["file_name"], detection["target"]) == ("1.jpg", expected["target"])
    np.testing.assert_allclose(detection["bbox"], expected["bbox"], atol=0.2)
