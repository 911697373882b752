"""A disk cache of traced graphs, which saves every process but the first from tracing them."""

import hashlib
import os
import pickle
import uuid
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf
from tensorflow.core.framework.function_pb2 import FunctionDefLibrary
from tensorflow.python.eager import context

from coinkeras.common.storage.atomic_write import write_atomically

MAX_CACHE_BYTES = 500_000_000
_SUFFIX = ".coinkeras-graph"
_PACKAGE_DIRECTORY = Path(__file__).parents[1]
# The source and the small networks' weights; a key identifies those of a checkpoint. They are read
# at import, because an upgrade may replace them while this process runs.
_PACKAGE_FILES = [
    *_PACKAGE_DIRECTORY.rglob("*.py"),
    *_PACKAGE_DIRECTORY.glob("models/**/*.safetensors"),
]
_PACKAGE_CHECKSUM = hashlib.sha256(
    b"\0".join(map(Path.read_bytes, sorted(_PACKAGE_FILES)))
).digest()


class TracedGraph(NamedTuple):
    """A function that is registered with TensorFlow's runtime.

    Attributes:
        function: A concrete function, or the name of a loaded one.
        captures: The inputs that follow its arguments: constants and handles of variables.
        output_specs: The nested structure of its outputs, with a `tf.TensorSpec` for each.
        variables: Those of a loaded function, whose handles are valid only while they are alive.
    """

    function: Any
    captures: list[tf.Tensor]
    output_specs: Any
    variables: tuple[tf.Variable, ...] = ()


def get_entry_path(key: str) -> Path | None:
    """Return the path of a cache entry, which need not exist.

    Args:
        key: Identifies a graph among those of this package's files and these library versions.

    Returns:
        A path in $COINKERAS_CACHE, by default `coinkeras` in the user's cache directory. None if
        that variable is empty, or if the user has no home directory.
    """
    cache_home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")  # noqa: PTH111
    default_directory = f"{cache_home}/coinkeras" if Path(cache_home).is_absolute() else ""
    if not (directory := os.environ.get("COINKERAS_CACHE", default_directory)):
        return None
    identity = (key, _PACKAGE_CHECKSUM, tf.__version__, keras.__version__, np.__version__)
    return Path(directory, hashlib.sha256(repr(identity).encode()).hexdigest() + _SUFFIX)


@tf.init_scope()
def read_graph(path: Path) -> TracedGraph | None:
    """Load a cache entry.

    Args:
        path: From `get_entry_path`.

    Returns:
        The graph, with its own copy of the variables; None if the entry is missing or damaged.
    """
    if not (entry := _read_entry(path)):
        return None
    serialized_library, captured_values, output_specs = entry
    functions = FunctionDefLibrary.FromString(serialized_library).function
    for function in functions:
        context.context().add_function_def(function)
    captures = [
        tf.Variable(x) if is_variable else tf.constant(x) for is_variable, x in captured_values
    ]
    return TracedGraph(
        functions[-1].signature.name,
        [x.handle if isinstance(x, tf.Variable) else x for x in captures],
        output_specs,
        tuple(x for x in captures if isinstance(x, tf.Variable)),
    )


@tf.init_scope()
def write_graph(path: Path, graph: TracedGraph) -> None:
    """Store a graph with its variables' current values, and evict the least recently used entries.

    Args:
        path: From `get_entry_path`. If it cannot be written, the graph is not stored.
        graph: One whose function is a concrete function.
    """
    library = graph.function.graph.as_graph_def().library
    library.function.append(graph.function.function_def)
    _make_function_names_unique(library)
    variables = {id(x.handle): x for x in graph.function.variables}
    values = [(id(x) in variables, variables.get(id(x), x).numpy()) for x in graph.captures]
    _write_entry(path, (library.SerializeToString(), values, graph.output_specs))


def load_value[Value](key: str | None, compute_value: Callable[[], Value]) -> Value:
    """Return a small value from the cache, or compute and store it.

    Args:
        key: See `get_entry_path`. None disables the cache.
        compute_value: Returns a value that can be pickled and is not None.
    """
    path = get_entry_path(key) if key else None
    if (value := _read_entry(path) if path else None) is None:
        value = compute_value()
        if path:
            _write_entry(path, value)
    return value


def _read_entry(path: Path) -> Any:
    try:
        content = zlib.decompress(path.read_bytes())  # It verifies a checksum.
    except OSError, zlib.error:
        return None
    with suppress(OSError):
        path.touch()  # Entries are evicted by modification time.
    return pickle.loads(content)


def _write_entry(path: Path, value: Any) -> None:
    with suppress(OSError):
        path.parent.mkdir(0o700, parents=True, exist_ok=True)
        write_atomically(path, zlib.compress(pickle.dumps(value), 0))  # Weights do not compress.
        total_bytes = 0
        for entry in sorted(path.parent.glob(f"*{_SUFFIX}"), key=lambda x: -x.stat().st_mtime):
            total_bytes += entry.stat().st_size
            if total_bytes > MAX_CACHE_BYTES:
                entry.unlink()


def _make_function_names_unique(library: FunctionDefLibrary) -> None:
    """Rename the functions, since another process numbers different functions the same."""
    suffix = uuid.uuid4().hex
    names = {x.signature.name: f"{x.signature.name}_{suffix}" for x in library.function}
    for function in library.function:
        function.signature.name = names[function.signature.name]
        for node in function.node_def:
            node.op = names.get(node.op, node.op)
            for value in node.attr.values():
                for reference in (value.func, *value.list.func):
                    if reference.name in names:
                        reference.name = names[reference.name]
