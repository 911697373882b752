"""Graph tracing without the optimizer passes whose startup cost exceeds their savings."""

from collections.abc import Callable, Iterator
from typing import Any

import tensorflow as tf

from coinkeras.ops import graph_cache


class TracedFunction:
    """A function from `trace_function`, callable eagerly or inside another graph.

    Args:
        graph_function: It is called inside another graph.
        graph: Its trace, which is called eagerly.

    Attributes:
        output_specs: The nested structure of the outputs, with a `tf.TensorSpec` for each.
    """

    def __init__(self, graph_function: Callable[..., Any], graph: graph_cache.TracedGraph) -> None:
        self._graph_function, self._graph = graph_function, graph
        self.output_specs = graph.output_specs
        self._output_dtypes = [x.dtype for x in tf.nest.flatten(graph.output_specs)]
        self._pack_outputs = _create_packer(graph.output_specs)
        config = tf.compat.v1.ConfigProto(allow_soft_placement=True)
        options = config.graph_options.rewrite_options
        options.meta_optimizer_iterations = options.ONE
        options.memory_optimization, options.layout_optimizer = options.NO_MEM_OPT, options.OFF
        options.disable_tfg_optimizer, options.implementation_selector = True, options.OFF
        self._serialized_config = config.SerializeToString()

    def __call__(self, *inputs: Any) -> Any:
        """Return the outputs of the function for `inputs`, its positional arguments."""
        if not tf.executing_eagerly():
            return self._graph_function(*inputs)
        outputs = tf.raw_ops.StatefulPartitionedCall(
            args=tf.nest.flatten(inputs) + self._graph.captures,
            Tout=self._output_dtypes,
            f=self._graph.function,
            config_proto=self._serialized_config,
        )
        return self._pack_outputs(iter(outputs))


def trace_function(
    function: Callable[..., Any], *specs: Any, cache_key: str | None = None
) -> TracedFunction:
    """Trace `function` immediately, and optimize its graph with fewer passes on the first call.

    By default TensorFlow runs its graph optimizer twice, including the memory and layout passes.
    `tf.function` has no option to disable them, so the graph is called through
    `StatefulPartitionedCall`, which accepts a configuration.

    An exported graph gets every pass, which reorders some arithmetic. Code whose outputs feed back
    into a state must round identically in both. It must therefore keep its constants in NumPy
    arrays, and contain no sum of three terms and no division by a tensor's size. The export tests
    detect a violation.

    Args:
        function: A function of tensors or nested structures of tensors. AutoGraph is not applied.
        *specs: One `tf.TensorSpec`, or nested structure of them, per positional argument.
        cache_key: If given, the graph is read from `graph_cache` or added to it. It must identify
            `function`, its options and the values of its variables, which must not change.

    Returns:
        A function with the signature of `function`.
    """

    def call_with_static_shapes(*inputs: Any) -> Any:
        # The call op drops static shapes, by which the optimizer orders the factors of a product.
        return function(*tf.nest.map_structure(lambda x: tf.ensure_shape(x, x.shape), inputs))

    graph_function = tf.function(call_with_static_shapes, input_signature=specs, autograph=False)
    path = graph_cache.get_entry_path(f"{cache_key} {specs}") if cache_key else None
    if not (graph := graph_cache.read_graph(path) if path else None):
        traced = graph_function.get_concrete_function()
        output_specs = tf.nest.map_structure(
            lambda x: tf.TensorSpec(x.shape, x.dtype), traced.structured_outputs
        )
        graph = graph_cache.TracedGraph(traced, traced.captured_inputs, output_specs)
        if path:
            graph_cache.write_graph(path, graph)
    return TracedFunction(graph_function, graph)


def _create_packer(structure: Any) -> Callable[[Iterator[tf.Tensor]], Any]:
    """Return `tf.nest.pack_sequence_as` for one structure, without its type checks on each call."""
    if isinstance(structure, dict):
        by_key = {key: _create_packer(structure[key]) for key in sorted(structure)}
        return lambda values: {key: pack(values) for key, pack in by_key.items()}
    if isinstance(structure, tuple | list):
        packers = list(map(_create_packer, structure))
        create = getattr(structure, "_make", type(structure))
        return lambda values: create([pack(values) for pack in packers])
    return next
