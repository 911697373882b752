"""TDID as published, as a detection graph."""

from typing import NamedTuple

import keras
import tensorflow as tf

from coinkeras.common.config.detector import DetectorConfig
from coinkeras.detection.candidates import Candidates, flatten_candidates
from coinkeras.detection.graph import (
    BOXES_PER_TARGET,
    TARGET_BOXES_SPEC,
    DetectionGraph,
    EncodedViews,
)
from coinkeras.detection.pyramid import search_pyramid
from coinkeras.models.tdid.thesis import TARGET_IMAGE_SIZE, ThesisTdidParts
from coinkeras.ops.boxes import ScoredBoxes
from coinkeras.ops.target_views import composite_on_gray, resize_image

_MAX_TARGET_IMAGE_SIZE = 16 * TARGET_IMAGE_SIZE
_CANDIDATE_COUNT = 1000


class ThesisViewEncoding(NamedTuple):
    """One encoded view.

    Attributes:
        pooled_features: [4C] backbone features, max-pooled to 2×2.
    """

    pooled_features: tf.Tensor


class ThesisGraph(DetectionGraph[ThesisViewEncoding]):
    """The graph of the `thesis` preset. It encodes each view separately, without padding.

    Args:
        config: The detector's options.
        model: A model from `build_thesis_tdid`.
    """

    def __init__(self, config: DetectorConfig, model: keras.Model) -> None:
        super().__init__(config)
        self.models, self._parts = [model], ThesisTdidParts(model)
        self.encoding_spec = ThesisViewEncoding(
            tf.TensorSpec((self._parts.heads.pooled_view_size,), name="pooled")
        )

    def _encode_premultiplied_view(self, view: tf.Tensor) -> ThesisViewEncoding:
        image, _ = composite_on_gray(resize_target_image(view))
        return ThesisViewEncoding(self._parts.extract_target_features(image))

    def _search_level(self, image: tf.Tensor, target_features: tf.Tensor) -> ScoredBoxes:
        scene_features = self._parts.extract_scene_features(image)
        return tf.map_fn(
            lambda views: self._parts.heads.detect_target(scene_features, views, BOXES_PER_TARGET),
            target_features,
            parallel_iterations=1,
            fn_output_signature=TARGET_BOXES_SPEC,
        )

    def _find_candidates(
        self, scene: tf.Tensor, views: EncodedViews[ThesisViewEncoding]
    ) -> Candidates:
        # Both stages depend on a target's views only through their maximum and minimum.
        target_count = tf.reduce_max(views.target_indices) + 1
        extrema = [
            reduce_segments(views.encodings.pooled_features, views.target_indices, target_count)
            for reduce_segments in (tf.math.unsorted_segment_max, tf.math.unsorted_segment_min)
        ]
        target_features = tf.stack(extrema, 1)
        per_target = search_pyramid(
            scene, self.config, lambda image: self._search_level(image, target_features)
        )
        return flatten_candidates(per_target, _CANDIDATE_COUNT)


def resize_target_image(view: tf.Tensor) -> tf.Tensor:
    """Resize a view to 128 pixels on its shorter edge, and at most 2,048 on its longer edge.

    Args:
        view: [H, W, C].

    Returns:
        float32 [H', W', C].
    """
    size = tf.cast(tf.shape(view)[:2], tf.float32)
    size = tf.cast(tf.round(size * TARGET_IMAGE_SIZE / tf.reduce_min(size)), tf.int32)
    return resize_image(view, tf.minimum(size, _MAX_TARGET_IMAGE_SIZE))
