"""Layers that fit the target models inside the fast segmenter, for training on episodes.

An episode is N crops of one object, in pairs of consecutive frames.
"""

import keras
import tensorflow as tf

from coinkeras.ops import ridge
from coinkeras.ops.mask_propagation import propagate_mask


@keras.saving.register_keras_serializable("coinkeras")
class EpisodeFit(keras.layers.Layer):
    """Score each crop of an episode with ridge models fitted on a weighted sum of its crops.

    Maps features [B·N, H, W, C], masks [B, 2N, h, w, 1] (two per crop) and `mixing`
    [B, N, M, 2N] (the weight of each mask in each of M models) to scores [B·N, H, W, M].
    """

    def __init__(self, **kwargs: object) -> None:
        super().__init__(**kwargs | {"dtype": "float32"})

    def call(self, features: tf.Tensor, masks: tf.Tensor, mixing: tf.Tensor) -> tf.Tensor:
        crop_count, model_count = mixing.shape[1:3]
        channel_count, size = features.shape[-1], masks.shape[2]
        paired = tf.transpose(tf.reshape(masks, [-1, 2, crop_count, size, size]), [0, 2, 3, 4, 1])
        factor = size // features.shape[1]
        targets = tf.nn.avg_pool(tf.reshape(paired, [-1, size, size, 2]), factor, factor, "VALID")
        products = ridge.build_normal_equations(features, targets)
        products = tf.reshape(products, [-1, crop_count, channel_count, channel_count + 2])
        second_equations = tf.concat([products[..., :channel_count], products[..., -1:]], -1)
        equations = tf.einsum(
            "bnms,bsij->bnmij", mixing, tf.concat([products[..., :-1], second_equations], 1)
        )
        weights = tf.reshape(ridge.solve_weights(equations), [-1, model_count, channel_count])
        return ridge.predict_scores(features, tf.transpose(weights, [0, 2, 1]))

    def compute_output_shape(
        self, features_shape: tuple, masks_shape: tuple, mixing_shape: tuple
    ) -> tuple:
        return (*features_shape[:-1], mixing_shape[2])


@keras.saving.register_keras_serializable("coinkeras")
class EpisodePropagate(keras.layers.Layer):
    """Propagate the second mask of each crop's neighbor; zeros where its weight is zero.

    Takes keys [B·N, H, W, C], and the `masks` and `mixing` of `EpisodeFit`, with h = 2 H.
    """

    def __init__(self, **kwargs: object) -> None:
        super().__init__(**kwargs | {"dtype": "float32"})

    def call(self, keys: tf.Tensor, masks: tf.Tensor, mixing: tf.Tensor) -> tf.Tensor:
        crop_count = mixing.shape[1]
        neighbors = [i ^ 1 for i in range(crop_count)]
        previous_keys = tf.gather(
            tf.reshape(keys, [-1, crop_count, *keys.shape[1:]]), neighbors, axis=1
        )
        mask = tf.reshape(
            tf.gather(masks[:, crop_count:], neighbors, axis=1), [-1, *masks.shape[2:]]
        )
        weights = tf.linalg.diag_part(tf.gather(mixing[:, :, -1, crop_count:], neighbors, axis=2))
        mask = tf.nn.avg_pool(mask, 2, 2, "VALID") * tf.reshape(tf.sign(weights), [-1, 1, 1, 1])
        return propagate_mask(keys, tf.reshape(previous_keys, [-1, *keys.shape[1:]]), mask)

    def compute_output_shape(
        self, keys_shape: tuple, masks_shape: tuple, mixing_shape: tuple
    ) -> tuple:
        return (*keys_shape[:-1], 1)


@keras.saving.register_keras_serializable("coinkeras")
class Regroup(keras.layers.Layer):
    """Reshape to [-1, *shape], which moves an episode's crops into or out of the batch axis."""

    def __init__(self, shape: tuple[int, ...], **kwargs: object) -> None:
        super().__init__(**kwargs)
        self.shape = tuple(shape)

    def call(self, x: tf.Tensor) -> tf.Tensor:
        return tf.reshape(x, [-1, *self.shape])

    def compute_output_shape(self, shape: tuple) -> tuple:
        return (None, *self.shape)

    def get_config(self) -> dict[str, object]:
        return super().get_config() | {"shape": self.shape}
