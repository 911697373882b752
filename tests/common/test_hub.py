import errno
import hashlib
import socket
import threading
import time
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from huggingface_hub import constants

from coinkeras.common.storage.hub import DIRECTORY_VARIABLE, HUB_MODELS, fetch_weights_file
from coinkeras.errors import InputError


@pytest.fixture
def redirect_hub(tmp_path, monkeypatch):
    """Empty the cache, and return a function that points the hub client at a loopback port."""

    def set_port(port):
        endpoint = f"http://127.0.0.1:{port}"
        template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, endpoint)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "ENDPOINT", endpoint)

    monkeypatch.delenv(DIRECTORY_VARIABLE, raising=False)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
    return set_port


@pytest.fixture
def mock_hub(redirect_hub, monkeypatch):
    """Start a mock hub that returns 503 once, and then serves one file, at the pinned revision."""
    statuses = [503]
    model = replace(HUB_MODELS["resnet18"], sha256=hashlib.sha256(b"weights").hexdigest())
    monkeypatch.setitem(HUB_MODELS, "resnet18", model)

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            status = 200 if f"/resolve/{model.revision}/" in self.path else 404
            self.send_response(statuses.pop() if statuses else status)
            self.send_header("X-Repo-Commit", model.revision)
            self.send_header("ETag", "b")
            self.send_header("Content-Length", "7")
            self.end_headers()

        def do_GET(self):
            self.do_HEAD()
            self.wfile.write(b"weights")

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        redirect_hub(server.server_port)
        yield
        server.shutdown()


def test_download_is_retried_after_503_and_then_cached(mock_hub, monkeypatch):
    path = fetch_weights_file("resnet18")
    assert path.read_bytes() == b"weights"
    monkeypatch.setattr(socket.socket, "connect", lambda *_: pytest.fail("used the network"))
    assert fetch_weights_file("resnet18") == path


def test_a_download_with_another_checksum_is_rejected_and_deleted(mock_hub, monkeypatch, tmp_path):
    monkeypatch.setitem(HUB_MODELS, "resnet18", replace(HUB_MODELS["resnet18"], sha256="0" * 64))
    with pytest.raises(InputError, match="has the SHA-256"):
        fetch_weights_file("resnet18")
    assert not [*tmp_path.glob("*/blobs/*"), *tmp_path.glob("*/snapshots/*/*")]


def test_connection_error_is_not_retried_and_names_the_remedy(redirect_hub, monkeypatch):
    monkeypatch.setattr(time, "sleep", lambda _: pytest.fail("waited to retry"))
    with socket.socket() as closed_socket:
        closed_socket.bind(("127.0.0.1", 0))
        redirect_hub(closed_socket.getsockname()[1])
        with pytest.raises(InputError, match=f"could not be downloaded.*{DIRECTORY_VARIABLE}"):
            fetch_weights_file("resnet18")


def test_full_disk_is_reported_as_a_cache_error(mock_hub, monkeypatch):
    def raise_disk_full(*args, **kwargs):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("huggingface_hub.hf_hub_download", raise_disk_full)
    with pytest.raises(InputError, match=r"No space left.*HF_HOME"):
        fetch_weights_file("resnet18")
