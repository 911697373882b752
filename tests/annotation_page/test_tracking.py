"""The job, its results and their downloads, against those of `coinkeras track`."""

import io
import json
from zipfile import ZipFile

import numpy as np
import pytest
from hypothesis import given
from hypothesis.extra.numpy import arrays

from coinkeras.annotation_page import segmenter, timeline
from coinkeras.annotation_page.outline import trace_outline
from coinkeras.cli.main import main
from coinkeras.errors import InputError
from coinkeras.jobs import track_setup
from tests import fake_tracker
from tests.media import CLIP_SIDES

OBJECTS = {
    "disc": [
        {"frame": 2, "points": [[22, 24]]},
        {"frame": 6, "side": "reverse", "box": [13, 11, 27, 27]},
        {"frame": 13, "absent": True},
    ],
    "dot": [{"frame": 0, "corners": [[69, 39], [88, 39], [88, 58], [69, 58]]}],
}


def read_archive(client, name):
    with ZipFile(io.BytesIO(client.send_request(f"/archives/{name}.zip").content)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def normalize_file(name, content):
    """Discard the order of the labels within a frame, which is unspecified."""
    if name == "annotations.json":
        coco = json.loads(content)
        return coco | {"annotations": sorted(str(x | {"id": 0}) for x in coco["annotations"])}
    return sorted(content.splitlines()) if name.startswith("labels/") else content


def test_downloads_equal_the_files_of_the_command(
    fake_models, start_server, video_path, output, tmp_path, monkeypatch
):
    client = start_server(end=18)
    assert "Track first" in client.fetch_json("/archives/coco.zip", expected_status=400)["error"]
    client.save_prompts(OBJECTS)
    assert client.run_job()["job"]["error"] is None
    monkeypatch.setattr(track_setup, "segment_sparse_prompts", dict)
    expected = tmp_path / "expected"
    options = [f"video={video_path}", f"prompts={output}/prompts.json", f"output={expected}"]
    assert main(["track", *options, "end=18", "pictures=false", "formats=[coco,yolo]"]) == 0
    files = read_archive(client, "results")
    files |= read_archive(client, "coco") | read_archive(client, "yolo")
    paths = [path for path in expected.rglob("[!.]*") if path.is_file()]
    assert files.keys() == {path.relative_to(expected).as_posix() for path in paths}
    for name, content in files.items():
        if not name.endswith("summary.json"):  # It has durations.
            expected_content = (expected / name).read_bytes()
            assert normalize_file(name, content) == normalize_file(name, expected_content), name
    assert not list(output.glob(".coinkeras-labels*"))


def test_results_and_timelines_describe_the_clip(client):
    client.save_prompts(OBJECTS)
    assert not client.run_job()["is_outdated"]
    tracks = {track["name"]: track for track in client.fetch_json("/api/tracks")}
    bins = tracks["disc"]["bins"]
    assert [x["side"] for x in bins] == [(None, "obverse", "reverse")[x] for x in CLIP_SIDES]
    assert [x["flip_index"] for x in bins if x["flip_index"]] == [5, 15]
    assert min(bins, key=lambda x: x["certainty"])["uncertain_index"] == 12  # It disappears.
    assert (tracks["disc"]["flip_count"], tracks["dot"]["flip_count"]) == (2, 0)
    result = next(x for x in client.fetch_json("/api/frames/8/results") if x["name"] == "disc")
    assert result["box"] == [16, 12, 25, 25]
    assert (result["side"], result["confidence"]) == ("reverse", 0.9)
    assert client.save_prompts({"disc": OBJECTS["disc"]})
    assert client.fetch_json("/api/status")["is_outdated"]
    assert not client.run_job()["is_outdated"]
    assert [track["name"] for track in client.fetch_json("/api/tracks")] == ["disc"]


def test_tracking_uses_the_previewed_masks_without_segmenting_again(client, fake_models):
    client.wait_for_status(lambda status: not status["model"]["is_loading"])
    fake_models.clear()
    client.save_prompts(OBJECTS)
    (preview,) = client.fetch_json("/api/frames/2/prompt-masks")
    assert client.fetch_json("/api/frames/0/prompt-masks")[0]["box"] == [69, 39, 19, 19]
    client.run_job()
    client.run_job()
    assert len(fake_models) == 2
    mask = fake_tracker.TrackingSession.instances[-1].annotations["disc"][0].mask
    assert trace_outline(mask)["path"] == preview["path"] != ""


def test_a_job_reports_frames_as_they_arrive_and_can_be_stopped(
    fake_models, start_server, output, monkeypatch
):
    monkeypatch.setattr(fake_tracker.TrackingSession, "step_delay_s", 0.3)
    client = start_server(lag=0)
    client.save_prompts({"dot": OBJECTS["dot"]})
    client.fetch_json("/api/job", "POST")
    client.wait_for_status(lambda status: status["job"]["last_index"] is not None)
    assert client.fetch_json("/api/tracks")[0]["bins"][0]["side"] == "obverse"
    assert "Tracking is in progress" in client.save_prompts({}, 409)["error"]
    client.fetch_json("/api/job", "DELETE")
    status = client.wait_for_status(lambda status: not status["job"]["is_running"])
    summary = json.loads((output / "summary.json").read_text())
    assert status["job"]["error"] is None and not summary["complete"]
    assert len(client.fetch_json("/api/tracks")[0]["bins"]) == summary["frames"] < 20


def test_failures_of_the_model_and_the_job_are_messages(fake_models, start_server, monkeypatch):
    def raise_download_error():
        raise InputError("SAM cannot be downloaded.")

    with monkeypatch.context() as patch:
        patch.setattr(segmenter, "_import_prompt_segmenter", raise_download_error)
        client = start_server()
        status = client.wait_for_status(lambda status: not status["model"]["is_loading"])
        client.save_prompts(OBJECTS)
        assert status["model"]["error"] == "SAM cannot be downloaded."
        assert client.run_job()["job"]["error"] == "SAM cannot be downloaded."
    status = client.run_job()
    assert status["job"]["error"] is status["model"]["error"] is None


@pytest.mark.parametrize("frame_count", [7, 1001, 18_000])
def test_a_timeline_has_a_bounded_size_and_keeps_the_least_certain_frame(frame_count):
    track = timeline.Timeline(frame_count)
    for index in range(frame_count):
        side = None if index == 1 else "obverse" if index < 3 else "reverse"
        track.add_frame(index, side, 0.7 if index == 2 else 0.9, 0.4 if index == 5 else 1)
    assert len(track.bins) <= timeline.MAX_BIN_COUNT and track.bins[-1].end == frame_count
    assert min(track.bins, key=lambda x: x.certainty).uncertain_index == 5
    assert [x.flip_index for x in track.bins if x.flip_index] == [3]


@given(arrays(bool, (7, 9)))
def test_an_outline_encloses_exactly_the_pixels_of_its_mask(mask):
    # By the even-odd rule, each vertical edge toggles the pixels to its right.
    filled = np.zeros_like(mask)
    for polygon in trace_outline(mask)["path"].replace("Z", "").split("M")[1:]:
        points = np.array(polygon.split(), int).reshape(-1, 2)
        for (x0, y0), (x1, y1) in zip(points, np.roll(points, 1, 0), strict=True):
            assert x0 == x1 or y0 == y1
            filled[min(y0, y1) : max(y0, y1), x0:] ^= True
    assert (filled == mask).all()
