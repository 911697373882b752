"""Measure the latencies of the annotation page on a 10-minute 1080p video.

    python tools/benchmark_annotate.py OUTPUT_DIRECTORY

It starts `coinkeras annotate`, and sends the requests that the page sends. The time of a browser to
decode a JPEG and to draw is not included. The video is one 250-frame keyframe interval of H.264 at
8 Mbit/s, whose packets are repeated. The clicks are on the coin of the demo clip.
"""

import argparse
import http.client
import json
import statistics
import subprocess
import time
from collections.abc import Iterable, Iterator
from contextlib import closing
from fractions import Fraction
from itertools import chain, cycle, islice
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import av
import cv2
import numpy as np
from measure import COINKERAS_COMMAND, print_table

from coinkeras.augmentation.rendering.demo_clip import draw_demo_clip
from coinkeras.data.prompts_file import PROMPTS_FILE

SIZE, FPS, FRAME_COUNT, KEYFRAME_INTERVAL, BIT_RATE = (1920, 1080), 30, 18_000, 250, 8_000_000
CLICKED_FRAMES = (0, 3, 27, 30, 33, 57, 60, 90)  # On these the coin is nearly frontal.


def write_looped_video(path: Path, images: Iterable[np.ndarray]) -> None:
    """Encode one keyframe interval of `images`, and repeat it up to `FRAME_COUNT` frames."""
    options = {"preset": "veryfast", "x264-params": f"keyint={KEYFRAME_INTERVAL}:scenecut=0"}
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", FPS, options)
        stream.cctx.width, stream.cctx.height = SIZE
        stream.cctx.bit_rate = BIT_RATE
        frames = (
            av.VideoFrame.from_ndarray(cv2.resize(image, SIZE), "rgb24")
            for image in islice(cycle(images), KEYFRAME_INTERVAL)
        )
        packets = [packet for frame in chain(frames, [None]) for packet in stream.encode(frame)]
        for offset in range(0, FRAME_COUNT, KEYFRAME_INTERVAL):
            for original in packets:
                packet = av.Packet(bytes(original))
                packet.stream, packet.time_base = stream, Fraction(1, FPS)
                packet.pts, packet.dts = original.pts + offset, original.dts + offset
                packet.duration, packet.is_keyframe = 1, original.is_keyframe
                container.mux(packet)


def send_request(address: str, path: str, method: str = "GET", body: Any = None) -> Any:
    """Send a request to HOST:PORT. Return the JSON response, or the index of a frame's image."""
    with closing(http.client.HTTPConnection(address)) as connection:
        headers = {"Content-Type": "application/json"}
        connection.request(method, f"/api/{path}", body and json.dumps(body), headers)
        response = connection.getresponse()
        content = response.read()
    if response.status != http.HTTPStatus.OK:
        raise SystemExit(f"{method} {path} failed: {content.decode()}")
    index = response.headers["Frame-Index"]
    return int(index) if index else json.loads(content)


def measure_seeks(address: str) -> Iterator[tuple[str, float]]:
    """Yield the name and the duration in seconds of seeks to random frames, and of steps."""
    for index in np.random.default_rng(0).integers(20, FRAME_COUNT - 20, 40).tolist():
        start_time = time.perf_counter()
        shown_index = send_request(address, f"frames/{index}/image?preview")
        yield "Seek: the first image", time.perf_counter() - start_time
        if shown_index != index:
            send_request(address, f"frames/{index}/image")
        yield "Seek: the exact frame", time.perf_counter() - start_time
        start_time = time.perf_counter()
        send_request(address, f"frames/{index + 1}/image")
        yield "Step forward", time.perf_counter() - start_time


def measure_clicks(address: str, labels: list[np.ndarray]) -> Iterator[tuple[str, float]]:
    """Yield the name and the duration in seconds of clicks, from the save to the mask."""
    document = send_request(address, "prompts")
    for count, index in enumerate(CLICKED_FRAMES):
        x, y, w, h = cv2.boundingRect(cv2.resize(labels[index], SIZE))
        points = [[x + w * dx, y + h * dy] for dx, dy in ((0.3, 0.5), (0.7, 0.6), (0.5, 0.2))]
        send_request(address, f"frames/{index}/image")
        first_name = "First click, at once"
        if count % 2:  # The page sends this request after 0.4 s on a frame.
            send_request(address, f"frames/{index}/features", "POST")
            first_name = "First click, after a pause on the frame"
        for point_count, name in enumerate([first_name, "Further click", "Further click"], 1):
            prompt = {"frame": index, "points": points[:point_count]}
            document["objects"] = [{"name": "coin", "prompts": [prompt]}]
            start_time = time.perf_counter()
            document = send_request(address, "prompts", "PUT", document)
            send_request(address, f"frames/{index}/prompt-masks")
            yield name, time.perf_counter() - start_time


def main() -> None:
    """Write the video if it is missing, and print a table of the latencies."""
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("output_directory", type=Path)
    directory = parser.parse_args().output_directory
    directory.mkdir(parents=True, exist_ok=True)
    images, labels, _ = zip(*draw_demo_clip(), strict=True)
    if not (video_path := directory / "ten_minutes.mp4").exists():
        write_looped_video(directory / "partial.mp4", images)
        (directory / "partial.mp4").rename(video_path)
    (directory / PROMPTS_FILE).unlink(missing_ok=True)
    command = [*COINKERAS_COMMAND, "annotate", f"video={video_path}", f"output={directory}"]
    start_time = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            address = urlsplit(server.stdout.readline().split()[-1]).netloc
            durations = {"Start until the URL": [time.perf_counter() - start_time]}
            while send_request(address, "status")["model"]["is_loading"]:
                time.sleep(0.25)
            durations["Start until the model is ready"] = [time.perf_counter() - start_time]
            for name, duration_s in chain(measure_clicks(address, labels), measure_seeks(address)):
                durations.setdefault(name, []).append(duration_s)
        finally:
            server.terminate()
    print_table(
        [
            {"Action": name, "Count": len(x), "Median s": statistics.median(x), "Max s": max(x)}
            for name, x in durations.items()
        ]
    )


if __name__ == "__main__":
    main()
