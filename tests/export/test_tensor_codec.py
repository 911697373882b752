import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from coinkeras.export import tensor_codec
from coinkeras.export.tensor_codec import TensorCodec

DTYPES = ("float32", "float16", "uint8", "int32", "bool")
SPECS = {name: tf.TensorSpec([2, 3], name) for name in DTYPES} | {
    "files": tf.TensorSpec([None], tf.string)
}
TENSORS = {name: tf.ones([2, 3], name) for name in DTYPES} | {"files": tf.constant([b"a\0"])}


def create_codec():
    return TensorCodec(SPECS, "state_bytes", "Start again.")


CODEC = create_codec()
PACKED = CODEC.pack_tensors(TENSORS).numpy()
unpack_tensors = tf.function(
    CODEC.unpack_tensors, input_signature=[tf.TensorSpec([], tf.string)], autograph=False
)


@given(
    st.fixed_dictionaries({name: arrays(name, (2, 3)) for name in DTYPES}),
    st.lists(st.binary(), max_size=3),
)
def test_round_trip_is_exact_in_every_dtype(values, files):
    packed = CODEC.pack_tensors(values | {"files": tf.constant(files, tf.string)})
    unpacked = unpack_tensors(packed)
    assert unpacked.pop("files").numpy().tolist() == files
    for name, value in unpacked.items():
        np.testing.assert_array_equal(value, values[name], strict=True)


@given(st.integers(0, len(PACKED) - 1), st.integers(1, 255))
def test_any_changed_or_missing_byte_is_detected(position, xor_mask):
    changed = PACKED[:position] + bytes([PACKED[position] ^ xor_mask]) + PACKED[position + 1 :]
    for damaged in (changed, PACKED[:position], PACKED + b"\0"):
        with pytest.raises(tf.errors.InvalidArgumentError, match="state_bytes is damaged"):
            unpack_tensors(damaged)


def test_bytes_of_another_export_or_version_are_rejected(monkeypatch):
    with pytest.raises(tf.errors.InvalidArgumentError, match="from another export"):
        unpack_tensors(create_codec().pack_tensors(TENSORS))
    monkeypatch.setattr(tensor_codec, "VERSION", "01")
    with pytest.raises(tf.errors.InvalidArgumentError, match="another format version"):
        unpack_tensors(CODEC.pack_tensors(TENSORS))
