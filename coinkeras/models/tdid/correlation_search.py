"""The first stage's computation, which training and detection share."""

from typing import NamedTuple

import keras
import tensorflow as tf

from coinkeras.models.tdid.alignment import (
    CROP_GRID_SIZE,
    TEMPLATE_GRID_SIZE,
    MatchOutputs,
    add_crop_margin,
    compute_box_features,
)
from coinkeras.models.tdid.correlation import (
    BIN_COUNT,
    BIN_GRID_SIZES,
    EMBEDDING_SIZE,
    EMBEDDING_STRIDE,
    OUTPUT_STRIDE,
)
from coinkeras.ops import boxes as box_ops
from coinkeras.ops.resampling import resample_boxes, resize_squares
from coinkeras.ops.target_views import composite_on_gray

TEMPLATE_SIZE = 140
"""Edge length of the square that a rotated view is resized to, in pixels."""
# A template is encoded at its own aspect ratio, on a square canvas, and again at half the size.
_CANVAS_SIZE, _OBJECT_LENGTH_PX = 128, 112
_SMALL_OBJECT_LENGTH_PX = 76
_ANCHOR_SIZE_PX = 64
_INITIAL_LOGIT = -4.0
_ASPECT_PENALTY = 0.06  # In units of cosine similarity per log aspect ratio.


class Templates(NamedTuple):
    """Encoded templates. A template is one rotation of one view.

    Attributes:
        grids: [..., 2, 100, 64] unit vectors, at the full size and at half of it.
        bins: [..., BIN_COUNT, 64], the grids pooled; shorter where the view is transparent.
        alpha: [..., 100, 1] in [0, 1].
        log_aspect_ratios: [...], log(width / height).
    """

    grids: tf.Tensor
    bins: tf.Tensor
    alpha: tf.Tensor
    log_aspect_ratios: tf.Tensor


class SceneFeatures(NamedTuple):
    """B encoded scenes.

    Attributes:
        embeddings: [B, H/8, W/8, 64] unit vectors.
        context: [B, H/16, W/16, C], an input of the proposal head.
    """

    embeddings: tf.Tensor
    context: tf.Tensor


class Matches(NamedTuple):
    """K proposals of each of T targets in each of B scenes, after the comparison with a template.

    Attributes:
        boxes: [B, T, K, 4] refined corners, in pixels.
        logits: [B, T, K], that the refined box is an instance of the target.
        template_indices: int32 [B, T, K], the target's template that was compared.
        similarities: [B, T, K], the cosine similarity by which that template was selected.
    """

    boxes: tf.Tensor
    logits: tf.Tensor
    template_indices: tf.Tensor
    similarities: tf.Tensor


