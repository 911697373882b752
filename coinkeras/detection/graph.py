"""The detection graph, from pixels to final boxes in stock ops. The API and the exports run it."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import keras
import tensorflow as tf

from coinkeras.common.config.detector import MAX_DETECTIONS, DetectorConfig
from coinkeras.detection.candidates import Candidates, postprocess_detections
from coinkeras.ops import boxes as box_ops
from coinkeras.ops.boxes import ScoredBoxes
from coinkeras.ops.target_views import premultiply_view

BOXES_PER_TARGET = 50
TARGET_BOXES_SPEC = ScoredBoxes(
    tf.TensorSpec((BOXES_PER_TARGET, 4)), tf.TensorSpec((BOXES_PER_TARGET,))
)


class EncodedViews[Encoding](NamedTuple):
    """All N views of the targets 0 to T - 1. Every target has at least one view.

    Attributes:
        encodings: The results of `encode_view`, with each tensor stacked along a first axis of N.
        target_indices: int32 [N], the target of each view.
    """

    encodings: Encoding
    target_indices: tf.Tensor


class PaddedDetections(NamedTuple):
    """Detections in descending order of score, padded to `MAX_DETECTIONS` rows.

    Attributes:
        boxes: [100, 4] (x, y, width, height) in pixels, padded with 0.
        scores: [100], padded with 0.
        target_indices: int32 [100], padded with -1.
        detection_count: int32 scalar, the number of rows before the padding.
    """

    boxes: tf.Tensor
    scores: tf.Tensor
    target_indices: tf.Tensor
    detection_count: tf.Tensor


class DetectionGraph[Encoding](ABC):
    """The interface and the postprocessing that all presets share.

    Args:
        config: The detector's options.

    Attributes:
        models: The models that own all variables of the graph.
        encoding_spec: An `Encoding` of `tf.TensorSpec`s, which describes one encoded view. Files
            of saved targets store the specs' names, order and shapes.
        parameter_checksum: Identifies the encoder's parameters that are not in `models`, if any.
    """

    models: list[keras.Model]
    encoding_spec: Encoding
    parameter_checksum = ""

    def __init__(self, config: DetectorConfig) -> None:
        self.config = config

    def encode_view(self, view: tf.Tensor) -> Encoding:
        """Encode one view of a target.

        Args:
            view: uint8 [H, W, 4] RGBA, from `crop_to_object`.

        Returns:
            Tensors that match `encoding_spec`.
        """
        return tf.nest.map_structure(
            lambda tensor, spec: tf.ensure_shape(tensor, spec.shape),
            self._encode_premultiplied_view(premultiply_view(view)),
            self.encoding_spec,
        )

    def detect_targets(self, scene: tf.Tensor, views: EncodedViews[Encoding]) -> PaddedDetections:
        """Detect all targets in one scene.

        Args:
            scene: uint8 [H, W, 3] RGB.
            views: The encoded views of the targets.

        Returns:
            The detections whose score reaches `config.threshold`.
        """
        boxes, scores, target_indices = postprocess_detections(self._find_candidates(scene, views))
        order = tf.argsort(scores, direction="DESCENDING", stable=True)
        is_accepted = (
            (scores >= self.config.threshold) & (scores > 0) & (box_ops.compute_area(boxes) > 0)
        )
        indices = tf.boolean_mask(order, tf.gather(is_accepted, order))
        return PaddedDetections(
            box_ops.pad_rows(box_ops.convert_to_xywh(tf.gather(boxes, indices)), MAX_DETECTIONS),
            box_ops.pad_rows(tf.gather(scores, indices), MAX_DETECTIONS),
            box_ops.pad_rows(tf.gather(target_indices, indices), MAX_DETECTIONS, -1),
            tf.size(indices),
        )

    @abstractmethod
    def _encode_premultiplied_view(self, view: tf.Tensor) -> Encoding:
        """Encode a cropped view: float32 [H, W, 4] premultiplied RGBA in 0..255."""

    @abstractmethod
    def _find_candidates(self, scene: tf.Tensor, views: EncodedViews[Encoding]) -> Candidates:
        """Return the scored boxes before `postprocess_detections`."""
