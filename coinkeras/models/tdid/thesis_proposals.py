"""Decoding of TDID's logits and offsets into boxes, as in Faster R-CNN."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Self

import keras
import tensorflow as tf
from keras import ops

from coinkeras.ops import boxes as box_ops
from coinkeras.ops.boxes import ScoredBoxes

PROPOSAL_NMS_IOU, DETECTION_NMS_IOU = 0.7, 0.45
_PRE_NMS_COUNT = 6000
_MIN_BOX_SIZE_PX = 8.0


class AnchorPredictions(NamedTuple):
    """The outputs of the region proposal network or of the box detection head, for one pair.

    Attributes:
        logits: [N, 2] for background and target.
        offsets: [N, 4], as in `encode_offsets`.
        anchors: [N, 4] corners in pixels. The box detection head's anchors are the proposals.
    """

    logits: tf.Tensor
    offsets: tf.Tensor
    anchors: tf.Tensor

    @classmethod
    def from_outputs(cls, outputs: Mapping[str, tf.Tensor]) -> Self:
        """Convert a stage's output dictionary.

        Args:
            outputs: The outputs for a batch of one pair.

        Returns:
            The pair's predictions, in float32.
        """
        return cls(*(ops.cast(outputs[name][0], "float32") for name in cls._fields))


def decode_predictions(predictions: AnchorPredictions, count: int, nms_iou: float) -> ScoredBoxes:
    """Decode the boxes, and apply non-maximum suppression.

    Args:
        predictions: The outputs for one pair of a scene and a target.
        count: Number of boxes to return.
        nms_iou: A box is suppressed if its IoU with a higher-scoring box exceeds this.

    Returns:
        Corners [count, 4] and scores [count], in descending order of score and padded with zeros.
    """
    boxes = box_ops.decode_offsets(predictions.offsets, predictions.anchors)
    is_large_enough = ops.min(box_ops.compute_sizes(boxes), -1) >= _MIN_BOX_SIZE_PX
    scores = ops.softmax(predictions.logits)[:, 1] * ops.cast(is_large_enough, "float32")
    top_indices = box_ops.select_top_k(scores, _PRE_NMS_COUNT)
    boxes, scores = ops.take(boxes, top_indices, 0), ops.take(scores, top_indices, 0)
    kept_indices = box_ops.suppress_non_maxima(boxes, scores, count, nms_iou)
    return ScoredBoxes(
        *(box_ops.pad_rows(ops.take(x, kept_indices, 0), count) for x in (boxes, scores))
    )


@keras.saving.register_keras_serializable("coinkeras", name="Propose")
class ProposalSelection(keras.layers.Layer):
    """Maps the region proposal network's outputs to the best boxes of each pair, [B, count, 4].

    Args:
        count: Proposals per pair.
    """

    def __init__(self, count: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.count = count

    def call(self, outputs: Mapping[str, tf.Tensor]) -> tf.Tensor:
        def select_proposals(pair: dict[str, tf.Tensor]) -> tf.Tensor:
            return decode_predictions(AnchorPredictions(**pair), self.count, PROPOSAL_NMS_IOU).boxes

        return ops.map(select_proposals, {key: ops.stop_gradient(x) for key, x in outputs.items()})

    def compute_output_shape(self, shapes: Mapping[str, tuple]) -> tuple:
        return (shapes["logits"][0], self.count, 4)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"count": self.count}


@keras.saving.register_keras_serializable("coinkeras", name="PerBox")
class SplitPredictions(keras.layers.Layer):
    """Splits six `values` for each of `anchors` [B, N, 4] into "logits" and "offsets"."""

    def call(self, values: tf.Tensor, anchors: tf.Tensor) -> dict[str, tf.Tensor]:
        rows = ops.reshape(values, (ops.shape(anchors)[0], -1, 6))
        return {"logits": rows[..., :2], "offsets": 0.2 * rows[..., 2:], "anchors": anchors}

    def compute_output_shape(self, values_shape: tuple, anchors_shape: tuple) -> dict[str, tuple]:
        sizes = {"logits": 2, "offsets": 4, "anchors": 4}
        return {name: (*anchors_shape[:2], size) for name, size in sizes.items()}
