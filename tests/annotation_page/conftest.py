import http.client
import json
import shutil
import sys
import time
from contextlib import ExitStack, closing
from threading import Thread
from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from coinkeras.annotation_page import segmenter
from coinkeras.annotation_page.request import AnnotateRequest
from coinkeras.annotation_page.server import open_server
from coinkeras.jobs import device
from tests import fake_tracker
from tests.media import CLIP_SIDES, draw_disc_labels, render_labels, write_video


class Client:
    """Sends HTTP requests to a server that the test has started."""

    def __init__(self, server, stop_server):
        self.host, self.port, self.stop_server = server.host, server.port, stop_server
        self.url = f"http://{self.host}:{self.port}"

    def send_request(self, path, method="GET", body=None, **headers):
        headers = {name.replace("_", "-"): value for name, value in headers.items()}
        headers.setdefault("Content-Type", "application/json")
        with closing(http.client.HTTPConnection(self.host, self.port, timeout=60)) as connection:
            connection.request(method, path, body and json.dumps(body), headers)
            response = connection.getresponse()
            return SimpleNamespace(
                status=response.status, headers=response.headers, content=response.read()
            )

    def fetch_json(self, path, method="GET", body=None, expected_status=200):
        response = self.send_request(path, method, body)
        assert response.status == expected_status, response.content
        return json.loads(response.content)

    def save_prompts(self, objects, expected_status=200):
        document = self.fetch_json("/api/prompts")
        document["objects"] = [{"name": name, "prompts": x} for name, x in objects.items()]
        return self.fetch_json("/api/prompts", "PUT", document, expected_status)

    def wait_for_status(self, predicate, timeout_s=60):
        deadline = time.monotonic() + timeout_s
        while not predicate(status := self.fetch_json("/api/status")):
            assert time.monotonic() < deadline, status
            time.sleep(0.03)
        return status

    def run_job(self):
        self.fetch_json("/api/job", "POST")
        return self.wait_for_status(lambda status: not status["job"]["is_running"])


@pytest.fixture
def video_path(tmp_path):
    """A 96×64 clip of a disc that flips and disappears, and a second one that stays."""
    labels = [draw_disc_labels(index, side) for index, side in enumerate(CLIP_SIDES)]
    images = [render_labels(cv2.circle(x, (78, 48), 9, 1, -1)) for x in labels]
    return write_video(tmp_path / "discs.mp4", images, pix_fmt="yuv444p", codec_options={"qp": "0"})


@pytest.fixture
def output(tmp_path):
    return tmp_path / "output"


@pytest.fixture
def fake_models(monkeypatch):
    """Replaces the session and SAM 2.1 with fakes, and returns the prompts that were segmented."""
    calls = []

    def segment_prompt(image, box, points, negative_points):
        calls.append((box, points, negative_points))
        x, y = points[0] if points else fake_tracker.compute_center(box)
        is_similar = np.abs(image.astype(int) - image[int(y), int(x)]).max(2) < 60
        labels = cv2.connectedComponents(is_similar.astype(np.uint8))[1]
        mask = labels == labels[int(y), int(x)]
        for x, _ in negative_points:
            mask[:, int(x) :] = False
        return mask

    module = SimpleNamespace(segment_prompt=segment_prompt, precompute_features=len)
    monkeypatch.setattr(segmenter, "_import_prompt_segmenter", lambda: module)
    monkeypatch.setitem(sys.modules, "coinkeras.tracking.session", fake_tracker)
    monkeypatch.setattr(fake_tracker.TrackingSession, "instances", [])
    monkeypatch.setattr(device, "list_gpu_names", list)
    return calls


@pytest.fixture
def start_server(video_path, output):
    """Returns a function that starts a server on a free port, and returns its `Client`."""

    def start_server(**options):
        defaults = {"video": str(video_path), "output": output, "pictures": False}
        stack = all_servers.enter_context(ExitStack())
        server = stack.enter_context(open_server(AnnotateRequest(**defaults | options)))
        thread = Thread(target=server.serve_forever, args=[0.02])
        thread.start()
        stack.callback(thread.join)
        stack.callback(server.shutdown)
        return Client(server, stack.close)

    with ExitStack() as all_servers:
        yield start_server


@pytest.fixture
def client(fake_models, start_server):
    return start_server()


@pytest.fixture(scope="module")
def browser():
    if not (executable := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("chromium is not on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        arguments = ["--disable-gpu", "--disable-quic"]
        with playwright.chromium.launch(executable_path=executable, args=arguments) as browser:
            yield browser
