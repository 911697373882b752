"""Write detections.json scene by scene, so that it is valid whenever the run stops."""

import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from coinkeras.data.output_directory import OutputDirectory
from coinkeras.detection.result import Detections

DETECTIONS_FILE = "detections.json"
_ARRAY_END = b"\n]\n"


@contextmanager
def open_detections_file(output: OutputDirectory) -> Iterator[Callable[..., None]]:
    """Create detections.json as an empty array.

    Args:
        output: The entered output directory.

    Yields:
        A function that appends a scene's detections, given its file name, the detections and, for
        a frame of a video, its "frame" and "time_s".
    """
    with output.register_path(DETECTIONS_FILE).open("wb", buffering=0) as file:
        file.write(b"[" + _ARRAY_END)

        def add_detections(
            file_name: str, detections: Detections, timing: Mapping[str, float] | None = None
        ) -> None:
            offset = file.seek(-len(_ARRAY_END), 2)
            text = "".join(
                f",\n{json.dumps(entry)}"
                for entry in _create_entries({"file_name": file_name, **(timing or {})}, detections)
            )
            unwritten = text.removeprefix("," * (offset == 1)).encode() + _ARRAY_END
            try:
                while unwritten:
                    unwritten = unwritten[file.write(unwritten) :]
            except OSError:  # Restoring the previous content needs no additional disk space.
                file.seek(offset)
                file.write(_ARRAY_END)
                file.truncate()
                raise

        yield add_detections


def _create_entries(source: dict[str, Any], detections: Detections) -> list[dict[str, Any]]:
    boxes, scores = detections.boxes.astype(float).round(1), detections.scores.astype(float)
    return [
        source | {"target": target, "bbox": box, "score": score}
        for target, box, score in zip(
            detections.targets, boxes.tolist(), scores.tolist(), strict=True
        )
    ]
