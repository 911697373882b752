"""The graph of the `fast` and `accurate` presets: `FastGraph` with the targets' spatial layout.

The layout separates adjacent copies. The proposal network finds the objects
that have little texture, or that the scene shows from another viewpoint.
"""

from collections.abc import Sequence
from typing import NamedTuple

import keras
import tensorflow as tf

from coinkeras.common.config.detector import DetectorConfig
from coinkeras.detection.candidates import Candidates, flatten_candidates, suppress_duplicates
from coinkeras.detection.fast_graph import FastGraph, FastViewEncoding, FastViews
from coinkeras.detection.graph import BOXES_PER_TARGET, DetectionGraph, EncodedViews
from coinkeras.detection.proposal_selection import select_crops
from coinkeras.detection.pyramid import search_pyramid
from coinkeras.models.tdid import layout
from coinkeras.models.tdid.layout_whitening import LayoutWhitening
from coinkeras.ops import boxes as box_ops
from coinkeras.ops.boxes import ScoredBoxes

_PEAK_COUNT, _PEAK_IOU, _CROP_IOU = 2000, 0.35, 0.6
# A peak above this correlation is verified. Its proposal score is a logistic function around it.
_MIN_CORRELATION, _CORRELATION_TEMPERATURE = 0.26, 0.04
# A peak above this correlation keeps its box, which a verifier would extend into adjacent copies.
_STRONG_CORRELATION, _SAME_BOX_IOU = 0.4, 0.9


class LayoutEncoding(NamedTuple):
    """One encoded view.

    Attributes:
        appearance: Its encoding by `FastGraph`.
        templates: Its layout.
    """

    appearance: FastViewEncoding
    templates: layout.LayoutTemplates


class LayoutGraph(DetectionGraph[LayoutEncoding]):
    """Verifies the peaks of the layout's correlation and the proposal network's boxes.

    Args:
        config: The detector's options.
        proposal_network: A model from `build_fast_tdid`.
        verifiers: One or two models from `build_verifier`, in the order in which they run.
    """

    def __init__(
        self,
        config: DetectorConfig,
        proposal_network: keras.Model,
        verifiers: Sequence[keras.Model],
    ) -> None:
        super().__init__(config)
        self._stages = FastGraph(config, proposal_network, verifiers)
        self._whitening = LayoutWhitening()
        self.models = self._stages.models
        self.parameter_checksum = self._whitening.checksum
        self.encoding_spec = LayoutEncoding(self._stages.encoding_spec, layout.LAYOUT_SPEC)

    def _find_candidates(self, scene: tf.Tensor, views: EncodedViews[LayoutEncoding]) -> Candidates:
        stages, config = self._stages, self.config
        appearance = EncodedViews(views.encodings.appearance, views.target_indices)
        appearance = stages.exclude_duplicates(appearance)
        proposals, peaks = self._search_scene(scene, views, appearance)

        def verify_stage(stage: int, candidates: Candidates, crops: tf.Tensor) -> Candidates:
            matched = stages.match_stage(stage, scene, appearance, candidates, crops)
            verified = stages.verifiers[stage].verify_proposals(scene, matched)
            is_exact = _is_strong_peak(matched.pairs, peaks)[:, None]
            return verified._replace(boxes=tf.where(is_exact, matched.pairs.boxes, verified.boxes))

        peak_scores = tf.sigmoid((peaks.scores - _MIN_CORRELATION) / _CORRELATION_TEMPERATURE)
        indices = tf.image.non_max_suppression(
            peaks.boxes, peak_scores, config.max_looks, _CROP_IOU, score_threshold=0.5
        )
        remaining_count = tf.maximum(config.max_looks - tf.size(indices), config.looks)
        crops = select_crops(proposals, config.looks, config.max_looks)[:remaining_count]
        pairs = zip(proposals, peaks._replace(scores=peak_scores), strict=True)
        result = verify_stage(
            0,
            Candidates(*(tf.concat(fields, 0) for fields in pairs)),
            tf.concat([tf.gather(peaks.boxes, indices), crops], 0),
        )
        for stage in range(1, len(stages.verifiers)):
            candidates = suppress_duplicates(result)
            crops = select_crops(candidates, config.second_looks, config.max_looks)
            result = verify_stage(stage, candidates, crops)
        return result

    def _encode_premultiplied_view(self, view: tf.Tensor) -> LayoutEncoding:
        return LayoutEncoding(
            self._stages.encode_appearance(view),
            layout.encode_layout(
                view, lambda x: self._whitening.whiten_features(self._stages.parts.embed_images(x))
            ),
        )

    def _search_scene(
        self, scene: tf.Tensor, views: EncodedViews[LayoutEncoding], appearance: FastViews
    ) -> tuple[Candidates, Candidates]:
        """Return the proposals and the correlation's peaks. They share the backbone's features."""
        stages, templates = self._stages, views.encodings.templates
        kernels = layout.arrange_kernels(templates.kernels)

        def search_level(image: tf.Tensor) -> ScoredBoxes:
            embeddings = stages.parts.embed_images(image[None])
            features = self._whitening.whiten_features(embeddings)
            results = (
                stages.search_level(embeddings, appearance),
                layout.correlate_layouts(
                    features, kernels, templates.sizes, views.target_indices, BOXES_PER_TARGET
                ),
            )
            return ScoredBoxes(*(tf.concat(fields, 1) for fields in zip(*results, strict=True)))

        boxes, scores = search_pyramid(scene, self.config, search_level)
        target_count = tf.shape(scores)[0]
        shape = (target_count, -1, 2, BOXES_PER_TARGET)
        boxes, scores = tf.reshape(boxes, (*shape, 4)), tf.reshape(scores, shape)
        proposals, peaks = (
            ScoredBoxes(
                tf.reshape(boxes[:, :, index], (target_count, -1, 4)),
                tf.reshape(scores[:, :, index], (target_count, -1)),
            )
            for index in range(2)
        )
        peaks = tf.map_fn(
            lambda x: box_ops.keep_maxima(x, BOXES_PER_TARGET, _PEAK_IOU),
            peaks,
            fn_output_signature=ScoredBoxes(tf.float32, tf.float32),
        )
        return stages.merge_proposals(proposals), flatten_candidates(peaks, _PEAK_COUNT)


def _is_strong_peak(pairs: Candidates, peaks: Candidates) -> tf.Tensor:
    """Return bool [P]: whether each pair's box is a peak of its target above the strong level."""
    is_same_box = box_ops.compute_pairwise_iou(pairs.boxes, peaks.boxes) > _SAME_BOX_IOU
    is_same_target = tf.equal(pairs.target_indices[:, None], peaks.target_indices)
    return tf.reduce_any(is_same_box & is_same_target & (peaks.scores > _STRONG_CORRELATION), 1)
