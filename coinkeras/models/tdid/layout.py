"""Dense correlation of a scene with a view's spatial layout, in 5 sizes and 4 rotations.

The features are the frozen backbone's, whitened and of unit length, so a score is a mean cosine.
"""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from coinkeras.ops import boxes as box_ops
from coinkeras.ops.boxes import ScoredBoxes
from coinkeras.ops.target_views import ROTATION_COUNT, composite_on_gray, crop_box

CHANNEL_COUNT = 64
_STRIDE, _KERNEL_SIZE = 16, 11
_MAX_OBJECT_SIZE_PX = 128  # The square root of the largest template's area, if it fits the kernel.
_SCALES = 2 ** (-np.arange(5, dtype=np.float32) / 3)
_KERNEL_MARGINS = (0, 1, 2, 2, 3)  # The cells of padding that every template of a size has.
_TEMPLATE_COUNT = len(_SCALES) * ROTATION_COUNT
# A mean over fewer cells is noisier, so it is scaled by this power of their number, over 36.
_CELL_COUNT_EXPONENT = 0.25
_CELL_COUNT, _PEAK_IOU = 300, 0.35

type FeatureMaps = Mapping[str, tf.Tensor]


class LayoutTemplates(NamedTuple):
    """The 20 templates of one view.

    Attributes:
        kernels: float16 [20, 11, 11, 64], each centered on the object.
        sizes: [20, 2], the object's (width, height) in pixels.
    """

    kernels: tf.Tensor
    sizes: tf.Tensor


LAYOUT_SPEC = LayoutTemplates(
    tf.TensorSpec(
        (_TEMPLATE_COUNT, _KERNEL_SIZE, _KERNEL_SIZE, CHANNEL_COUNT), tf.float16, "kernels"
    ),
    tf.TensorSpec((_TEMPLATE_COUNT, 2), name="sizes"),
)


def stack_features(embeddings: FeatureMaps) -> tf.Tensor:
    """Concatenate the neck's features at stride 8 and the backbone's at stride 16.

    Args:
        embeddings: The result of `FastTdidParts.embed_images`.

    Returns:
        [N, H/16, W/16, 176], the input of the whitening.
    """
    return tf.concat([embeddings["s16"], tf.nn.avg_pool2d(embeddings["s8"], 2, 2, "VALID")], -1)


def encode_layout(view: tf.Tensor, embed: Callable[[tf.Tensor], tf.Tensor]) -> LayoutTemplates:
    """Build the templates of a view.

    Args:
        view: float32 [H, W, 4] premultiplied RGBA in 0..255, cropped to the object.
        embed: Maps RGB images [N, H, W, 3] to unit vectors [N, H/16, W/16, 64].

    Returns:
        The templates.
    """
    view_size = tf.cast(tf.shape(view)[1::-1], tf.float32)
    max_scale = tf.minimum(
        _MAX_OBJECT_SIZE_PX / tf.sqrt(tf.reduce_prod(view_size)),
        _KERNEL_SIZE * _STRIDE / tf.reduce_max(view_size),
    )

    def encode_scale(scale: tf.Tensor) -> LayoutTemplates:
        size = view_size * scale
        radius = tf.cast(tf.math.ceil(tf.reduce_max(size) / (2 * _STRIDE) - 0.51), tf.int32)
        length = (2 * radius + 1) * _STRIDE
        extent = tf.cast(length, tf.float32) / scale
        canvas = crop_box(view, tf.concat([view_size - extent, view_size + extent], 0) / 2, length)
        canvases = tf.stack([tf.image.rot90(canvas, index) for index in range(ROTATION_COUNT)])
        images, alpha = composite_on_gray(tf.ensure_shape(canvases, (None, None, None, 4)))
        weights = tf.nn.avg_pool2d(alpha, _STRIDE, _STRIDE, "VALID") ** 2
        cell_counts = tf.reduce_sum(weights, (1, 2, 3), keepdims=True) + 0.5
        kernels = embed(images) * weights / cell_counts * (cell_counts / 36) ** _CELL_COUNT_EXPONENT
        margin = [_KERNEL_SIZE // 2 - radius] * 2
        kernels = tf.pad(kernels, [[0, 0], margin, margin, [0, 0]])
        return LayoutTemplates(tf.cast(kernels, tf.float16), tf.stack([size, size[::-1]] * 2))

    templates = tf.map_fn(
        encode_scale,
        max_scale * _SCALES,
        fn_output_signature=LayoutTemplates(tf.float16, tf.float32),
    )
    return LayoutTemplates(
        *(tf.reshape(x, spec.shape) for x, spec in zip(templates, LAYOUT_SPEC, strict=True))
    )


def arrange_kernels(kernels: tf.Tensor) -> list[tf.Tensor]:
    """Convert the templates of N views to one convolution kernel per size, without their padding.

    Args:
        kernels: float16 [N, 20, 11, 11, 64].

    Returns:
        For each size, [k, k, 64, 4 N].
    """
    results = []
    for index, margin in enumerate(_KERNEL_MARGINS):
        start, stop = index * ROTATION_COUNT, _KERNEL_SIZE - margin
        kernel = kernels[:, start : start + ROTATION_COUNT, margin:stop, margin:stop]
        kernel = tf.transpose(tf.cast(kernel, tf.float32), (2, 3, 4, 0, 1))
        results.append(tf.reshape(kernel, (*kernel.shape[:3], -1)))
    return results


def correlate_layouts(
    features: tf.Tensor,
    kernels: list[tf.Tensor],
    sizes: tf.Tensor,
    target_indices: tf.Tensor,
    count: int,
) -> ScoredBoxes:
    """Find the positions, sizes and rotations at which each target's templates match best.

    Args:
        features: [1, h, w, 64] unit vectors of a scene.
        kernels: The result of `arrange_kernels`.
        sizes: [N, 20, 2], from `LayoutTemplates`.
        target_indices: [N], the target of each view, from 0 to T - 1.
        count: Number of boxes per target.

    Returns:
        Corners [T, count, 4] in pixels and their correlations [T, count], both padded with 0.
    """
    shape = (-1, tf.size(target_indices), ROTATION_COUNT)
    maps = tf.concat([tf.reshape(tf.nn.conv2d(features, x, 1, "SAME"), shape) for x in kernels], 2)
    view_maxima = tf.reduce_max(maps, 2)
    centers = box_ops.compute_cell_centers(tf.shape(features)[1], tf.shape(features)[2], _STRIDE)
    centers = tf.reshape(centers, (-1, 2))

    def find_peaks(target: tf.Tensor) -> ScoredBoxes:
        views = tf.cast(tf.where(tf.equal(target_indices, target))[:, 0], tf.int32)
        maxima = tf.gather(view_maxima, views, axis=1)
        cells = box_ops.select_top_k(tf.reduce_max(maxima, 1), _CELL_COUNT)
        best_views = tf.gather(views, tf.argmax(tf.gather(maxima, cells), 1))
        correlations = tf.gather_nd(maps, tf.stack([cells, best_views], 1))
        best_templates = tf.stack([best_views, tf.argmax(correlations, 1, tf.int32)], 1)
        radii, points = tf.gather_nd(sizes, best_templates) / 2, tf.gather(centers, cells)
        boxes = tf.concat([points - radii, points + radii], 1)
        peaks = ScoredBoxes(boxes, tf.reduce_max(correlations, 1))
        return box_ops.keep_maxima(peaks, count, _PEAK_IOU)

    targets = tf.range(tf.reduce_max(target_indices) + 1)
    return tf.map_fn(find_peaks, targets, fn_output_signature=ScoredBoxes(tf.float32, tf.float32))
