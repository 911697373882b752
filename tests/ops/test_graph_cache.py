import os
from typing import NamedTuple

import numpy as np
import pytest
import tensorflow as tf

from coinkeras.ops import graph_cache
from coinkeras.ops.graph_tracing import trace_function

SPEC, VALUES = tf.TensorSpec([300]), np.linspace(0, 1, 300, dtype="f4")


class Outputs(NamedTuple):
    doubled: tf.Tensor
    others: dict


@pytest.fixture
def cache_directory(tmp_path, monkeypatch):
    monkeypatch.setenv("COINKERAS_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def trace_example(key, gain=3.0):
    """Check a function with a variable, a constant and nested calls; return whether it traced."""
    variable, shift, calls = tf.Variable(gain), tf.range(300.0), []
    scale = tf.function(lambda x: variable * x, autograph=False)

    def compute_outputs(x):
        calls.append(x)
        scaled = tf.cond(x[0] < 1, lambda: scale(x), lambda: x)
        return Outputs(2 * x, {"z": scaled + shift, "a": tf.size(x)})

    outputs = trace_function(compute_outputs, SPEC, cache_key=key)(VALUES)
    np.testing.assert_allclose(outputs.doubled, 2 * VALUES)
    np.testing.assert_allclose(outputs.others["z"], gain * VALUES + np.arange(300), rtol=1e-6)
    assert outputs.others["a"] == 300
    return bool(calls)


def test_graph_is_traced_once_per_key_and_package_version(cache_directory, monkeypatch):
    assert trace_example("a")
    assert trace_example("b", gain=5.0)
    assert not trace_example("a")
    assert not trace_example("b", gain=5.0)
    monkeypatch.setattr(graph_cache, "_PACKAGE_CHECKSUM", b"changed")
    assert trace_example("a")


@pytest.mark.parametrize("damage", [lambda x: x[: len(x) // 2], lambda x: x.replace(b"M", b"N")])
def test_damaged_entry_is_replaced(cache_directory, damage):
    trace_example("a")
    (path,) = cache_directory.iterdir()
    path.write_bytes(damage(path.read_bytes()))
    assert trace_example("a")
    assert not trace_example("a")


def test_unwritable_or_disabled_cache_is_skipped(cache_directory, monkeypatch):
    cache_directory.write_text("a file")
    assert trace_example("a")
    monkeypatch.setenv("COINKERAS_CACHE", "")
    assert graph_cache.get_entry_path("a") is None


def test_least_recently_used_entry_is_evicted(cache_directory, monkeypatch):
    trace_example("a")
    trace_example("b")
    for path in cache_directory.iterdir():
        os.utime(path, (0, 0))
    monkeypatch.setattr(graph_cache, "MAX_CACHE_BYTES", 2.5 * path.stat().st_size)
    trace_example("a")
    trace_example("c")
    assert not trace_example("a")
    assert trace_example("b")
