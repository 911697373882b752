"""Proposals, then verification of the best ones. Alone, it is `fast_v1` or `accurate_v1`."""

from collections.abc import Sequence
from typing import NamedTuple

import keras
import tensorflow as tf

from coinkeras.common.config.detector import DetectorConfig
from coinkeras.detection.candidates import Candidates, flatten_candidates, suppress_duplicates
from coinkeras.detection.graph import (
    BOXES_PER_TARGET,
    TARGET_BOXES_SPEC,
    DetectionGraph,
    EncodedViews,
)
from coinkeras.detection.proposal_selection import select_crops
from coinkeras.detection.proposal_verifier import MatchedProposals, PatchTemplates, ProposalVerifier
from coinkeras.detection.pyramid import search_pyramid
from coinkeras.models.tdid.fast import VIEW_SIZE, FastTdidParts
from coinkeras.models.tdid.fast_proposals import decode_proposals, merge_pyramid_levels
from coinkeras.models.tdid.fast_submodels import DESCRIPTOR_SIZE
from coinkeras.models.tdid.patch_features import build_feature_extractor
from coinkeras.ops.boxes import ScoredBoxes
from coinkeras.ops.target_views import (
    ROTATION_COUNT,
    build_rotated_views,
    composite_on_gray,
)

_PROPOSAL_COUNT = 400


class FastViewEncoding(NamedTuple):
    """One encoded view.

    Attributes:
        descriptor: [DESCRIPTOR_SIZE] for the proposal network, averaged over the 4 rotations.
        log_aspect_ratios: [4] log(width / height) of each rotation.
        unused: A scalar that files of saved targets contain.
        templates: The templates of each verifier.
    """

    descriptor: tf.Tensor
    log_aspect_ratios: tf.Tensor
    unused: tf.Tensor
    templates: tuple[PatchTemplates, ...]


type FastViews = EncodedViews[FastViewEncoding]


