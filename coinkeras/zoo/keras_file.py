"""`.keras` files as checkpoints. Only `load_keras_weights` imports TensorFlow."""

import io
import json
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from coinkeras.common.storage.tensor_file import Tensors
from coinkeras.errors import InputError
from coinkeras.zoo.architectures import ARCHITECTURES
from coinkeras.zoo.migrations import infer_record_fields

if TYPE_CHECKING:
    import keras

SUFFIX = ".keras"
RECORD_KEY = "coinkeras_record"
"""The key of the record's JSON text in the model's config."""


def read_record_text(path: Path) -> str:
    """Read the record of a saved zoo model, or raise `InputError`.

    Args:
        path: A `.keras` file.

    Returns:
        The record as JSON. For a file that stores none, it is inferred from the model's config.
    """
    with _translate_read_errors(path), zipfile.ZipFile(path) as archive:
        config = json.loads(archive.read("config.json"))["config"]
        if RECORD_KEY in config:
            return config[RECORD_KEY]
        if config["name"] in ARCHITECTURES:
            return json.dumps(infer_record_fields(config))
    raise InputError(
        f"{path} contains {config['name']!r}, which is not a model of the zoo. "
        "Save the model that coinkeras.zoo.load returns."
    )


def read_keras_tensors(path: Path) -> Tensors:
    """Read the layers' weights. A damaged file raises `InputError`.

    Args:
        path: A `.keras` file.

    Returns:
        The arrays by their HDF5 path.
    """
    import h5py  # Deferred: only `.keras` files need it.

    tensors = {}

    def add_tensor(key: str, node: Any) -> None:
        if isinstance(node, h5py.Dataset):
            tensors[key] = np.asarray(node)

    with (
        _translate_read_errors(path),
        zipfile.ZipFile(path) as archive,
        h5py.File(io.BytesIO(archive.read("model.weights.h5"))) as file,
    ):
        file["layers"].visititems(add_tensor)
    return tensors


def load_keras_weights(model: keras.Model, path: Path) -> None:
    """Load a file's weights by layer path. A mismatch raises `InputError` and changes nothing.

    Args:
        model: A built model.
        path: A `.keras` file.
    """
    import keras

    from coinkeras.zoo.weights import assign_weights, select_changed_weights

    with _translate_read_errors(path):
        saved_model = keras.saving.load_model(path.resolve(), compile=False)
    tensors = select_changed_weights(saved_model, model)
    if invalid_keys := [key for key, tensor in tensors.items() if not np.isfinite(tensor).all()]:
        raise InputError(
            f"{invalid_keys[0]} in {path} is not finite. Train again with a lower learning rate."
        )
    assign_weights(model, tensors, path)


@contextmanager
def _translate_read_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError, PermissionError:
        raise
    except (
        zipfile.BadZipFile,
        zlib.error,
        OSError,
        ValueError,
        KeyError,
        TypeError,
        RecursionError,
    ) as error:
        raise InputError(
            f"{path} is damaged, or has layers of another package. Save the model again."
        ) from error
