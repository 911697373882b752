"""The versioned files that hold weights: checkpoints and resume files. No TensorFlow import.

Format 1 keys weights and optimizer variables by position, and format 2 by name.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from coinkeras.common.storage.tensor_file import Tensors, read_tensors, write_tensors
from coinkeras.errors import InputError
from coinkeras.zoo.migrations import migrate_weights

if TYPE_CHECKING:
    import keras

FORMAT = 2


def write_weight_file(path: Path, tensors: Tensors, metadata: Mapping[str, Any]) -> None:
    """Write tensors in the current format.

    Args:
        path: The file to replace atomically.
        tensors: Arrays by named key.
        metadata: JSON-serializable values. The key "format" is reserved.
    """
    write_tensors(path, tensors, {**metadata, "format": FORMAT})


def read_weight_file(
    path: Path, expected_checksum: str | None = None, *, model: keras.Model | None = None
) -> tuple[Tensors, dict[str, Any]]:
    """Read a weight file. A damaged one, or one of an unknown format, raises `InputError`.

    Args:
        path: A checkpoint's weights or a resume file.
        expected_checksum: The tensors' checksum. By default, the one in the file's header.
        model: The model whose variable names replace positional weight keys. If None, the keys
            are returned as stored.

    Returns:
        The arrays by key, and the metadata, whose "format" is that of the file.
    """
    tensors, metadata = read_tensors(path, expected_checksum)
    version = metadata.setdefault("format", 1)
    if version not in (1, FORMAT):
        raise InputError(
            f"{path} has format {version}, and this coinkeras reads formats 1 to {FORMAT}. "
            "Use the version that wrote it."
        )
    if version == 1 and model is not None:
        tensors = migrate_weights(tensors, model)
    return tensors, metadata
