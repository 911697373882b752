"""A serving signature: a function of one row, run over a batch."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import tensorflow as tf

from coinkeras.export.checks import require_condition

Row = dict[str, tf.Tensor]

INPUT_SPECS = {
    "image_bytes": tf.TensorSpec([], tf.string),
    "image": tf.TensorSpec([None, None, 3], tf.uint8),
    "mask_bytes": tf.TensorSpec([], tf.string),
    "side": tf.TensorSpec([], tf.string),
    "template_bytes": tf.TensorSpec([], tf.string),
    "state_bytes": tf.TensorSpec([], tf.string),
    "views_bytes": tf.TensorSpec([None], tf.string),
    "views": tf.TensorSpec([None, None, None, 4], tf.uint8),
}


@dataclass(frozen=True)
class Signature:
    """A serving signature.

    Attributes:
        row_function: Maps one row of each input, as keyword arguments, to one row of each output.
        description: A sentence for signatures.md.
        example: One row of each input, by its name in `INPUT_SPECS`. It defines the signature's
            inputs and its warm-up request.
    """

    row_function: Callable[..., Row]
    description: str
    example: Mapping[str, Any]

    def create_example_batch(self) -> Row:
        """Convert the example to tensors.

        Returns:
            Each input by name, with a leading batch dimension of 1.
        """
        return {
            name: tf.constant(value, INPUT_SPECS[name].dtype)[None]
            for name, value in self.example.items()
        }

    def trace_batch_function(self) -> tf.types.experimental.PolymorphicFunction:
        """Map `row_function` over a batch.

        Returns:
            A traced function with a leading batch dimension on every input and output.
        """
        specs = {name: INPUT_SPECS[name] for name in self.example}
        row_function = tf.function(self.row_function, autograph=False).get_concrete_function(
            **specs
        )
        output_specs = tf.nest.map_structure(
            tf.TensorSpec.from_tensor, row_function.structured_outputs
        )

        def run_batch(*columns: tf.Tensor) -> Row:
            has_equal_row_counts = tf.reduce_all(
                tf.shape(columns[0])[0] == tf.stack([tf.shape(column)[0] for column in columns])
            )
            message = f"{' and '.join(specs)} must have the same number of rows."
            inputs = {
                name: require_condition(has_equal_row_counts, message, column)
                for name, column in zip(specs, columns, strict=True)
            }
            # One row at a time, so that a large batch takes no more memory than its results.
            return tf.map_fn(
                lambda row_inputs: row_function(**row_inputs),
                inputs,
                parallel_iterations=1,
                fn_output_signature=output_specs,
            )

        batch_specs = [
            tf.TensorSpec([None, *spec.shape], spec.dtype, name) for name, spec in specs.items()
        ]
        function = tf.function(run_batch, input_signature=batch_specs, autograph=False)
        # Keras would wrap an untraced function and trace it twice.
        function.get_concrete_function()
        return function
