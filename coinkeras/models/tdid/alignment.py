"""Aligns a template with a crop by an affine transform, and compares them cell by cell.

A template is a grid of unit vectors over a view's box. A crop is such a grid over a proposed box
and a margin of one cell. Coordinates are in box sizes, from the box's center.
"""

from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf
from keras import layers, ops

TEMPLATE_GRID_SIZE = 10
CROP_GRID_SIZE = TEMPLATE_GRID_SIZE + 2
_INVERSE_TEMPERATURE = 14.0
# The distance from the current alignment within which matches count, in each round of the fit.
_FIT_RADII = (0.4, 0.18)
_MATCH_RADIUS = 0.09
_IDENTITY_PRIOR = 0.004  # The ridge penalty. Template coordinates have a variance of 0.08.
_FILTERS = 64


class MatchOutputs(NamedTuple):
    """The result of comparing P pairs of a crop and a template.

    Attributes:
        logits: [P], that the refined box is an instance of the template's object.
        offsets: [P, 4], the refinement of the box, as in `ops.boxes.decode_offsets`.
    """

    logits: tf.Tensor
    offsets: tf.Tensor


def add_crop_margin(boxes: tf.Tensor) -> tf.Tensor:
    """Extend boxes by one cell beyond each edge.

    Args:
        boxes: Corners [..., 4].

    Returns:
        Corners [..., 4].
    """
    margin = (boxes[..., 2:] - boxes[..., :2]) / TEMPLATE_GRID_SIZE
    return boxes + tf.concat([-margin, margin], -1)


def compute_box_features(boxes: tf.Tensor, log_aspect_ratios: tf.Tensor) -> tf.Tensor:
    """Describe what resizing a box and a template to squares removes.

    Args:
        boxes: Corners [..., 4], in the pixels that the crop is sampled from.
        log_aspect_ratios: [...], log(width / height) of the template.

    Returns:
        [..., 3]: the log width and height, up to the length that adds no more detail, and the
        difference between the log aspect ratios.
    """
    log_sizes = tf.math.log(tf.maximum(boxes[..., 2:] - boxes[..., :2], 4.0) / 128)
    aspect_error = log_sizes[..., 0] - log_sizes[..., 1] - log_aspect_ratios
    aspect_error = tf.clip_by_value(aspect_error, -2.0, 2.0)
    details = tf.minimum(log_sizes, 0.0) + 0.7 + tf.zeros_like(aspect_error)[..., None]
    return tf.concat([details, aspect_error[..., None]], -1)


