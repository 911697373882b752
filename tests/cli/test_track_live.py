"""`track` on a pipe or a loopback socket that the test itself serves."""

import json
import os
import socket
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Thread

import av
import pytest

from coinkeras.cli.main import main
from coinkeras.data.live_video import is_live_source, redact_source
from coinkeras.data.track_results import read_rows
from coinkeras.data.video import Video
from tests.fake_tracker import TrackingSession
from tests.media import draw_disc_labels, render_labels, write_video

pytestmark = pytest.mark.usefixtures("clip", "trackers")
TRACK = ("track", "obverse.box=[8,12,25,25]", "output=out", "pictures=false")
FPS, FRAME_COUNT = 50, 100


@contextmanager
def serve_stream(open_file):
    """Send H.264 in real time to the file that `open_file` returns, from another thread."""

    def send_frames():
        with (
            suppress(OSError, av.FFmpegError),
            open_file() as file,
            av.open(file, "w", "mpegts") as container,
        ):
            stream = container.add_stream("libx264", FPS, {"tune": "zerolatency", "crf": "10"})
            stream.cctx.width, stream.cctx.height, start_time = 96, 64, time.monotonic()
            for index in range(FRAME_COUNT):
                time.sleep(max(0, start_time + index / FPS - time.monotonic()))
                image = render_labels(draw_disc_labels(index))
                container.mux(stream.encode(av.VideoFrame.from_ndarray(image, "rgb24")))

    thread = Thread(target=send_frames, daemon=True)
    thread.start()
    yield
    thread.join(10)


def read_results():
    return list(read_rows(Path("out/track.csv"))), json.loads(Path("out/summary.json").read_text())


def test_a_slow_tracker_drops_frames_of_a_socket_and_ends_on_the_newest(monkeypatch):
    monkeypatch.setattr(TrackingSession, "step_delay_s", 0.1)
    with socket.create_server(("127.0.0.1", 0)) as server:
        url = f"tcp://127.0.0.1:{server.getsockname()[1]}"
        with serve_stream(lambda: server.accept()[0].makefile("wb", buffering=0)):
            assert main([*TRACK, f"video={url}"]) == 0
    rows, summary = read_results()
    assert (rows[0]["frame"], rows[-1]["frame"]) == ("0", str(FRAME_COUNT - 1))
    assert summary["dropped_frames"] == FRAME_COUNT - len(rows) > FRAME_COUNT / 2
    assert summary["complete"] and summary["config"]["video"] == url
    for row in rows:
        assert float(row["x"]) == pytest.approx(8 + int(row["frame"]) % 50, abs=1)
        assert float(row["time_s"]) == pytest.approx(int(row["frame"]) / FPS, abs=1e-3)


def test_an_interrupt_ends_a_pipe_with_whole_results(monkeypatch):
    step = TrackingSession.step

    def interrupt_sixth_step(session, *arguments):
        if len(session.frames) == 5:
            raise KeyboardInterrupt
        return step(session, *arguments)

    monkeypatch.setattr(TrackingSession, "step", interrupt_sixth_step)
    os.mkfifo("pipe")
    with serve_stream(lambda: Path("pipe").open("wb", buffering=0)):
        assert main([*TRACK, "video=pipe", "pictures=true", "formats=[coco]"]) == 0
    rows, summary = read_results()
    assert len(rows) == summary["frames"] == len(list(Video("out/overlay.mp4").frames())) == 5
    assert len(json.loads(Path("out/annotations.json").read_text())["annotations"]) == 5
    assert summary["complete"] and Path("out/timeline.png").exists()


def test_no_frame_of_a_recording_behind_a_url_is_dropped(monkeypatch):
    monkeypatch.setattr(TrackingSession, "step_delay_s", 0.01)
    frames = [render_labels(draw_disc_labels(index)) for index in range(20)]
    url = write_video(Path("fast.mp4"), frames, fps=1000).absolute().as_uri()
    assert main([*TRACK, f"video={url}"]) == 0
    assert len(read_results()[0]) == 20


def test_a_source_that_cannot_be_opened_or_rewound_gives_one_line(run_rejected):
    with socket.socket() as unserved:
        unserved.bind(("127.0.0.1", 0))
        url = f"http://me:secret@127.0.0.1:{unserved.getsockname()[1]}/feed"
        message = run_rejected(*TRACK, f"video={url}")
        assert "cannot be opened" in message and "secret" not in message
        assert "prompt frame 0" in run_rejected(*TRACK, f"video={url}", "obverse.frame=3")
        assert "a.png cannot be read" in run_rejected(*TRACK, f"video={url}", "reverse.image=a.png")


def test_a_number_is_a_camera_unless_a_file_has_that_name():
    Path("1").mkdir()
    assert [is_live_source(name) for name in ("0", "1", "lost.mp4")] == [True, False, False]
    assert redact_source("rtsp://me:p@ss@camera/feed?key=1") == "rtsp://camera/feed"