class FastGraph(DetectionGraph[FastViewEncoding]):
    """A proposal network followed by a cascade of verifiers.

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
        feature_extractor = build_feature_extractor()
        self.parts = FastTdidParts(proposal_network)
        self.verifiers = [ProposalVerifier(model, feature_extractor) for model in verifiers]
        self.models = [proposal_network, *verifiers, feature_extractor]
        self.encoding_spec = FastViewEncoding(
            tf.TensorSpec((DESCRIPTOR_SIZE,), name="description"),
            tf.TensorSpec((ROTATION_COUNT,), name="aspect"),
            tf.TensorSpec((), name="repeats"),
            tuple(verifier.build_template_spec(i) for i, verifier in enumerate(self.verifiers)),
        )

    def match_proposals(self, scene: tf.Tensor, views: FastViews) -> MatchedProposals:
        """Run every stage that precedes the last verifier's head.

        Args:
            scene: uint8 [H, W, 3] RGB.
            views: The encoded views of the targets.

        Returns:
            The inputs of the last verifier's head.
        """
        views, config = self.exclude_duplicates(views), self.config
        levels = search_pyramid(
            scene, config, lambda x: self.search_level(self.parts.embed_images(x[None]), views)
        )
        proposals = self.merge_proposals(levels)
        crops = select_crops(proposals, config.looks, config.max_looks)
        matched = self.match_stage(0, scene, views, proposals, crops)
        for stage, previous_verifier in enumerate(self.verifiers[:-1], start=1):
            verified = suppress_duplicates(previous_verifier.verify_proposals(scene, matched))
            crops = select_crops(verified, config.second_looks, config.max_looks)
            matched = self.match_stage(stage, scene, views, verified, crops)
        return matched

    def exclude_duplicates(self, views: FastViews) -> FastViews:
        """Give the target index -1 to each view that repeats an earlier view of its target.

        Args:
            views: The encoded views of the targets.

        Returns:
            The views for `search_level` and `match_stage`.
        """
        is_unique = _is_first_occurrence(views.encodings.descriptor, views.target_indices)
        return views._replace(target_indices=tf.where(is_unique, views.target_indices, -1))

    def search_level(self, embeddings: dict[str, tf.Tensor], views: FastViews) -> ScoredBoxes:
        """Run the proposal network on one pyramid level.

        Args:
            embeddings: The level's result of `FastTdidParts.embed_images`.
            views: The encoded views of T targets.

        Returns:
            `TARGET_BOXES_SPEC` for each target, in the level's pixels.
        """
        scene_features = self.parts.encode_scene(embeddings)

        def search_target(descriptor: tf.Tensor) -> ScoredBoxes:
            predictions = self.parts.predict_boxes(scene_features, descriptor)
            return decode_proposals(predictions, BOXES_PER_TARGET)

        descriptors, indices = views.encodings.descriptor, views.target_indices
        return tf.map_fn(
            search_target,
            tf.math.unsorted_segment_mean(descriptors, indices, tf.reduce_max(indices) + 1),
            parallel_iterations=2,
            fn_output_signature=TARGET_BOXES_SPEC,
        )

    def merge_proposals(self, levels: ScoredBoxes) -> Candidates:
        """Merge each target's boxes of all levels, and select the best of all targets.

        Args:
            levels: The result of `search_pyramid` for `search_level`.

        Returns:
            The proposals.
        """
        per_target = tf.map_fn(
            lambda x: merge_pyramid_levels(x.boxes, x.scores, BOXES_PER_TARGET),
            levels,
            fn_output_signature=TARGET_BOXES_SPEC,
        )
        return flatten_candidates(per_target, _PROPOSAL_COUNT)

    def match_stage(
        self,
        stage: int,
        scene: tf.Tensor,
        views: FastViews,
        candidates: Candidates,
        crop_boxes: tf.Tensor,
    ) -> MatchedProposals:
        """Run `ProposalVerifier.match_crops` of one verifier.

        Args:
            stage: The verifier's index.
            scene: uint8 [H, W, 3] RGB.
            views: The encoded views of the targets.
            candidates: The preceding stage's boxes.
            crop_boxes: [K, 4] corners to verify.

        Returns:
            The inputs of the verifier's head.
        """
        templates = EncodedViews(views.encodings.templates[stage], views.target_indices)
        return self.verifiers[stage].match_crops(
            scene, candidates, crop_boxes, templates, views.encodings.log_aspect_ratios
        )

    def encode_appearance(self, view: tf.Tensor) -> FastViewEncoding:
        """Encode a view.

        Args:
            view: float32 [H, W, 4] premultiplied RGBA in 0..255, cropped to the object.

        Returns:
            Its encoding.
        """
        images, alpha = composite_on_gray(build_rotated_views(view, VIEW_SIZE))
        descriptors, silhouettes = self.parts.encode_views(images, alpha)
        height, width = tf.unstack(tf.cast(tf.shape(view)[:2], tf.float32))
        return FastViewEncoding(
            tf.reduce_mean(descriptors, 0),
            tf.math.log(width / height) * [1, -1, 1, -1],
            tf.constant(1.0),
            tuple(verifier.encode_templates(view, silhouettes) for verifier in self.verifiers),
        )

    def _encode_premultiplied_view(self, view: tf.Tensor) -> FastViewEncoding:
        return self.encode_appearance(view)

    def _find_candidates(self, scene: tf.Tensor, views: FastViews) -> Candidates:
        return self.verifiers[-1].verify_proposals(scene, self.match_proposals(scene, views))


def _is_first_occurrence(descriptors: tf.Tensor, target_indices: tf.Tensor) -> tf.Tensor:
    """Return bool [N]: False for a view that duplicates an earlier view of its target."""
    rows = tf.concat([descriptors, tf.cast(target_indices[:, None], tf.float32)], 1)
    unique_rows, row_ids = tf.raw_ops.UniqueV2(x=rows, axis=[0])
    view_indices = tf.range(tf.size(target_indices))
    first_indices = tf.math.unsorted_segment_min(view_indices, row_ids, tf.shape(unique_rows)[0])
    return tf.equal(tf.gather(first_indices, row_ids), view_indices)