@keras.saving.register_keras_serializable("coinkeras")
class AlignTemplates(layers.Layer):
    """Fits an affine transform to the mutual matches, then matches each cell near its image.

    The fit is differentiable, so the features learn to be good correspondences.

    Call arguments are the unit vectors `crop` [P, 144, C] and `template` [P, 100, C], and the
    template's foreground `weights` [P, 100, 1]. It returns the features of each crop cell and of
    each template cell, each followed by the squared difference from its match, and global features.
    """

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs | {"dtype": "float32"})

    def call(self, crop: tf.Tensor, template: tf.Tensor, weights: tf.Tensor) -> tuple:
        crop_points, template_points = map(_list_points, (CROP_GRID_SIZE, TEMPLATE_GRID_SIZE))
        row_weights = tf.linalg.matrix_transpose(weights)
        similarity = tf.matmul(crop, template, transpose_b=True)
        affinity = tf.exp(_INVERSE_TEMPERATURE * (similarity - 1)) * (row_weights + 1e-3)
        to_template, to_crop = _normalize(affinity, 2), _normalize(affinity, 1)
        mutual = to_template * to_crop * row_weights

        homogeneous = np.pad(template_points, [(0, 0), (0, 1)], constant_values=1)
        transform = tf.eye(3, 2, [1])
        for radius in _FIT_RADII:
            proximity = _compute_proximity(tf.einsum("ja,pab->pjb", homogeneous, transform), radius)
            transform = _fit_affine(mutual * proximity, homogeneous, crop_points)
        mapped_points = tf.einsum("ja,pab->pjb", homogeneous, transform)
        proximity = _compute_proximity(mapped_points, _MATCH_RADIUS)
        local_affinity = affinity * (proximity + 1e-6)
        near_template, near_crop = _normalize(local_affinity, 2), _normalize(local_affinity, 1)

        matched_template = near_template @ template
        matched_crop = tf.matmul(near_crop, crop, transpose_a=True)
        local_similarity = tf.reduce_sum(template * matched_crop, -1, keepdims=True)
        max_similarity = tf.reduce_max(similarity, 1)[..., None]
        residuals = tf.einsum("pij,ic->pjc", near_crop, crop_points) - mapped_points
        crop_features = [
            3 * tf.reduce_max(similarity + row_weights - 1, 2, keepdims=True) - 1,
            3 * tf.reduce_sum(crop * matched_template, -1, keepdims=True) - 1,
            proximity @ weights / 3,
            3 * tf.einsum("pij,jc->pic", to_template, template_points),
            3 * crop_points + tf.zeros_like(crop[..., :2]),
            tf.square(crop - matched_template) * (crop.shape[-1] / 2),
        ]
        template_features = [
            3 * max_similarity - 1,
            3 * local_similarity - 1,
            weights,
            10 * residuals,
            3 * tf.abs(mapped_points),
            tf.square(template - matched_crop) * (crop.shape[-1] / 2),
        ]
        inliers = tf.reduce_sum(mutual * proximity, 1)[..., None] * 2
        means = tf.concat([max_similarity, local_similarity, inliers], -1)
        global_features = [
            4 * tf.reshape(transform - tf.eye(3, 2), (-1, 6)),
            6 * tf.reduce_sum(means * _normalize(weights + 1e-3, 1), 1) - [3, 3, 1],
        ]
        return tuple(tf.concat(x, -1) for x in (crop_features, template_features, global_features))

    def compute_output_shape(
        self, crop_shape: tuple, template_shape: tuple, weights_shape: tuple
    ) -> tuple:
        count, width = crop_shape[0], crop_shape[2] + 7
        return (count, crop_shape[1], width), (count, template_shape[1], width), (count, 9)


