"""What the server accepts, serves and saves. The models are fakes."""

import errno
import json
import os
import socket
from urllib.parse import quote

import numpy as np
import pytest
from PIL import Image

from coinkeras.cli.main import main
from coinkeras.data.prompts_file import read_prompts_file
from coinkeras.errors import InputError

CLICK = {"frame": 0, "points": [[20, 24]]}


def test_it_listens_on_loopback_and_an_empty_directory_stays_unwritten(client, output):
    assert client.host == "127.0.0.1"
    page = client.send_request("/")
    assert b"<title>coinkeras" in page.content
    assert "default-src 'self'" in page.headers["Content-Security-Policy"]
    assert client.fetch_json("/api/prompts")["objects"] == client.fetch_json("/api/tracks") == []
    assert client.fetch_json("/api/video")["frame_count"] == 20
    assert not output.exists()


def test_other_hosts_and_origins_are_refused(client, output):
    document = client.fetch_json("/api/prompts") | {"objects": [{"name": "a", "prompts": []}]}
    for headers, expected_status in (
        ({"Host": f"example.test:{client.port}"}, 400),
        ({"Host": "localhost.example.test"}, 400),
        ({"Origin": "http://example.test"}, 403),
        ({"Origin": f"http://127.0.0.1:{client.port + 1}"}, 403),
        ({"Origin": "null"}, 403),
        ({"Sec_Fetch_Site": "cross-site"}, 403),
        ({"Sec_Fetch_Site": "same-site"}, 403),
    ):
        for arguments in (
            ["/api/prompts", "PUT", document],
            ["/api/job", "POST"],
            ["/api/frames/0/image"],
            ["/static/js/main.js"],
        ):
            assert client.send_request(*arguments, **headers).status == expected_status, headers
    assert client.send_request("/", Host="example.test").status == 400
    assert not output.exists()
    assert client.send_request("/", Sec_Fetch_Site="cross-site").status == 200  # A followed link.
    forwarded_port = {"Host": "localhost:9", "Origin": "http://localhost:9"}
    assert client.send_request("/api/prompts", "PUT", document, **forwarded_port).status == 200


def test_only_results_inside_the_output_directory_are_served(client, output, tmp_path):
    client.save_prompts({"disc": [CLICK]})
    client.run_job()
    for path in (tmp_path / "summary.json", tmp_path / "track.csv", output / "notes.txt"):
        path.write_text("unrelated")
    (output / "objects/link").symlink_to(tmp_path)
    assert client.send_request("/results/objects/disc/track.csv").content.startswith(b"frame,")
    for path in (
        "/results/notes.txt",
        "/results/../summary.json",
        "/results/%2e%2e/summary.json",
        "/results/objects/link/track.csv",
        "/results/objects/a%00/track.csv",
        f"/results/{quote(str(tmp_path / 'summary.json'), safe='')}",
        "/static/../server.py",
    ):
        response = client.send_request(path)
        assert response.status in (308, 404) and b"unrelated" not in response.content, path
    assert b"unrelated" not in client.send_request("/archives/results.zip").content


def test_only_the_prompts_file_can_name_a_file(client, output, tmp_path):
    Image.fromarray(np.pad(np.ones((4, 6), np.uint8), ((10, 50), (20, 70)))).save(
        tmp_path / "mask.png"
    )
    objects = {"disc": [{"frame": 0, "mask": "../mask.png"}]}
    assert "cannot add a file" in client.save_prompts(objects, 400)["error"]
    output.mkdir()
    (output / "prompts.json").write_text(json.dumps({"format": 1, "objects": objects}))
    assert client.fetch_json("/api/frames/0/prompt-masks")[0]["box"] == [20, 10, 6, 4]
    client.save_prompts({})
    assert client.save_prompts(objects)["objects"][0]["prompts"] == objects["disc"]  # An undo.


def test_names_keep_their_text_and_order_through_a_restart(client, start_server, output):
    names = ["10", "2", "__proto__", "=1+1", "Münze #1 50% & 'x'", "[a]", "硬貨"]
    saved = client.save_prompts({name: [CLICK] for name in names})
    assert list(read_prompts_file(output / "prompts.json")) == names
    client.run_job()
    tracks = client.fetch_json("/api/tracks")
    client.stop_server()
    client = start_server()
    assert client.fetch_json("/api/prompts") == saved
    assert client.fetch_json("/api/tracks") == tracks
    assert {track["name"] for track in tracks} == set(names)
    for name in names:
        assert client.send_request(f"/results/objects/{quote(name)}/track.csv").status == 200


def test_the_results_of_another_video_are_refused(client, start_server, video_path, output):
    client.save_prompts({"disc": [CLICK]})
    client.run_job()
    other_path = str(video_path.copy(video_path.with_name("other.mp4")))
    with pytest.raises(InputError, match=r"results of discs\.mp4\. Choose another output"):
        start_server(video=other_path)
    (output / "summary.json").unlink()
    assert start_server(video=other_path).run_job()["job"]["error"] is None


def test_an_invalid_edit_gets_a_message_and_changes_nothing(client, output):
    first = client.save_prompts({"disc": [CLICK]})
    content = (output / "prompts.json").read_bytes()
    for objects, message in (
        ({"../disc": []}, "not valid as a directory name"),
        ({"disc": [], "DISC": []}, "would share a directory"),
        ({"disc": [CLICK | {"frame": 20}]}, "has no frame 20"),
        ({"disc": [{"frame": 0, "points": [[96, 0]]}]}, "outside the 96×64 image"),
        ({"disc": [{"frame": 0, "box": [5, 5, 1, 9]}]}, "is too small"),
        ({"disc": [{"frame": 0, "corners": [[0, 0], [9, 9], [9, 0], [0, 9]]}]}, "not a convex"),
        ({"disc": [3]}, "needs a list of prompts"),
    ):
        assert message in client.save_prompts(objects, 400)["error"]
    for document, message in (
        (first | {"objects": first["objects"] * 2}, "the same name"),
        (first | {"revision": "earlier"}, "changed in another tab"),
        ([1], '"revision" and "objects"'),
    ):
        assert message in client.fetch_json("/api/prompts", "PUT", document, 400)["error"]
    assert (output / "prompts.json").read_bytes() == content


def test_a_failed_save_keeps_the_previous_file(client, output, monkeypatch):
    saved = client.save_prompts({"disc": [CLICK]})

    def raise_disk_full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", raise_disk_full)
    assert "The disk is full" in client.save_prompts({"other": []}, 500)["error"]
    assert client.fetch_json("/api/prompts") == saved
    assert [path.name for path in output.iterdir()] == ["prompts.json"]


def test_the_command_refuses_bad_input_with_one_line(video_path, output, capsys):
    def run_rejected(*options):
        assert main(["annotate", f"output={output}", *options]) == 1
        (line,) = capsys.readouterr().err.splitlines()
        return line

    assert "does not exist" in run_rejected("video=missing.mp4")
    assert "live source" in run_rejected("video=0")
    assert "has no frame 30" in run_rejected(f"video={video_path}", "start=30")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
        assert f"port={port} cannot be used" in run_rejected(f"video={video_path}", f"port={port}")
    output.mkdir()
    (output / "prompts.json").write_text('{"format": 1, "objects"')
    assert "prompts.json" in run_rejected(f"video={video_path}")
    assert (output / "prompts.json").read_text() == '{"format": 1, "objects"'


@pytest.mark.parametrize("path", ["/api/frames/20/image", "/api/frames/20/image?preview"])
def test_a_frame_past_the_end_is_an_error(client, path):
    assert "has no frame 20" in client.fetch_json(path, expected_status=400)["error"]
