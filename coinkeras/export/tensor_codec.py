"""A tracker's state or template as bytes that a client passes between requests."""

import secrets
from typing import Any

import tensorflow as tf

from coinkeras.export.checks import require_condition

VERSION = "02"
_CHECKSUM_DIGITS, _ID_DIGITS = 19, 16


class TensorCodec:
    """Serializes a checksum of the rest, the format's version, the codec's id, and the tensors.

    Args:
        specs: a nest of `tf.TensorSpec`, which describes the values.
        input_name: the name of the bytes in error messages.
        remedy: the sentence that ends those messages.
    """

    def __init__(self, specs: Any, input_name: str, remedy: str) -> None:
        self._specs, self._input_name, self._remedy = specs, input_name, remedy
        self._export_id = secrets.token_hex(_ID_DIGITS // 2)

    def pack_tensors(self, tensors: Any) -> tf.Tensor:
        """Serialize tensors, each in its own dtype.

        Args:
            tensors: a nest that matches `specs`.

        Returns:
            A string scalar.
        """
        parts = tf.stack([tf.io.serialize_tensor(x) for x in tf.nest.flatten(tensors)])
        body = tf.strings.join([VERSION + self._export_id, tf.io.serialize_tensor(parts)])
        return tf.strings.join([_compute_checksum(body), body])

    def unpack_tensors(self, packed: tf.Tensor) -> Any:
        """Deserialize tensors, or fail the request with the cause.

        Args:
            packed: a string scalar from `pack_tensors`.

        Returns:
            A nest that matches `specs`.
        """
        checksum, body = _split_string(packed, _CHECKSUM_DIGITS)
        body = self._require_condition(checksum == _compute_checksum(body), "is damaged", body)
        version, body = _split_string(body, len(VERSION))
        body = self._require_condition(version == VERSION, "has another format version", body)
        export_id, body = _split_string(body, _ID_DIGITS)
        cause = "is from another export. Pin the model's version"
        body = self._require_condition(export_id == self._export_id, cause, body)
        specs = tf.nest.flatten(self._specs)
        parts = tf.unstack(tf.io.parse_tensor(body, tf.string), len(specs))
        tensors = [
            tf.ensure_shape(tf.io.parse_tensor(part, spec.dtype), spec.shape)
            for spec, part in zip(specs, parts, strict=True)
        ]
        return tf.nest.pack_sequence_as(self._specs, tensors)

    def _require_condition(self, condition: tf.Tensor, cause: str, value: tf.Tensor) -> tf.Tensor:
        return require_condition(condition, f"{self._input_name} {cause}. {self._remedy}", value)


def _compute_checksum(text: tf.Tensor) -> tf.Tensor:
    """Return a fingerprint, which is stable across TensorFlow versions."""
    fingerprint = tf.strings.to_hash_bucket_fast(text, 2**63 - 1)
    return tf.strings.as_string(fingerprint, width=_CHECKSUM_DIGITS, fill="0")


def _split_string(text: tf.Tensor, index: int) -> tuple[tf.Tensor, tf.Tensor]:
    length = tf.strings.length(text)
    tail = tf.strings.substr(text, tf.minimum(index, length), length)
    return tf.strings.substr(text, 0, index), tail
