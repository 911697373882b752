import json
import sys
from pathlib import Path

import pytest
from PIL import Image

from coinkeras.cli.main import main
from coinkeras.jobs import track_setup
from tests import fake_tracker
from tests.media import CLIP_SIDES, draw_disc_labels, render_labels, write_video


@pytest.fixture
def trackers(monkeypatch):
    """Replaces the session with a fake, and returns the instances that commands create."""
    monkeypatch.setitem(sys.modules, "coinkeras.tracking.session", fake_tracker)
    monkeypatch.setattr(track_setup, "segment_sparse_prompts", dict)
    monkeypatch.setattr(fake_tracker.TrackingSession, "instances", [])
    return fake_tracker.TrackingSession.instances


@pytest.fixture
def clip(tmp_path, monkeypatch):
    """Writes a clip in the flips layout to clips/disc in a new working directory."""
    monkeypatch.chdir(tmp_path)
    directory = Path("clips/disc")
    (directory / "masks").mkdir(parents=True)
    labels = [draw_disc_labels(index, side) for index, side in enumerate(CLIP_SIDES)]
    write_video(
        directory / "video.mp4",
        [render_labels(label_map) for label_map in labels],
        pix_fmt="yuv444p",
    )
    rows = ["frame,visible,side,tilt_deg"]
    for index, side in enumerate(CLIP_SIDES):
        Image.fromarray(labels[index]).save(directory / f"masks/{index:05d}.png")
        rows.append(f"{index},{int(side > 0)},{'reverse' if side == 2 else 'obverse'},14")
    (directory / "truth.csv").write_text("\n".join(rows))
    (directory / "annotated.json").write_text(json.dumps({"obverse": 0, "reverse": 6}))
    return directory


@pytest.fixture
def run_rejected(capsys):
    """Runs a command line that must fail with one line on stderr, and returns that line."""

    def run_command(*arguments):
        capsys.readouterr()
        assert main([str(argument) for argument in arguments]) == 1
        lines = capsys.readouterr().err.splitlines()
        assert len(lines) == 1, lines
        return lines[0]

    return run_command
