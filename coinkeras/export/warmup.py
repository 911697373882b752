"""TF Serving's warm-up file: one example request per signature."""

from collections.abc import Mapping
from pathlib import Path

import tensorflow as tf

from coinkeras.export.signature import Signature


def write_warmup_requests(path: Path, signatures: Mapping[str, Signature]) -> None:
    """Write each signature's example as a `PredictionLog` record.

    Args:
        path: The TFRecord file to write.
        signatures: The signatures by name.
    """
    with tf.io.TFRecordWriter(str(path)) as writer:
        for name, signature in signatures.items():
            writer.write(_encode_prediction_log(name, signature))


def _encode_prediction_log(name: str, signature: Signature) -> bytes:
    """Serialize by field number, because tensorflow-serving-api pins another TensorFlow."""
    request = _encode_field(1, _encode_field(3, name.encode()))  # model_spec.signature_name
    for key, value in signature.create_example_batch().items():
        tensor = tf.make_tensor_proto(value.numpy(), value.dtype).SerializeToString()
        entry = _encode_field(1, key.encode()) + _encode_field(2, tensor)
        request += _encode_field(2, entry)  # inputs[key]
    return _encode_field(6, _encode_field(1, request))  # predict_log.request


def _encode_field(field_number: int, content: bytes) -> bytes:
    """Serialize a length-delimited protocol buffer field."""
    header, length = [field_number << 3 | 2], len(content)
    while length > 127:
        header.append(length & 127 | 128)
        length >>= 7
    return bytes([*header, length]) + content
