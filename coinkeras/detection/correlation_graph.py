"""The graph of the correlation detector: dense correlation, matching and verification.

Every selection is per target and by absolute scores, so no target affects another's candidates.
"""

from collections.abc import Sequence
from typing import NamedTuple

import keras
import tensorflow as tf

from coinkeras.common.config.detector import MAX_DETECTIONS, DetectorConfig
from coinkeras.detection.candidates import Candidates
from coinkeras.detection.graph import DetectionGraph, EncodedViews
from coinkeras.detection.pyramid import ImagePyramid
from coinkeras.detection.verification import Hypotheses, verify_hypotheses
from coinkeras.models.tdid.aligned_verifier import AlignedVerifier
from coinkeras.models.tdid.alignment import TEMPLATE_GRID_SIZE
from coinkeras.models.tdid.correlation import (
    BIN_COUNT,
    BIN_GRID_SIZES,
    EMBEDDING_SIZE,
    EMBEDDING_STRIDE,
)
from coinkeras.models.tdid.correlation_search import (
    TEMPLATE_SIZE,
    CorrelationSearch,
    SceneFeatures,
    Templates,
)
from coinkeras.ops import boxes as box_ops
from coinkeras.ops.rotations import ROTATION_COUNT, build_base_templates, rotate_template

# The longer edges of the boxes that a pyramid level proposes, in its pixels.
_LENGTH_RANGE_PX = (60.0, 220.0)
_MIN_PROPOSAL_SCORE = 0.06
_PROPOSAL_IOU, _DUPLICATE_IOU = 0.5, 0.45
_CANDIDATE_COUNT = 1000
_PADDING_LOGIT = -100.0


class CorrelationEncoding(NamedTuple):
    """One encoded view.

    Attributes:
        templates: Its 8 rotations, as the first stage encodes them. The grids are float16.
        images: uint8 [2, 140, 140, 4], from `build_base_templates`, for the verifiers.
    """

    templates: Templates
    images: tf.Tensor


type Views = EncodedViews[CorrelationEncoding]


