"""Request validation inside the graph."""

import tensorflow as tf


def require_condition(condition: tf.Tensor, message: str, value: tf.Tensor) -> tf.Tensor:
    """Fail the request with `InvalidArgumentError` unless `condition` is true.

    Args:
        condition: A bool scalar.
        message: The error message.
        value: Any tensor.

    Returns:
        `value`, with a control dependency on the assertion.
    """
    with tf.control_dependencies([tf.raw_ops.Assert(condition=condition, data=[message])]):
        return tf.identity(value)
