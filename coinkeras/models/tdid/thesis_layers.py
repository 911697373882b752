"""TDID's weightless layers: target pooling, the joint embedding, anchors and ROI pooling.

Shapes: B pairs of a scene and a target, V views per target, R regions of interest (ROIs), and
feature maps of h×w cells with C channels.
"""

from typing import Any

import keras
import numpy as np
import tensorflow as tf
from keras import ops

from coinkeras.models.backbones.layers import standardize_channels
from coinkeras.ops import boxes as box_ops

ANCHOR_SIZES = np.array(
    [(16 * scale / r**0.5, 16 * scale * r**0.5) for scale in (1, 2, 4, 8) for r in (0.5, 1, 2)],
    np.float32,
)
"""[12, 2] width and height in pixels: four scales, each in three aspect ratios."""
EMBEDDING_FEATURES = ("img", "cc", "diff", "signed_diff")
"""Scene image features, depthwise correlation, and the absolute and the signed difference."""
FEATURE_STD = 0.3
"""Standard deviation of the features that enter a correlation or a difference."""
ROI_SIZE = 7
_PADDING_GRAY = 116


class StridedLayer(keras.layers.Layer):
    """Base class of the layers that convert between pixels and feature cells.

    Args:
        stride: Edge length of a feature cell, in pixels.
    """

    def __init__(self, stride: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.stride = stride

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"stride": self.stride}


@keras.saving.register_keras_serializable("coinkeras", name="BlankPadding")
class FillViewPadding(keras.layers.Layer):
    """Maps padded `views` [B, V, H, W, 3] to B·V images that are gray beyond `sizes` [B, V, 2]."""

    def call(self, views: tf.Tensor, sizes: tf.Tensor) -> tf.Tensor:
        _, _, height, width, _ = ops.shape(views)
        heights, widths = ops.split(ops.reshape(sizes, (-1, 2)), 2, 1)
        row_mask, column_mask = ops.arange(height) < heights, ops.arange(width) < widths
        is_inside = row_mask[:, :, None, None] & column_mask[:, None, :, None]
        return ops.where(is_inside, ops.reshape(views, (-1, height, width, 3)), _PADDING_GRAY)

    def compute_output_shape(self, views_shape: tuple, sizes_shape: tuple) -> tuple:
        return (None, *views_shape[2:])


