"""Named arrays in a safetensors file that stores a format version and its own checksum."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from coinkeras.common.storage.atomic_write import write_atomically
from coinkeras.errors import InputError

FORMAT = 1
type Tensors = dict[str, np.ndarray]


def compute_checksum(tensors: Tensors) -> str:
    """Hash the keys, dtypes, shapes and values of `tensors`.

    Args:
        tensors: Arrays by key. Their order does not affect the result.

    Returns:
        The SHA-256 hex digest.
    """
    digest = hashlib.sha256()
    for key, tensor in sorted(tensors.items()):
        digest.update(f"{key} {tensor.dtype} {tensor.shape}".encode() + tensor.tobytes())
    return digest.hexdigest()


def write_tensors(path: Path, tensors: Tensors, metadata: Mapping[str, Any]) -> None:
    """Write a tensor file atomically and durably.

    Args:
        path: The file to replace.
        tensors: Arrays by key.
        metadata: JSON-serializable values to store in the header.
    """
    tensors = {key: np.asarray(tensor, order="C") for key, tensor in tensors.items()}
    header = {"format": FORMAT, "checksum": compute_checksum(tensors), "notes": metadata}
    content = safetensors.numpy.save(tensors, {"coinkeras": json.dumps(header)})
    write_atomically(path, content, durable=True)


def read_tensors(
    path: Path, expected_checksum: str | None = None
) -> tuple[Tensors, dict[str, Any]]:
    """Read a tensor file. A damaged one, or one of another format, raises `InputError`.

    Args:
        path: A file that `write_tensors` wrote.
        expected_checksum: The tensors' checksum. By default, the one in the file's header.

    Returns:
        The arrays by key, and the metadata.
    """
    damage_error = InputError(f"{path} is damaged. Restore it from a copy, or train again.")
    try:
        with safetensors.safe_open(str(path), "np") as file:
            header = json.loads(file.metadata()["coinkeras"])
            tensors = {key: file.get_tensor(key) for key in file.keys()}  # noqa: SIM118
        version, stored_checksum, metadata = header["format"], header["checksum"], header["notes"]
    except (safetensors.SafetensorError, ValueError, KeyError, TypeError, RecursionError) as error:
        raise damage_error from error
    if version != FORMAT:
        raise InputError(
            f"{path} has format {version}, not {FORMAT}. Use the version that wrote it."
        )
    if compute_checksum(tensors) != (expected_checksum or stored_checksum):
        raise damage_error
    return tensors, metadata
