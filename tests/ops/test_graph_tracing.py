import numpy as np
import tensorflow as tf

from coinkeras.ops.graph_tracing import trace_function


def test_traced_function_is_correct_eagerly_and_inside_a_graph():
    gain, shift = tf.Variable(2.0), tf.range(300.0)

    def compute_outputs(x, named_inputs):
        return {"z": gain * x + shift, "a": named_inputs["b"] - named_inputs["a"]}, tf.size(x)

    specs = tf.TensorSpec([None]), {"b": tf.TensorSpec([]), "a": tf.TensorSpec([])}
    traced_function, x = trace_function(compute_outputs, *specs), np.linspace(0, 1, 300, dtype="f4")
    for value, function in enumerate(
        (traced_function, traced_function, tf.function(traced_function, autograph=False))
    ):
        gain.assign(value)
        outputs, size = function(x, {"a": 1.0, "b": 5.0})
        np.testing.assert_allclose(outputs["z"], value * x + np.arange(300), rtol=1e-6)
        assert (outputs["a"], size) == (4, 300)
