import json
import os
import re
import subprocess
import sys

from coinkeras.data.datasets.clips import read_flip_clip
from coinkeras.evaluation.clip_metrics import score_clip


def test_the_demo_tracks_its_clip_and_prints_only_the_device_progress_and_a_summary(tmp_path):
    environment = {name: value for name, value in os.environ.items() if not name.startswith("TF_")}
    command = [sys.executable, "-m", "coinkeras", "demo"]
    process = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert process.returncode == 0, process.stderr
    lines = [line for line in process.stderr.splitlines() if line.strip()]
    # A first run also downloads the backbone, with a bar.
    (device_line,) = [line for line in lines if not re.search(r"\d%\|", line)]
    assert device_line.startswith("Device: ")
    results = tmp_path / "outputs/demo"
    for name in ("overlay.mp4", "timeline.png"):
        assert f"outputs/demo/{name}" in process.stdout and (results / name).stat().st_size
    assert json.loads((results / "summary.json").read_text())["complete"]
    clip = read_flip_clip(results / "clip")
    scores = score_clip(clip, results, set(clip.prompt_frames.values()))
    assert scores["J"] > 0.9 and scores["side_accuracy"] > 0.95 and scores["flip_f1"] == 1
