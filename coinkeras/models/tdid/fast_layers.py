"""Weightless layers of the fast proposal network.

Shapes: B scenes, T targets per scene, V views per target, and feature maps of h×w cells.
"""

from typing import Any

import keras
import numpy as np
import tensorflow as tf
from keras import ops

from coinkeras.models.tdid.color_histogram import compute_color_histogram
from coinkeras.ops.boxes import compute_cell_centers
from coinkeras.ops.target_views import composite_on_gray

OUTPUT_STRIDE = 8
"""Edge length of a cell of the proposal network's outputs, in pixels."""
_UNIT_DISTANCE_PX, _MAX_LOG_DISTANCE = 24, 4.0


@keras.saving.register_keras_serializable("coinkeras", name="ColourMap")
class CellColorHistograms(keras.layers.Layer):
    """Maps RGB images [B, H, W, 3] to the color histogram of each cell, [B, H/8, W/8, 76]."""

    def call(self, image: tf.Tensor) -> tf.Tensor:
        histograms = compute_color_histogram(ops.average_pool(image, 2, 4))
        return ops.cast(ops.average_pool(histograms, 2, 2), image.dtype)


@keras.saving.register_keras_serializable("coinkeras", name="FlattenViews")
class CompositeViews(keras.layers.Layer):
    """Maps premultiplied views [B, T, V, S, S, 4] to B·T·V RGB images on gray, and their alphas."""

    def call(self, views: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        return composite_on_gray(ops.reshape(views, (-1, *views.shape[-3:])))


@keras.saving.register_keras_serializable("coinkeras", name="DescribeView")
class MaskedAveragePooling(keras.layers.Layer):
    """Averages feature maps over the silhouette of the object in each of N views.

    The silhouette is the view's `alpha` [N, S, S, 1] or, if the view is opaque, the sigmoid of
    `logits` [N, S/4, S/4, 1]. The outputs are the concatenated means [N, D] and the silhouette.
    """

    def call(
        self, maps: list[tf.Tensor], alpha: tf.Tensor, logits: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        alpha = ops.average_pool(alpha, 4, 4)
        is_opaque = ops.mean(alpha, (1, 2), keepdims=True) > 0.99
        silhouette = ops.where(is_opaque, ops.sigmoid(ops.stop_gradient(logits)), alpha)
        means = []
        for feature_map in maps:
            stride = silhouette.shape[1] // feature_map.shape[1]
            weights = ops.average_pool(silhouette, stride, stride) ** 2 + 1e-3
            means.append(ops.sum(feature_map * weights, (1, 2)) / ops.sum(weights, (1, 2)))
        return ops.concatenate(means, -1), silhouette


@keras.saving.register_keras_serializable("coinkeras", name="MeanOfViews")
class AverageViewDescriptors(keras.layers.Layer):
    """Averages the descriptors [B·T·V, D] of `views` [B, T, V, ...] per target: [B, T, D]."""

    def call(self, descriptors: tf.Tensor, views: tf.Tensor) -> tf.Tensor:
        return ops.mean(ops.reshape(descriptors, (*ops.shape(views)[:3], descriptors.shape[-1])), 2)

    def compute_output_shape(self, descriptors_shape: tuple, views_shape: tuple) -> tuple:
        return (*views_shape[:2], descriptors_shape[-1])


@keras.saving.register_keras_serializable("coinkeras", name="UnitGroups")
class GroupedL2Normalization(keras.layers.Layer):
    """Scales each group of consecutive channels to unit length.

    Args:
        size: Channels per group.
    """

    def __init__(self, size: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.group_size = size

    def call(self, x: tf.Tensor) -> tf.Tensor:
        normalized = ops.normalize(ops.reshape(x, (-1, self.group_size)), epsilon=1e-2)
        return ops.reshape(normalized, ops.shape(x))

    def compute_output_shape(self, shape: tuple) -> tuple:
        return shape

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"size": self.group_size}


@keras.saving.register_keras_serializable("coinkeras", name="Correlate")
class GroupedCorrelation(keras.layers.Layer):
    """Correlates `maps` [B, h, w, C] with `targets` [B, T, C], giving [B·T, h, w, groups].

    Args:
        groups: Number of groups of consecutive channels. The depthwise correlation is summed
            within each group.
    """

    def __init__(self, groups: int = 1, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.groups = groups

    def call(self, maps: tf.Tensor, targets: tf.Tensor) -> tf.Tensor:
        batch_size, height, width, channel_count = ops.shape(maps)
        membership = np.repeat(np.eye(self.groups), channel_count // self.groups, 0)
        kernels = targets[..., None] * ops.convert_to_tensor(membership, targets.dtype)
        cells = ops.reshape(maps, (batch_size, 1, -1, channel_count))
        return ops.reshape(ops.matmul(cells, kernels), (-1, height, width, self.groups))

    def compute_output_shape(self, maps_shape: tuple, targets_shape: tuple) -> tuple:
        return (None, *maps_shape[1:3], self.groups)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"groups": self.groups}


@keras.saving.register_keras_serializable("coinkeras", name="AddScene")
class AddSceneFeatures(keras.layers.Layer):
    """Adds each scene's features [B, h, w, C] to those of its targets, [B·T, h, w, C]."""

    def call(self, pairs: tf.Tensor, scene: tf.Tensor) -> tf.Tensor:
        batch_size, *map_shape = ops.shape(scene)
        pairs_by_scene = ops.reshape(pairs, (batch_size, -1, *map_shape))
        return ops.reshape(pairs_by_scene + scene[:, None], ops.shape(pairs))

    def compute_output_shape(self, pairs_shape: tuple, scene_shape: tuple) -> tuple:
        return pairs_shape


@keras.saving.register_keras_serializable("coinkeras", name="CellBoxes")
class DecodeCellBoxes(keras.layers.Layer):
    """Maps log distances [N, h, w, 4] from each cell to a box's edges to corners in pixels."""

    def call(self, log_distances: tf.Tensor) -> tf.Tensor:
        distances = _UNIT_DISTANCE_PX * ops.exp(ops.minimum(log_distances, _MAX_LOG_DISTANCE))
        _, height, width, _ = ops.shape(log_distances)
        centers = compute_cell_centers(height, width, OUTPUT_STRIDE)
        return ops.concatenate([centers - distances[..., :2], centers + distances[..., 2:]], -1)

    def compute_output_shape(self, shape: tuple) -> tuple:
        return shape
