"""Trained models: the checkpoints that ship with the package, and users' training runs."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from coinkeras.common.keras_settings import use_required_settings
from coinkeras.common.storage.tensor_file import Tensors, compute_checksum
from coinkeras.zoo import keras_file
from coinkeras.zoo.architectures import build_model
from coinkeras.zoo.records import Record, list_checkpoints, locate_checkpoint, read_record
from coinkeras.zoo.weight_file import read_weight_file

if TYPE_CHECKING:
    import keras

    from coinkeras.zoo.zoo_model import ZooModel

__all__ = [
    "Record",
    "list_checkpoints",
    "load",
    "load_weights",
    "read_checksum",
    "read_record",
    "read_weights",
]


def load(name: str | Path) -> ZooModel:
    """Build a checkpoint's model and load its weights.

    Args:
        name: A shipped checkpoint's name, a run directory or a `.keras` file.

    Returns:
        The model, with every layer trainable.
    """
    record = read_record(name)

    from coinkeras.zoo.zoo_model import ZooModel

    with use_required_settings():
        network = build_model(record.architecture, record.arguments)
    model = ZooModel(network.input, network.output, network.name)
    # The caller may change the weights, which these fields describe.
    model.record = replace(record, scores={}, scored_checksums={}, checksum=None)
    load_weights(model, name)
    return model


def load_weights(model: keras.Model, name: str | Path) -> None:
    """Load a checkpoint into a model. A mismatch raises `InputError` and changes nothing.

    Args:
        model: A built model.
        name: A shipped checkpoint's name, a run directory or a `.keras` file.
    """
    from coinkeras.zoo.weights import assign_weights

    path = locate_checkpoint(name).weights
    if path.suffix == keras_file.SUFFIX:
        keras_file.load_keras_weights(model, path)
    else:
        tensors, _ = read_weight_file(path, read_record(name).checksum, model=model)
        assign_weights(model, tensors, path)


def read_weights(name: str | Path) -> Tensors:
    """Read a checkpoint's tensors and verify their checksum, without loading TensorFlow.

    Args:
        name: A shipped checkpoint's name, a run directory or a `.keras` file.

    Returns:
        The tensors, with the keys and dtypes that the file stores.
    """
    path, record = locate_checkpoint(name).weights, read_record(name)
    if path.suffix == keras_file.SUFFIX:
        return keras_file.read_keras_tensors(path)
    return read_weight_file(path, record.checksum)[0]


def read_checksum(name: str | Path) -> str:
    """Identify a checkpoint's current weights, without loading TensorFlow.

    Args:
        name: A shipped checkpoint's name, a run directory or a `.keras` file.

    Returns:
        The tensors' SHA-256 hex digest.
    """
    return read_record(name).checksum or compute_checksum(read_weights(name))
