"""Track a video against TF Serving. It needs OpenCV, and neither coinkeras nor TensorFlow.

    python tools/rest_client.py http://localhost:8501/v1/models/tracker toss.mp4 results \\
        --obverse 0 heads.png --reverse 40 tails.png

The prompts are enrolled first. An export with a built-in object takes none.
Writes results/masks/00000.png... (gray values 0, 1, 2) and results/track.csv.
"""

import argparse
import base64
import csv
import json
import urllib.error
import urllib.request
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import cv2

COLUMNS = ("frame", "visible", "side", "p_obverse", "tilt_deg")
SIDES = ("obverse", "reverse")
TIMEOUT_S = 60


def request_prediction(model_url: str, signature: str, instance: dict) -> dict:
    """Send one instance in the REST API's row format.

    Args:
        model_url: The model's URL, without `:predict`.
        signature: The signature name.
        instance: The inputs by name, without a batch dimension.

    Returns:
        The outputs by name.
    """
    body = json.dumps({"signature_name": signature, "instances": [instance]}).encode()
    request = urllib.request.Request(
        f"{model_url}:predict", body, {"Content-Type": "application/json"}
    )
    try:
        with urllib.request.urlopen(request, timeout=TIMEOUT_S) as response:
            return json.load(response)["predictions"][0]
    except urllib.error.HTTPError as error:
        raise SystemExit(f"{model_url} returned {error.code}: {error.read().decode()}") from error
    except OSError as error:
        raise SystemExit(f"{model_url} is unreachable: {error}") from error


def encode_bytes(content: bytes) -> dict:
    """Return `content` as the REST API's JSON value of a `_bytes` tensor."""
    return {"b64": base64.b64encode(content).decode()}


def read_frames(video_path: str) -> Iterator[dict]:
    """Yield each frame of the video at `video_path` as a PNG file, for `image_bytes`."""
    video = cv2.VideoCapture(video_path)
    while (frame := video.read()[1]) is not None:
        yield encode_bytes(cv2.imencode(".png", frame)[1].tobytes())


def enroll_object(model_url: str, video_path: str, prompts: list[tuple[str, str, str]]) -> dict:
    """Enroll an object's prompts, sending each response's template with the next one.

    Args:
        model_url: The model's URL, without `:predict`.
        video_path: The video.
        prompts: (side, frame index, mask path) of each, the obverse first.

    Returns:
        The template, for `template_bytes`.
    """
    template = encode_bytes(b"")
    for side, index, mask_path in prompts:
        image = next(islice(read_frames(video_path), int(index), None), None)
        if image is None:
            raise SystemExit(f"{video_path} has no frame {index}. The first frame is 0.")
        mask = encode_bytes(Path(mask_path).read_bytes())
        instance = {"image_bytes": image, "mask_bytes": mask, "side": side}
        prediction = request_prediction(
            model_url, "enroll", instance | {"template_bytes": template}
        )
        template = prediction["template_bytes"]
    return template


def track_video(model_url: str, video_path: str, template: dict | None) -> Iterator[dict]:
    """Track a video, sending each response's state unchanged with the next frame.

    Args:
        model_url: The model's URL, without `:predict`.
        video_path: The video.
        template: From `enroll_object`; None if the object is built into the export.

    Yields:
        Each frame's outputs by name.
    """
    instance = {"state_bytes": encode_bytes(b"")} | (
        {"template_bytes": template} if template else {}
    )
    for image in read_frames(video_path):
        prediction = request_prediction(model_url, "track", instance | {"image_bytes": image})
        instance["state_bytes"] = prediction["state_bytes"]
        yield prediction


def main() -> None:
    """Parse the command line, track the video and write the results."""
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("model_url", help="append /versions/N to pin the model version")
    parser.add_argument("video")
    parser.add_argument("output", type=Path, help="a new directory")
    for side in SIDES:
        parser.add_argument(
            f"--{side}",
            nargs=2,
            action="append",
            default=[],
            metavar=("FRAME", "MASK"),
            help=f"a frame's index and a PNG mask of the {side} on it; may be repeated",
        )
    arguments = parser.parse_args()
    prompts = [(side, *values) for side in SIDES for values in getattr(arguments, side)]
    for side, index, mask_path in prompts:
        if not (index.isdecimal() and Path(mask_path).is_file()):
            raise SystemExit(f"--{side} {index} {mask_path} is not a frame index and a file.")
    if not cv2.VideoCapture(arguments.video).isOpened():
        raise SystemExit(f"{arguments.video} cannot be read as a video.")
    mask_directory, table_path = arguments.output / "masks", arguments.output / "track.csv"
    if table_path.exists() or any(mask_directory.glob("*")):
        raise SystemExit(f"{arguments.output} contains earlier results. Choose a new directory.")
    template = enroll_object(arguments.model_url, arguments.video, prompts) if prompts else None
    mask_directory.mkdir(parents=True, exist_ok=True)
    with table_path.open("w", newline="") as file:
        writer = csv.DictWriter(file, COLUMNS, extrasaction="ignore")
        writer.writeheader()
        predictions = track_video(arguments.model_url, arguments.video, template)
        for index, prediction in enumerate(predictions):
            (mask_directory / f"{index:05}.png").write_bytes(
                base64.b64decode(prediction["mask_bytes"]["b64"])
            )
            writer.writerow(prediction | {"frame": index, "visible": int(prediction["visible"])})


if __name__ == "__main__":
    main()