class CorrelationSearch:
    """Runs the parts of the first stage.

    Args:
        model: A model from `build_correlation_tdid`, or one loaded from a `.keras` file.
    """

    def __init__(self, model: keras.Model) -> None:
        self._encoder, self._context, self._proposer, self._matcher = map(
            model.get_layer, ("encoder", "context", "proposer", "matcher")
        )

    def encode_scenes(self, scenes: tf.Tensor) -> SceneFeatures:
        """Compute the features that all targets share.

        Args:
            scenes: [B, H, W, 3] RGB in 0..255. H and W are multiples of 32.

        Returns:
            The features.
        """
        features = self._encoder(tf.cast(scenes, tf.float32))
        return SceneFeatures(features["embeddings"], self._context(features["hidden"]))

    def encode_templates(self, images: tf.Tensor, log_aspect_ratios: tf.Tensor) -> Templates:
        """Encode N templates.

        Args:
            images: float32 [N, TEMPLATE_SIZE, TEMPLATE_SIZE, 4] premultiplied RGBA in 0..255.
            log_aspect_ratios: [N], log(width / height) before the resize to a square.

        Returns:
            The templates, with a first axis of N.
        """
        log_sizes = tf.minimum(tf.stack([log_aspect_ratios, -log_aspect_ratios], -1), 0.0)
        fractions = tf.exp(log_sizes)[:, None] * (_OBJECT_LENGTH_PX / _CANVAS_SIZE)
        canvas_box = (1 + tf.concat([-1 / fractions, 1 / fractions], -1)) * (TEMPLATE_SIZE / 2)
        canvas = composite_on_gray(resample_boxes(images, canvas_box, _CANVAS_SIZE)[:, 0])[0]
        object_box = (1 + tf.concat([-fractions, fractions], -1)) / 2
        alpha = resize_squares(images[..., 3:], TEMPLATE_GRID_SIZE) / 255
        grids, bins = [], []
        for image, bin_grid_size in zip(
            (canvas, resize_squares(canvas, _CANVAS_SIZE // 2)), BIN_GRID_SIZES, strict=True
        ):
            embeddings = self._encoder(image)["embeddings"]
            box = object_box * (image.shape[1] / EMBEDDING_STRIDE)
            grid = _normalize(resample_boxes(embeddings, box, TEMPLATE_GRID_SIZE)[:, 0])
            grids.append(_flatten_cells(grid))
            coverage = tf.minimum(2 * resize_squares(alpha, bin_grid_size), 1.0)
            pooled = _normalize(resize_squares(grid * alpha, bin_grid_size))
            bins.append(_flatten_cells(pooled * coverage))
        return Templates(
            tf.stack(grids, 1), tf.concat(bins, 1), _flatten_cells(alpha), log_aspect_ratios
        )

    def propose_boxes(self, scenes: SceneFeatures, bins: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Predict a box at every cell, from its similarity to each part of each target.

        Args:
            scenes: B scenes.
            bins: [B, T, M, BIN_COUNT, 64], of the M templates of each of T targets.

        Returns:
            Corners [B, T, H/16, W/16, 4] in pixels, and logits [B, T, H/16, W/16].
        """
        scene_count, height, width = tf.unstack(tf.shape(scenes.embeddings)[:3], 3)
        target_count = bins.shape[1]
        cells = tf.reshape(scenes.embeddings, (scene_count, -1, EMBEDDING_SIZE))
        # A maximum over a leading axis is several times faster than one over an inner axis.
        similarity = tf.matmul(cells[:, None, None], bins, transpose_b=True)
        correlation = tf.reshape(tf.reduce_max(similarity, 2), (-1, height, width, BIN_COUNT))
        context = tf.stack([scenes.context] * target_count, 1)
        context = tf.reshape(context, (-1, height // 2, width // 2, context.shape[-1]))
        outputs = self._proposer({"correlation": correlation, "context": context})
        outputs = tf.reshape(outputs, (scene_count, target_count, height // 2, width // 2, 5))
        centers = box_ops.compute_cell_centers(height // 2, width // 2, OUTPUT_STRIDE)
        anchors = tf.concat([centers - _ANCHOR_SIZE_PX / 2, centers + _ANCHOR_SIZE_PX / 2], -1)
        boxes = box_ops.decode_offsets(outputs[..., :4] * [0.25, 0.25, 0.5, 0.5], anchors)
        return boxes, outputs[..., 4] + _INITIAL_LOGIT

    def match_boxes(self, scenes: SceneFeatures, boxes: tf.Tensor, templates: Templates) -> Matches:
        """Compare each box with the most similar template of its target.

        Args:
            scenes: B scenes.
            boxes: [B, T, K, 4] corners in pixels.
            templates: Those of each target, with leading axes [B, T, M].

        Returns:
            The matches.
        """
        shape = tf.shape(boxes)[:3]
        regions = tf.reshape(add_crop_margin(boxes) / EMBEDDING_STRIDE, (shape[0], -1, 4))
        crops = resample_boxes(scenes.embeddings, regions, CROP_GRID_SIZE)
        crops = _normalize(tf.reshape(crops, (-1, CROP_GRID_SIZE, CROP_GRID_SIZE, EMBEDDING_SIZE)))
        pooled = [resize_squares(crops[:, 1:-1, 1:-1], size) for size in BIN_GRID_SIZES]
        bins = _normalize(tf.concat([_flatten_cells(x) for x in pooled], 1))
        bins = tf.reshape(bins, tf.concat([shape, [BIN_COUNT, EMBEDDING_SIZE]], 0))
        lengths = tf.sqrt(tf.reduce_sum(tf.square(tf.stop_gradient(templates.bins)), -1))
        similarities = tf.einsum("btknc,btmnc->btkm", bins, templates.bins)
        similarities /= tf.reduce_sum(lengths, -1)[:, :, None] + 1e-3
        box_features = compute_box_features(
            boxes[..., None, :], templates.log_aspect_ratios[:, :, None]
        )
        similarities -= _ASPECT_PENALTY * tf.abs(box_features[..., 2])
        indices = tf.argmax(similarities, -1, tf.int32)

        is_small = tf.reduce_max(box_ops.compute_sizes(boxes), -1) < _SMALL_OBJECT_LENGTH_PX
        grids = tf.gather(templates.grids, indices, batch_dims=2)
        pairs = {
            "template": tf.where(is_small[..., None, None], grids[:, :, :, 1], grids[:, :, :, 0]),
            "alpha": tf.gather(templates.alpha, indices, batch_dims=2),
            "box_features": tf.gather(box_features, indices, batch_dims=3),
        }
        pairs = {
            name: tf.cast(tf.reshape(x, (-1, *self._matcher.input[name].shape[1:])), tf.float32)
            for name, x in pairs.items()
        }
        logits, offsets = MatchOutputs(**self._matcher(pairs | {"crop": _flatten_cells(crops)}))
        return Matches(
            box_ops.decode_offsets(tf.reshape(offsets, tf.shape(boxes)), boxes),
            tf.reshape(logits, shape),
            indices,
            tf.reduce_max(similarities, -1),
        )


def _normalize(vectors: tf.Tensor) -> tf.Tensor:
    return vectors * tf.math.rsqrt(tf.reduce_sum(tf.square(vectors), -1, keepdims=True) + 1e-4)


def _flatten_cells(grids: tf.Tensor) -> tf.Tensor:
    return tf.reshape(grids, (-1, grids.shape[1] * grids.shape[2], grids.shape[3]))
