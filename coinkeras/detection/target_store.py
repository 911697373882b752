"""The file format of saved targets. Importing this module does not load TensorFlow.

The file is a tensor file whose notes hold "format", the target "names", and "model": the
fingerprint of the encoder. Its tensors are the encodings `TARGET_INDEX/KEY` and, since format 3,
the PNG bytes of the views, `TARGET_INDEX/views/VIEW_INDEX`.
"""

import io
import math
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from coinkeras.common.storage.tensor_file import Tensors, read_tensors, write_tensors
from coinkeras.data.targets import check_target_counts
from coinkeras.errors import InputError

TARGETS_SUFFIX = ".safetensors"
FORMAT = "coinkeras targets 3"
_READABLE_FORMATS = ("coinkeras targets 2", FORMAT)
# The shipped encoders resize a view to at most 297 pixels, or to a shorter edge of 128.
MAX_VIEW_AREA, MAX_VIEW_EDGE_LENGTH = 384**2, 2048
_REMEDY = "Save the targets again from their images."


@dataclass(frozen=True)
class EncodedTarget:
    """One target of a detector.

    Attributes:
        encodings: Each tensor of the graph's view encoding, stacked over the views, by key.
        compressed_views: The `compress_view` result for each view. It is empty for a target that
            originates from a format-2 file.
    """

    encodings: Tensors
    compressed_views: tuple[bytes, ...]

    @property
    def view_count(self) -> int:
        """The number of encoded views."""
        return len(next(iter(self.encodings.values()), ()))


class SavedTargets(NamedTuple):
    """The content of a file of saved targets.

    Attributes:
        targets: The targets by name.
        fingerprint: Identifies the encoder that computed their encodings.
    """

    targets: Mapping[str, EncodedTarget]
    fingerprint: str


def compress_view(view: np.ndarray) -> bytes:
    """Compress a view, after downscaling it to `MAX_VIEW_AREA` and `MAX_VIEW_EDGE_LENGTH`.

    Args:
        view: uint8 [H, W, 4] RGBA, cropped to the object.

    Returns:
        A PNG. It is lossless for a view within both limits, except that fully transparent pixels,
        whose colors do not affect an encoding, are black.
    """
    image = Image.fromarray(view * (view[..., 3:] > 0))
    area = image.width * image.height
    scale = min(math.sqrt(MAX_VIEW_AREA / area), MAX_VIEW_EDGE_LENGTH / max(image.size))
    if scale < 1:
        width, height = (max(1, round(length * scale)) for length in image.size)
        image = image.resize((width, height), Image.Resampling.LANCZOS)
    image.save(buffer := io.BytesIO(), "PNG", compress_level=1)
    return buffer.getvalue()


def decompress_view(content: bytes, path: Path | str) -> np.ndarray:
    """Decode a result of `compress_view`.

    Args:
        content: The PNG.
        path: The file that contained it, for the error message.

    Returns:
        uint8 [H, W, 4] RGBA.
    """
    error_message = f"{path} has a damaged view. {_REMEDY}"
    try:
        with Image.open(io.BytesIO(content), formats=["PNG"]) as image:
            if image.mode != "RGBA" or max(image.size) > MAX_VIEW_EDGE_LENGTH:
                raise InputError(error_message)
            return np.asarray(image)
    except (OSError, SyntaxError, Image.DecompressionBombError) as error:
        raise InputError(error_message) from error


def write_targets(path: Path, saved: SavedTargets) -> None:
    """Write targets in the current format, replacing the file atomically.

    Args:
        path: The file.
        saved: The targets, and the fingerprint of their encoder.
    """
    tensors = {}
    for index, target in enumerate(saved.targets.values()):
        for key, values in target.encodings.items():
            tensors[f"{index}/{key}"] = values
        for view_index, content in enumerate(target.compressed_views):
            tensors[f"{index}/views/{view_index}"] = np.frombuffer(content, np.uint8)
    notes = {"format": FORMAT, "model": saved.fingerprint, "names": list(saved.targets)}
    write_tensors(path, tensors, notes)


def read_targets(path: Path) -> SavedTargets:
    """Read and validate a file of format 2 or 3.

    Args:
        path: The file.

    Returns:
        The targets, and the fingerprint of their encoder.
    """
    error_message = f"{path} is missing or damaged. {_REMEDY}"
    try:
        tensors, notes = read_tensors(path)
    except (InputError, OSError) as error:
        raise InputError(error_message) from error
    if notes.get("format") not in _READABLE_FORMATS:
        raise InputError(f"{path} contains no targets that this version reads. {_REMEDY}")
    try:
        saved = SavedTargets(_group_by_target(tensors, notes["names"]), notes["model"])
    except (LookupError, TypeError, ValueError) as error:
        raise InputError(error_message) from error
    check_target_counts({name: target.view_count for name, target in saved.targets.items()}, path)
    return saved


def _group_by_target(tensors: Tensors, names: list[str]) -> dict[str, EncodedTarget]:
    """Parse the tensor keys. This empties `tensors`, so that each view is in memory once."""
    encodings: list[Tensors] = [{} for _ in names]
    views: list[dict[int, bytes]] = [{} for _ in names]
    while tensors:
        key, values = tensors.popitem()
        match key.split("/"):
            case [index, "views", view_index]:
                views[int(index)][int(view_index)] = values.tobytes()
            case [index, encoding_key]:
                encodings[int(index)][encoding_key] = values
            case _:
                raise KeyError(key)
    return {
        name: EncodedTarget(target_encodings, tuple(by_index[i] for i in range(len(by_index))))
        for name, target_encodings, by_index in zip(names, encodings, views, strict=True)
    }