@keras.saving.register_keras_serializable("coinkeras", name="PoolViews")
class TargetQuadrantPooling(StridedLayer):
    """Max-pools each view's `features` [B·V, h, w, C] to 2×2, and stacks them: [B, V, 4C].

    Cells beyond `sizes` [B, V, 2] (height and width in pixels) are excluded. A view of size zero
    is replaced with the first view, which does not change a maximum over the views.
    """

    def call(self, features: tf.Tensor, sizes: tf.Tensor) -> tf.Tensor:
        _, height, width, channel_count = ops.shape(features)
        cell_counts = ops.maximum(ops.reshape(sizes, (-1, 2)) // self.stride, 1)
        quadrants = [
            ops.where(rows[:, :, None, None] & columns[:, None, :, None], features, -np.inf)
            for rows in _build_half_masks(cell_counts[:, :1], height)
            for columns in _build_half_masks(cell_counts[:, 1:], width)
        ]
        pooled = ops.concatenate([ops.max(quadrant, (1, 2)) for quadrant in quadrants], -1)
        pooled = ops.reshape(pooled, (ops.shape(sizes)[0], -1, 4 * channel_count))
        return ops.where(sizes[..., :1] > 0, pooled, pooled[:, :1])

    def compute_output_shape(self, features_shape: tuple, sizes_shape: tuple) -> tuple:
        return (*sizes_shape[:2], 4 * features_shape[-1])


def _build_half_masks(counts: tf.Tensor, length: tf.Tensor) -> list[tf.Tensor]:
    """Return [N, length] masks of both halves of `counts` [N, 1]. They share a middle cell."""
    index = ops.arange(length)
    return [index < (counts + 1) // 2, (index >= counts // 2) & (index < counts)]


def pool_target_features(pooled_views: tf.Tensor) -> tf.Tensor:
    """Apply TDID's target pooling: the maximum over space and over views.

    Args:
        pooled_views: [B, V, 4C], from `TargetQuadrantPooling`.

    Returns:
        [B, 1, 1, C].
    """
    shape = (ops.shape(pooled_views)[0], -1, pooled_views.shape[-1] // 4)
    return ops.max(ops.reshape(pooled_views, shape), 1)[:, None, None]


@keras.saving.register_keras_serializable("coinkeras", name="Compare")
class JointEmbeddingFeatures(keras.layers.Layer):
    """Computes CC, DIFF and IMG, the features of TDID's joint embedding.

    The inputs are `scene` features [B, h, w, C] and pooled `views` [B, V, 4C]. The outputs are the
    `EMBEDDING_FEATURES`, each [B, h, w, C].

    Args:
        normalized: Whether each scene cell and the target vector are standardized along the
            channels, which removes the growth of the target vector with the view count, and DIFF
            is centered. An input that is always positive makes ReLU units die in training.
    """

    def __init__(self, normalized: bool = False, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.normalized = normalized

    def call(self, scene: tf.Tensor, views: tf.Tensor) -> dict[str, tf.Tensor]:
        target = pool_target_features(views)
        if self.normalized:
            scene, target = (FEATURE_STD * standardize_channels(x, 1e-5) for x in (scene, target))
        difference = scene - target
        return {
            "img": scene,
            "cc": scene * target,
            "diff": ops.abs(difference) - FEATURE_STD if self.normalized else ops.abs(difference),
            "signed_diff": difference,
        }

    def compute_output_shape(self, scene_shape: tuple, views_shape: tuple) -> dict[str, tuple]:
        return dict.fromkeys(EMBEDDING_FEATURES, scene_shape)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"normalized": self.normalized}


@keras.saving.register_keras_serializable("coinkeras", name="Anchors")
class AnchorGenerator(StridedLayer):
    """Maps `features` [B, h, w, C] to anchor corners [B, h·w·12, 4], in row-major cell order."""

    def call(self, features: tf.Tensor) -> tf.Tensor:
        batch_size, height, width, _ = ops.shape(features)
        centers = box_ops.compute_cell_centers(height, width, self.stride)[:, :, None]
        corners = ops.concatenate([centers - ANCHOR_SIZES / 2, centers + ANCHOR_SIZES / 2], -1)
        return ops.tile(ops.reshape(corners, (1, -1, 4)), (batch_size, 1, 1))

    def compute_output_shape(self, shape: tuple) -> tuple:
        return (shape[0], None, 4)


@keras.saving.register_keras_serializable("coinkeras", name="PoolRegions")
class RoiPooling(StridedLayer):
    """Pools `features` [B, h, w, C] in `boxes` [B, R, 4] (pixels), giving [B, R, 7, 7, C].

    Each bin is the maximum of 2×2 bilinear samples.
    """

    def call(self, features: tf.Tensor, boxes: tf.Tensor) -> tf.Tensor:
        batch_size, roi_count, _ = ops.shape(boxes)
        _, height, width, channel_count = ops.shape(features)
        cell_boxes = ops.reshape(ops.cast(boxes, "float32"), (-1, 4)) / self.stride - 0.5
        inset = box_ops.compute_sizes(cell_boxes) / (4 * ROI_SIZE)
        last_cell = ops.cast(ops.stack([width, height]) - 1, "float32")
        corners = ops.stack([cell_boxes[:, :2] + inset, cell_boxes[:, 2:] - inset], 1)
        normalized_corners = ops.clip(ops.divide_no_nan(corners, last_cell), 0, 1 - 1e-6)
        samples = tf.image.crop_and_resize(  # keras.ops has no equivalent.
            ops.cast(features, "float32"),
            ops.reshape(normalized_corners[..., ::-1], (-1, 4)),
            ops.repeat(ops.arange(batch_size), roi_count),
            [2 * ROI_SIZE] * 2,
        )
        pooled = ops.cast(ops.max_pool(samples, 2, 2), self.compute_dtype)
        return ops.reshape(pooled, (batch_size, roi_count, ROI_SIZE, ROI_SIZE, channel_count))

    def compute_output_shape(self, features_shape: tuple, boxes_shape: tuple) -> tuple:
        return (*boxes_shape[:2], ROI_SIZE, ROI_SIZE, features_shape[-1])


@keras.saving.register_keras_serializable("coinkeras", name="CorrelateRegions")
class RoiCorrelation(keras.layers.Layer):
    """Correlates each ROI with each view, and takes the maximum over the views.

    The inputs are `regions` [B, R, 7, 7, C] and pooled `views` [B, V, 4C]; the output is
    [B·R, 7, 7, 4C]. A product is maximal at the largest or the smallest factor, so two products
    replace V.
    """

    def call(self, regions: tf.Tensor, views: tf.Tensor) -> tf.Tensor:
        channel_count = regions.shape[-1]
        cells = ops.reshape(regions, (ops.shape(regions)[0], -1, channel_count))
        cells = ops.concatenate([cells] * 4, -1)
        view_max, view_min = ops.max(views, 1, keepdims=True), ops.min(views, 1, keepdims=True)
        correlation = ops.maximum(cells * view_max, cells * view_min)
        return ops.reshape(correlation, (-1, ROI_SIZE, ROI_SIZE, 4 * channel_count))

    def compute_output_shape(self, regions_shape: tuple, views_shape: tuple) -> tuple:
        return (None, ROI_SIZE, ROI_SIZE, views_shape[-1])
