"""Selection of the distribution strategy."""

import tensorflow as tf

from coinkeras.errors import InputError


def create_strategy(name: str) -> tf.distribute.Strategy:
    """Create a strategy. "multi_worker" requires this call before any other TensorFlow operation.

    Args:
        name: "one_device"; "mirrored", for every GPU or, without one, every logical CPU;
            "multi_worker", for the cluster in TF_CONFIG; or "auto", which is "mirrored" if there
            are several GPUs and "one_device" otherwise.

    Returns:
        The strategy in whose scope the model must be built.
    """
    gpus = tf.config.list_physical_devices("GPU")
    if name == "multi_worker":
        try:
            resolver = tf.distribute.cluster_resolver.TFConfigClusterResolver()
            resolver.cluster_spec().task_address(resolver.task_type, resolver.task_id)
        except (ValueError, KeyError, AttributeError, TypeError) as error:
            raise InputError(
                "strategy=multi_worker needs TF_CONFIG to name the cluster and this task: "
                '{"cluster": {"worker": ["HOST:PORT"]}, "task": {"type": "worker", "index": 0}}'
            ) from error
        return tf.distribute.MultiWorkerMirroredStrategy(resolver)
    if name == "mirrored" or (name == "auto" and len(gpus) > 1):
        return tf.distribute.MirroredStrategy(
            tf.config.list_logical_devices("GPU" if gpus else "CPU")
        )
    return tf.distribute.get_strategy()


def is_chief(strategy: tf.distribute.Strategy) -> bool:
    """Return whether this process writes the run's files.

    Args:
        strategy: The result of `create_strategy`.

    Returns:
        False on every worker of a cluster except the chief, and True otherwise.
    """
    is_multi_worker = isinstance(strategy, tf.distribute.MultiWorkerMirroredStrategy)
    return not is_multi_worker or strategy.extended.should_checkpoint
