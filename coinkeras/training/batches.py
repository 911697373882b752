"""A task's examples as tf.data pipelines."""

from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

from coinkeras.common.config.training import ScheduleConfig
from coinkeras.errors import InputError
from coinkeras.training.task import Example


class ExampleSource:
    """Samples examples by index, in tf.data's threads.

    Args:
        sample_example: Samples one example of fixed shapes from a random generator.
        seed: The generator of an example is seeded by this and by the example's index.
        first_index: The index of the example that is sampled at once, for its shapes and dtypes.

    Attributes:
        error: The last exception of `sample_example`. TensorFlow propagates only its message.
    """

    def __init__(
        self,
        sample_example: Callable[[np.random.Generator], Example],
        seed: int,
        first_index: int = 0,
    ) -> None:
        self._sample_example, self._seed = sample_example, seed
        self.error: Exception | None = None
        first_example = self._generate_example(first_index)
        self._specs = {name: (array.shape, array.dtype) for name, array in first_example.items()}

    def build_batches(self, indices: tf.data.Dataset, batch_size: int) -> tf.data.Dataset:
        """Sample and batch examples.

        Args:
            indices: The examples' indices, as int64 scalars.
            batch_size: Examples per batch. An incomplete last batch is dropped.

        Returns:
            A dataset of tensors [batch_size, ...] by name.
        """
        options = tf.data.Options()
        options.threading.private_threadpool_size = 0  # A private pool of one thread per core.
        examples = indices.map(self._generate_tensors, num_parallel_calls=tf.data.AUTOTUNE)
        return examples.batch(batch_size, drop_remainder=True).with_options(options)

    def _generate_example(self, index: int) -> Example:
        example = self._sample_example(np.random.default_rng([self._seed, index]))
        return {name: np.asarray(value) for name, value in example.items()}

    def _generate_arrays(self, index: int) -> list[np.ndarray]:
        try:
            example = self._generate_example(index)
            return [
                example[name].astype(dtype, copy=False) for name, (_, dtype) in self._specs.items()
            ]
        except Exception as error:
            self.error = error
            raise

    @tf.autograph.experimental.do_not_convert
    def _generate_tensors(self, index: tf.Tensor) -> dict[str, tf.Tensor]:
        dtypes = [dtype for _, dtype in self._specs.values()]
        tensors = tf.nest.flatten(tf.numpy_function(self._generate_arrays, [index], dtypes))
        return {
            name: tf.ensure_shape(tensor, shape)
            for (name, (shape, _)), tensor in zip(self._specs.items(), tensors, strict=True)
        }


class BatchIterator:
    """Yields distributed batches, which background threads prefetch.

    Example i of step s depends only on (seed, s * batch_size + i). The global batches are
    therefore the same for any number of replicas and workers, and after a resume.

    Args:
        sample_example: Samples one example of fixed shapes from a random generator.
        schedule: The step count, global batch size and seed.
        initial_step: The number of completed steps, whose batches are skipped.
        strategy: The strategy that distributes the batches.
    """

    def __init__(
        self,
        sample_example: Callable[[np.random.Generator], Example],
        schedule: ScheduleConfig,
        initial_step: int,
        strategy: tf.distribute.Strategy,
    ) -> None:
        if schedule.batch_size % (replica_count := strategy.num_replicas_in_sync):
            raise InputError(
                f"batch_size={schedule.batch_size} cannot be split over {replica_count} replicas. "
                f"Use a multiple of {replica_count}."
            )
        self._schedule, self._initial_step = schedule, initial_step
        first_index = initial_step * schedule.batch_size
        self._source = ExampleSource(sample_example, schedule.seed, first_index)
        self._iterator = iter(strategy.distribute_datasets_from_function(self._build_shard))

    def __next__(self) -> Any:
        try:
            return next(self._iterator)
        except tf.errors.OpError as error:
            raise self._source.error or error from None

    def _build_shard(self, context: tf.distribute.InputContext) -> tf.data.Dataset:
        batch_size = self._schedule.batch_size
        shard_size = batch_size // context.num_input_pipelines
        offset = shard_size * context.input_pipeline_id

        @tf.autograph.experimental.do_not_convert
        def compute_global_index(index: tf.Tensor) -> tf.Tensor:
            return index // shard_size * batch_size + offset + index % shard_size

        indices = tf.data.Dataset.range(
            self._initial_step * shard_size, self._schedule.steps * shard_size
        ).map(compute_global_index)
        replica_batch_size = context.get_per_replica_batch_size(batch_size)
        batches = self._source.build_batches(indices, replica_batch_size)
        return batches.prefetch(2 * context.num_replicas_in_sync)