class CorrelationGraph(DetectionGraph[CorrelationEncoding]):
    """The first stage on every pyramid level, then the verifiers on the scene's own pixels.

    Args:
        config: The detector's options.
        first_stage: A model from `build_correlation_tdid`.
        verifiers: Up to two models from `build_aligned_verifier`, in the order in which they run.
    """

    def __init__(
        self, config: DetectorConfig, first_stage: keras.Model, verifiers: Sequence[keras.Model]
    ) -> None:
        super().__init__(config)
        self.models = [first_stage, *verifiers]
        self._search = CorrelationSearch(first_stage)
        self._verifiers = [AlignedVerifier(model) for model in verifiers]
        cell_count = TEMPLATE_GRID_SIZE**2
        grids_shape = (ROTATION_COUNT, len(BIN_GRID_SIZES), cell_count, EMBEDDING_SIZE)
        self.encoding_spec = CorrelationEncoding(
            Templates(
                tf.TensorSpec(grids_shape, tf.float16, name="grids"),
                tf.TensorSpec((ROTATION_COUNT, BIN_COUNT, EMBEDDING_SIZE), name="bins"),
                tf.TensorSpec((ROTATION_COUNT, cell_count, 1), name="alpha"),
                tf.TensorSpec((ROTATION_COUNT,), name="log_aspect_ratios"),
            ),
            tf.TensorSpec((2, TEMPLATE_SIZE, TEMPLATE_SIZE, 4), tf.uint8, name="images"),
        )

    def match_targets(self, scene: tf.Tensor, views: Views) -> Hypotheses:
        """Run the first stage.

        Args:
            scene: uint8 [H, W, 3] RGB.
            views: The encoded views of the targets.

        Returns:
            Each target's distinct boxes, in descending order of their logits.
        """
        pyramid = ImagePyramid(scene, self.config)
        targets = tf.range(tf.reduce_max(views.target_indices) + 1)

        def search_level(octave: tf.Tensor) -> Hypotheses:
            features = self._search.encode_scenes(pyramid.resize_scene(octave)[None])
            return tf.map_fn(
                lambda target: self._search_target(pyramid, octave, features, views, target),
                targets,
                parallel_iterations=2,
                fn_output_signature=_HYPOTHESES_DTYPES,
            )

        levels = tf.map_fn(search_level, pyramid.octaves, fn_output_signature=_HYPOTHESES_DTYPES)
        merged = tf.map_fn(
            lambda target: _merge_levels(Hypotheses(*(field[:, target] for field in levels))),
            targets,
            fn_output_signature=_HYPOTHESES_DTYPES,
        )
        is_valid = merged.logits > _PADDING_LOGIT
        return Hypotheses(*(tf.boolean_mask(field, is_valid) for field in merged))

    def _encode_premultiplied_view(self, view: tf.Tensor) -> CorrelationEncoding:
        images, log_aspect_ratios = build_base_templates(view, TEMPLATE_SIZE)
        rotations = range(ROTATION_COUNT)
        templates = self._search.encode_templates(
            tf.stack([rotate_template(images, index) for index in rotations]),
            tf.stack([log_aspect_ratios[index % 2] * (-1) ** (index // 2) for index in rotations]),
        )
        return CorrelationEncoding(
            templates._replace(grids=tf.cast(templates.grids, tf.float16)), images
        )

    def _find_candidates(self, scene: tf.Tensor, views: Views) -> Candidates:
        hypotheses, (templates, images) = self.match_targets(scene, views), views.encodings
        min_counts = (self.config.looks, self.config.second_looks)
        for verifier, min_count in zip(self._verifiers, min_counts, strict=False):
            hypotheses = verify_hypotheses(
                verifier,
                scene,
                hypotheses,
                (images, templates.log_aspect_ratios),
                (min_count, self.config.max_looks),
            )
        indices = box_ops.select_top_k(hypotheses.logits, _CANDIDATE_COUNT)
        boxes, logits, target_indices, _ = (tf.gather(field, indices) for field in hypotheses)
        return Candidates(boxes, tf.sigmoid(logits), target_indices)

    def _search_target(
        self,
        pyramid: ImagePyramid,
        octave: tf.Tensor,
        features: SceneFeatures,
        views: Views,
        target: tf.Tensor,
    ) -> Hypotheses:
        """Return the matched proposals of one target on one level, padded."""
        view_indices = tf.cast(tf.where(tf.equal(views.target_indices, target))[:, 0], tf.int32)

        def select_templates(field: tf.Tensor) -> tf.Tensor:
            return tf.reshape(tf.gather(field, view_indices), (1, 1, -1, *field.shape[2:]))

        templates = views.encodings.templates
        boxes, logits = self._search.propose_boxes(features, select_templates(templates.bins))
        boxes, scores = tf.reshape(boxes, (-1, 4)), tf.sigmoid(tf.reshape(logits, [-1]))
        lengths = tf.reduce_max(box_ops.compute_sizes(boxes), -1)
        scores = tf.where(pyramid.is_in_range(lengths, octave, *_LENGTH_RANGE_PX), scores, 0.0)
        indices = tf.image.non_max_suppression(
            boxes, scores, MAX_DETECTIONS, _PROPOSAL_IOU, _MIN_PROPOSAL_SCORE
        )

        def match_proposals() -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
            level_size = tf.shape(features.embeddings)[1:3] * EMBEDDING_STRIDE
            proposals = box_ops.clip_boxes(tf.gather(boxes, indices), level_size)
            matches = self._search.match_boxes(
                features, proposals[None, None], Templates(*map(select_templates, templates))
            )
            template_indices = view_indices[:, None] * ROTATION_COUNT + tf.range(ROTATION_COUNT)
            return (
                pyramid.convert_boxes(matches.boxes[0, 0], octave),
                matches.logits[0, 0],
                tf.gather(tf.reshape(template_indices, [-1]), matches.template_indices[0, 0]),
            )

        matched_boxes, match_logits, template_indices = tf.cond(
            tf.size(indices) > 0,
            match_proposals,
            lambda: (tf.zeros((0, 4)), tf.zeros([0]), tf.zeros([0], tf.int32)),
        )
        target_indices = tf.fill(tf.shape(indices), target)
        return _pad(Hypotheses(matched_boxes, match_logits, target_indices, template_indices))


_HYPOTHESES_DTYPES = Hypotheses(tf.float32, tf.float32, tf.int32, tf.int32)


def _merge_levels(levels: Hypotheses) -> Hypotheses:
    """Keep the best of each group of overlapping boxes of one target, and average their corners."""
    is_valid = levels.logits > _PADDING_LOGIT
    rows = Hypotheses(*(tf.boolean_mask(field, is_valid) for field in levels))
    indices = tf.image.non_max_suppression(rows.boxes, rows.logits, MAX_DETECTIONS, _DUPLICATE_IOU)
    kept = Hypotheses(*(tf.gather(field, indices) for field in rows))
    ious = box_ops.compute_pairwise_iou(kept.boxes, rows.boxes)
    weights = tf.sigmoid(rows.logits) + 1e-3
    return _pad(
        kept._replace(boxes=box_ops.average_overlapping_boxes(rows.boxes, weights, ious > 0.6))
    )


def _pad(rows: Hypotheses) -> Hypotheses:
    fill_values = (0, _PADDING_LOGIT, 0, 0)
    pairs = zip(rows, fill_values, strict=True)
    return Hypotheses(*(box_ops.pad_rows(field, MAX_DETECTIONS, value) for field, value in pairs))
