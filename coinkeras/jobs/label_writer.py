"""Writes masks or boxes as labels for other tools: COCO, YOLO and CSV."""

import io
import json
import shutil
import tempfile
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import PurePath
from typing import Any, Self

import numpy as np
import yaml
from PIL import Image
from pycocotools import mask as coco_mask

from coinkeras.data.mask_polygon import convert_mask_to_polygon
from coinkeras.data.output_directory import OutputDirectory
from coinkeras.data.video import Frame

COCO_FILE, YOLO_FILE, CSV_FILE = "annotations.json", "data.yaml", "detections.csv"
CSV_COLUMNS = ("file_name", "frame", "time_s", "target", "score", "x", "y", "w", "h")
_PATTERNS = {"coco": [COCO_FILE], "yolo": [YOLO_FILE, "labels/*.txt"], "csv": [CSV_FILE]}
_IMAGES_DIRECTORY = "images"


@dataclass(frozen=True)
class Instance:
    """One object in one image.

    Attributes:
        category: The name of its object or target.
        box: (x, y, w, h) in pixels.
        score: From 0 to 1.
        mask: [h, w], non-zero on the object, cropped to `box`; or None.
        attributes: Further values for COCO, under the key that CVAT reads.
    """

    category: str
    box: Sequence[float]
    score: float
    mask: np.ndarray | None = None
    attributes: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class LabeledImage:
    """An image file, or a frame of a video, with its instances.

    Attributes:
        file_name: The name of the image or of the video.
        image: RGB uint8 [H, W, 3].
        instances: Possibly none.
        timing: "frame" and "time_s" for a frame of a video; otherwise empty.
    """

    file_name: str
    image: np.ndarray
    instances: Sequence[Instance]
    timing: Mapping[str, float] = field(default_factory=dict)

    @classmethod
    def from_frame(cls, file_name: str, frame: Frame, instances: Sequence[Instance]) -> Self:
        """Label a `frame` of the video `file_name` with `instances`."""
        timing = {"frame": frame.index, "time_s": round(frame.time_s, 6)}
        return cls(file_name, frame.image, instances, timing)

    @property
    def image_name(self) -> str:
        """The image file that the labels refer to. A frame is saved under its index."""
        return f"{self.timing['frame']:05d}.jpg" if self.timing else self.file_name


type WriteLabels = Callable[[LabeledImage], None]


def list_label_patterns(formats: Collection[str], is_video: bool) -> list[str]:
    """List the glob patterns of the files that `open_label_writer` writes.

    Args:
        formats: Any of "coco", "yolo" and "csv".
        is_video: Whether the labeled images are frames of a video.

    Returns:
        Patterns relative to the output directory.
    """
    image_patterns = [f"{_IMAGES_DIRECTORY}/*.jpg"] * (is_video and _needs_images(formats))
    return [pattern for name in formats for pattern in _PATTERNS[name]] + image_patterns


@contextmanager
def open_label_writer(
    output: OutputDirectory, formats: Collection[str], categories: Sequence[str]
) -> Iterator[WriteLabels]:
    """Write labels image by image, in bounded memory. COCO and YOLO also save a video's frames.

    Args:
        output: The entered output directory.
        formats: Any of "coco", "yolo" and "csv".
        categories: All names. A name's YOLO class is its index, and its COCO ID is one more.

    Yields:
        A function that writes the labels of one image.
    """
    openers: dict[str, Callable[..., AbstractContextManager[WriteLabels]]]
    openers = {"coco": _open_coco, "yolo": _open_yolo, "csv": _open_csv}

    def write_labels(item: LabeledImage) -> None:
        if item.timing and _needs_images(formats):
            output.write_bytes(f"{_IMAGES_DIRECTORY}/{item.image_name}", encode_jpeg(item.image))
        for write in writers:
            write(item)

    with ExitStack() as stack:
        writers = [stack.enter_context(openers[name](output, categories)) for name in set(formats)]
        yield write_labels


