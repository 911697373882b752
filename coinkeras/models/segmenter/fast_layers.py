"""Layers without weights, for the fast and the recurrent segmenter."""

import keras
import tensorflow as tf
from keras import ops

from coinkeras.ops import ridge


@keras.saving.register_keras_serializable("coinkeras")
class RidgeFeatures(keras.layers.Layer):
    """Normalize features to unit length, and append a constant channel for the ridge bias."""

    def call(self, x: tf.Tensor) -> tf.Tensor:
        unit = x * ops.rsqrt(ops.sum(x * x, -1, keepdims=True) + 1e-6)
        return ops.pad(unit, [[0, 0], [0, 0], [0, 0], [0, 1]], constant_values=0.5)

    def compute_output_shape(self, shape: tuple) -> tuple:
        return (*shape[:-1], shape[-1] + 1)


@keras.saving.register_keras_serializable("coinkeras")
class SelfFit(keras.layers.Layer):
    """Regress a coarse mask on the crop's own features, which aligns it with color edges."""

    def __init__(self, **kwargs: object) -> None:
        super().__init__(**kwargs | {"dtype": "float32"})

    def call(self, features: tf.Tensor, logits: tf.Tensor) -> tf.Tensor:
        equations = ridge.build_normal_equations(features, ops.stop_gradient(ops.sigmoid(logits)))
        return ridge.predict_scores(features, ridge.solve_weights(equations))

    def compute_output_shape(self, features_shape: tuple, logits_shape: tuple) -> tuple:
        return logits_shape


@keras.saving.register_keras_serializable("coinkeras")
class Subpixel(keras.layers.Layer):
    """Apply depth-to-space (`factor` > 0) or space-to-depth (`factor` < 0)."""

    def __init__(self, factor: int, **kwargs: object) -> None:
        super().__init__(**kwargs)
        self.factor = factor

    def call(self, x: tf.Tensor) -> tf.Tensor:
        rearrange = tf.nn.depth_to_space if self.factor > 0 else tf.nn.space_to_depth
        return rearrange(x, abs(self.factor))

    def compute_output_shape(self, shape: tuple) -> tuple:
        scale = self.factor if self.factor > 0 else -1 / self.factor
        sizes = (None if size is None else int(size * scale) for size in shape[1:3])
        return (shape[0], *sizes, int(shape[3] / scale**2))

    def get_config(self) -> dict[str, object]:
        return super().get_config() | {"factor": self.factor}


@keras.saving.register_keras_serializable("coinkeras")
class PatchResize(keras.layers.Layer):
    """Resize images so that one patch of `patch_size` px covers `stride` px of the input."""

    def __init__(self, patch_size: int, stride: int, **kwargs: object) -> None:
        super().__init__(**kwargs)
        self.patch_size, self.stride = patch_size, stride

    def call(self, images: tf.Tensor) -> tf.Tensor:
        size = tf.shape(images)[1:3] // self.stride * self.patch_size
        return ops.cast(tf.image.resize(images, size), images.dtype)

    def compute_output_shape(self, shape: tuple) -> tuple:
        sizes = (size and size // self.stride * self.patch_size for size in shape[1:3])
        return (shape[0], *sizes, shape[3])

    def get_config(self) -> dict[str, object]:
        return super().get_config() | {"patch_size": self.patch_size, "stride": self.stride}


@keras.saving.register_keras_serializable("coinkeras")
class MaskedAveragePooling(keras.layers.Layer):
    """Average features [B, H, W, C] under a soft mask [B, H, W, 1]. An empty mask gives zeros."""

    def call(self, features: tf.Tensor, coverage: tf.Tensor) -> tf.Tensor:
        return ops.sum(features * coverage, (1, 2)) / (ops.sum(coverage, (1, 2)) + 0.5)

    def compute_output_shape(self, features_shape: tuple, coverage_shape: tuple) -> tuple:
        return (features_shape[0], features_shape[-1])