def build_matcher(embedding_size: int) -> keras.Model:
    """Build the network that scores a pair of a crop and a template, and refines the box.

    Args:
        embedding_size: C, the length of each cell's unit vector.

    Returns:
        A model of "crop" [P, 144, C], "template" [P, 100, C], the template's "alpha" [P, 100, 1]
        and "box_features" [P, 3], from `compute_box_features`. It outputs the fields of
        `MatchOutputs`.
    """
    shapes = {
        "crop": (CROP_GRID_SIZE**2, embedding_size),
        "template": (TEMPLATE_GRID_SIZE**2, embedding_size),
        "alpha": (TEMPLATE_GRID_SIZE**2, 1),
        "box_features": (3,),
    }
    inputs = {
        name: keras.Input(shape, dtype="float32", name=name) for name, shape in shapes.items()
    }
    crop, template, alpha, box_features = inputs.values()
    gain = embedding_size**0.5
    foreground = layers.Dense(
        1, "sigmoid", kernel_initializer="zeros", name="foreground", dtype="float32"
    )
    weights = alpha * foreground(template * gain)
    crop_cells, template_cells, features = AlignTemplates()(crop, template, weights)
    features = ops.concatenate([features, box_features], -1)

    def encode_cells(cells: Any, embeddings: Any, size: int, name: str) -> Any:
        x = layers.Dense(_FILTERS, name=f"{name}_similarity")(cells[..., :7])
        difference = ops.concatenate([cells[..., 7:], embeddings * gain], -1)
        x += 0.3 * layers.Dense(_FILTERS, name=f"{name}_difference")(difference)
        x += 0.3 * layers.Dense(_FILTERS, name=f"{name}_global")(features)[:, None]
        x = layers.Reshape((size, size, _FILTERS))(ops.relu(x))
        for index in range(2):
            y = layers.Conv2D(_FILTERS // 2, 3, 1, "same", name=f"{name}_conv{index}")(x)
            x += layers.Dense(_FILTERS, name=f"{name}_project{index}")(ops.relu(y))
        return layers.Reshape((size**2, _FILTERS))(ops.relu(x))

    crop_cells = encode_cells(crop_cells, crop, CROP_GRID_SIZE, "crop")
    template_cells = encode_cells(template_cells, template, TEMPLATE_GRID_SIZE, "template")
    template_cells *= ops.cast(alpha, template_cells.dtype)
    pooled = [pool(x, 1) for x in (crop_cells, template_cells) for pool in (ops.mean, ops.max)]
    layout = layers.Flatten()(layers.Dense(6, name="layout")(crop_cells))
    hidden = ops.concatenate([*pooled, layout, ops.cast(features, layout.dtype)], -1)
    hidden = layers.Dense(192, "relu", name="hidden")(hidden)
    hidden = ops.concatenate([hidden, ops.cast(features, hidden.dtype)], -1)
    logits, offsets = (
        layers.Dense(units, kernel_initializer="zeros", name=name, dtype="float32")(hidden)
        for name, units in (("logit", 1), ("offset", 4))
    )
    return keras.Model(inputs, {"logits": logits[:, 0], "offsets": 0.2 * offsets}, name="matcher")


def _list_points(grid_size: int) -> np.ndarray:
    """Return (x, y) [grid_size², 2] of the cell centers of a grid around the box's center."""
    steps = (np.arange(grid_size, dtype=np.float32) + 0.5 - grid_size / 2) / TEMPLATE_GRID_SIZE
    return np.stack(np.meshgrid(steps, steps), -1).reshape(-1, 2)


def _normalize(weights: tf.Tensor, axis: int) -> tf.Tensor:
    return weights / (tf.reduce_sum(weights, axis, keepdims=True) + 1e-15)


def _compute_proximity(points: tf.Tensor, radius: float) -> tf.Tensor:
    """Return [P, 144, 100], a Gaussian of each crop cell's distance from `points` [P, 100, 2]."""
    steps = _list_points(CROP_GRID_SIZE)[:CROP_GRID_SIZE, :1]
    x, y = (tf.exp(-0.5 * tf.square((points[:, None, :, i] - steps) / radius)) for i in (0, 1))
    return tf.reshape(y[:, :, None] * x[:, None], (-1, CROP_GRID_SIZE**2, TEMPLATE_GRID_SIZE**2))


def _fit_affine(weights: tf.Tensor, sources: np.ndarray, targets: np.ndarray) -> tf.Tensor:
    """Fit [P, 3, 2] from `sources` [J, 3] to `targets` [I, 2], with `weights` [P, I, J]."""
    weights = weights / (tf.reduce_sum(weights, (1, 2), keepdims=True) + 0.01)
    products = sources[:, :, None] * sources[:, None]
    gram = tf.einsum("pj,jab->pab", tf.reduce_sum(weights, 1), products)
    moments = tf.einsum("ja,pjb->pab", sources, tf.einsum("pij,ib->pjb", weights, targets))
    first, second, third = tf.unstack(gram + _IDENTITY_PRIOR * tf.eye(3), 3, 1)
    pairs = ((second, third), (third, first), (first, second))
    adjugate = tf.stack([tf.linalg.cross(*pair) for pair in pairs], 1)
    determinant = tf.reduce_sum(first * adjugate[:, 0], -1)[:, None, None]
    return adjugate @ (moments + _IDENTITY_PRIOR * tf.eye(3, 2)) / determinant