def encode_jpeg(image: np.ndarray) -> bytes:
    """Encode an image.

    Args:
        image: RGB uint8 [H, W, 3].

    Returns:
        The content of a JPEG file.
    """
    Image.fromarray(image).save(content := io.BytesIO(), "JPEG", quality=92)
    return content.getvalue()


def _needs_images(formats: Collection[str]) -> bool:
    return "coco" in formats or "yolo" in formats


@contextmanager
def _open_coco(output: OutputDirectory, categories: Sequence[str]) -> Iterator[WriteLabels]:
    """Buffer both arrays in temporary files, and join them on exit."""
    counts = {"images": 0, "annotations": 0}

    def append_entry(key: str, entry: dict[str, Any]) -> None:
        counts[key] += 1
        arrays[key].write("," * (counts[key] > 1) + "\n" + json.dumps({"id": counts[key]} | entry))

    def write_labels(item: LabeledImage) -> None:
        height, width = item.image.shape[:2]
        size = {"width": width, "height": height}
        append_entry("images", {"file_name": item.image_name, **size, **item.timing})
        for instance in item.instances:
            ids = {"image_id": counts["images"], "category_id": category_ids[instance.category]}
            append_entry("annotations", ids | _create_coco_annotation(instance, height, width))

    category_ids = {name: index + 1 for index, name in enumerate(categories)}
    entries = [{"id": id_, "name": name, "supercategory": ""} for name, id_ in category_ids.items()]
    with ExitStack() as stack:
        arrays = {
            key: stack.enter_context(tempfile.TemporaryFile("w+", dir=output.root))
            for key in counts
        }
        yield write_labels
        with output.write_through_temporary(COCO_FILE) as path, path.open("w") as file:
            file.write(f'{{"info": {{}}, "licenses": [], "categories": {json.dumps(entries)}')
            for key, array in arrays.items():
                file.write(f',\n"{key}": [')
                array.seek(0)
                shutil.copyfileobj(array, file)
                file.write("]")
            file.write("}\n")


def _create_coco_annotation(instance: Instance, height: int, width: int) -> dict[str, Any]:
    x, y, w, h = instance.box
    entry = {"bbox": [x, y, w, h], "area": round(w * h, 2), "iscrowd": 0, "score": instance.score}
    if instance.mask is not None:
        mask = np.zeros((height, width), np.uint8, order="F")
        mask[int(y) : int(y + h), int(x) : int(x + w)] = instance.mask > 0
        entry["area"] = int(np.count_nonzero(instance.mask))
        counts = coco_mask.encode(mask)["counts"].decode()
        entry["segmentation"] = {"size": [height, width], "counts": counts}
    return entry | ({"attributes": instance.attributes} if instance.attributes else {})


@contextmanager
def _open_yolo(output: OutputDirectory, categories: Sequence[str]) -> Iterator[WriteLabels]:
    def format_lines(item: LabeledImage) -> Iterable[str]:
        for instance in item.instances:
            position, size = np.reshape(instance.box, (2, 2))
            if instance.mask is None:
                points = np.array([position + size / 2, size])
            else:
                points = convert_mask_to_polygon(instance.mask) + position
            values = (points / item.image.shape[1::-1]).clip(0, 1).flat
            yield f"{categories.index(instance.category)} {' '.join(f'{v:.6f}' for v in values)}\n"

    content = {"train": _IMAGES_DIRECTORY, "val": _IMAGES_DIRECTORY, "names": list(categories)}
    output.write_bytes(YOLO_FILE, yaml.safe_dump(content, encoding="utf-8", allow_unicode=True))
    yield lambda item: output.write_bytes(
        f"labels/{PurePath(item.image_name).stem}.txt", "".join(format_lines(item)).encode()
    )


@contextmanager
def _open_csv(output: OutputDirectory, categories: Sequence[str]) -> Iterator[WriteLabels]:
    def write_labels(item: LabeledImage) -> None:
        source = item.file_name, item.timing.get("frame"), item.timing.get("time_s")
        for instance in item.instances:
            add_row([*source, instance.category, round(instance.score, 6), *instance.box])

    with output.open_table(CSV_FILE, CSV_COLUMNS) as add_row:
        yield write_labels
