"""Learning rates for the weights of a pretrained backbone."""

import keras
import numpy as np

_BACKBONE_BIAS_SCALE = 0.1  # The factor on the learning rate of the backbone's biases.


def compute_learning_rate_scales(
    network: keras.Model, backbone: keras.Model
) -> dict[int, np.ndarray]:
    """Scale the rate of each of the backbone's filters by the filter's root mean square.

    Batch norm is folded into the filters, so their magnitudes span several orders.

    Args:
        network: The model of a task.
        backbone: The backbone, whose layers `network` shares.

    Returns:
        The value of `Task.learning_rate_scales`.
    """
    backbone_ids, scales = set(map(id, backbone.trainable_variables)), {}
    for index, variable in enumerate(network.trainable_variables):
        if id(variable) not in backbone_ids:
            continue
        if variable.ndim == 1:
            scales[index] = np.array(_BACKBONE_BIAS_SCALE, np.float32)
        else:
            is_depthwise = variable.ndim == 4 and variable.shape[-1] == 1
            axes = (0, 1) if is_depthwise else tuple(range(variable.ndim - 1))
            scales[index] = np.sqrt(np.square(variable.numpy()).mean(axes, keepdims=True))
    return scales
