"""One verification stage: it embeds views and crops, matches them, and scores the matches."""

from typing import NamedTuple

import keras
import tensorflow as tf

from coinkeras.detection.candidates import Candidates, refine_boxes
from coinkeras.detection.graph import EncodedViews
from coinkeras.detection.proposal_selection import pair_crops_with_targets
from coinkeras.models.backbones.dinov2 import PATCH_SIZE
from coinkeras.models.tdid.patch_features import (
    PATCH_EMBEDDING_SIZE,
    TOKEN_EMBEDDING_SIZE,
    compute_patch_centers,
    extract_patch_features,
)
from coinkeras.models.tdid.verifier import TEMPLATE_COUNT, VerifierHeadInputs, VerifierParts
from coinkeras.ops import boxes as box_ops
from coinkeras.ops import target_views
from coinkeras.ops.target_views import ROTATION_COUNT

_GLOBAL_DESCRIPTOR_SIZE = 2 * TOKEN_EMBEDDING_SIZE
_FULL_DETAIL_SIZE_PX = 100.0  # A larger box adds no detail to its resized crop.


class PatchTemplates(NamedTuple):
    """The templates of one view: n×n patches in each of its 4 rotations.

    Attributes:
        patches: float16 [4, n², PATCH_EMBEDDING_SIZE].
        foreground_weights: [4, n²].
        global_descriptors: [4, 256] unit vectors, by which the nearest templates are retrieved.
    """

    patches: tf.Tensor
    foreground_weights: tf.Tensor
    global_descriptors: tf.Tensor


class MatchedProposals(NamedTuple):
    """P pairs of a crop and a target, after patch matching.

    Attributes:
        pairs: The box, proposal score and target of each pair.
        head_inputs: The inputs of the verifier's head.
    """

    pairs: Candidates
    head_inputs: VerifierHeadInputs


class ProposalVerifier:
    """Runs one verifier on the views of targets and on the crops of a scene.

    Args:
        model: A model from `build_verifier`.
        feature_extractor: The model from `build_feature_extractor`.
    """

    def __init__(self, model: keras.Model, feature_extractor: keras.Model) -> None:
        self.parts, self.feature_extractor = VerifierParts(model), feature_extractor
        self.grid_size = self.parts.grid_size

    def build_template_spec(self, stage: int) -> PatchTemplates:
        """Describe the result of `encode_templates`.

        Args:
            stage: The verifier's index in the detector, which makes the names unique.

        Returns:
            A `tf.TensorSpec` for each field, named as in files of saved targets.
        """
        shape = (ROTATION_COUNT, self.grid_size**2)
        return PatchTemplates(
            tf.TensorSpec((*shape, PATCH_EMBEDDING_SIZE), tf.float16, name=f"patches{stage}"),
            tf.TensorSpec(shape, name=f"weights{stage}"),
            tf.TensorSpec((ROTATION_COUNT, _GLOBAL_DESCRIPTOR_SIZE), name=f"summary{stage}"),
        )

    def encode_templates(self, view: tf.Tensor, silhouettes: tf.Tensor) -> PatchTemplates:
        """Embed one view in each rotation.

        Args:
            view: float32 [H, W, 4] premultiplied RGBA, cropped to the object.
            silhouettes: [4, h, w, 1] in [0, 1], one for each rotation.

        Returns:
            The view's templates.
        """
        rotated_views = target_views.build_rotated_views(view, self.grid_size * PATCH_SIZE)
        patches = self._embed_patches(target_views.composite_on_gray(rotated_views)[0])
        weights = tf.image.resize(silhouettes, (self.grid_size,) * 2, "area") ** 2 + 0.01
        weights = tf.reshape(weights, (ROTATION_COUNT, -1))
        return PatchTemplates(tf.cast(patches, tf.float16), weights, _pool_tokens(patches, weights))

    def add_crop_margin(self, boxes: tf.Tensor) -> tf.Tensor:
        """Extend boxes by one patch beyond each edge.

        Args:
            boxes: Corners [K, 4].

        Returns:
            Corners [K, 4].
        """
        margin = box_ops.compute_sizes(boxes) / self.grid_size
        return boxes + tf.concat([-margin, margin], -1)

    def match_crops(
        self,
        scene: tf.Tensor,
        candidates: Candidates,
        crop_boxes: tf.Tensor,
        views: EncodedViews[PatchTemplates],
        log_aspect_ratios: tf.Tensor,
    ) -> MatchedProposals:
        """Match each crop with the nearest templates of each target that was proposed there.

        Args:
            scene: uint8 [H, W, 3] RGB, at full resolution.
            candidates: The proposals of all targets.
            crop_boxes: [K, 4] corners, from `select_crops`.
            views: This verifier's templates of all N views.
            log_aspect_ratios: [N, 4] log(width / height) of each template.

        Returns:
            The pairs, and the inputs of the head for them.
        """
        pairs, crop_indices = pair_crops_with_targets(candidates, crop_boxes)
        crop_size = (self.grid_size + 2) * PATCH_SIZE
        crops = target_views.crop_boxes(scene, self.add_crop_margin(crop_boxes), crop_size)
        crop_patches = tf.gather(self._embed_patches(crops), crop_indices)
        template_indices = self._find_nearest_templates(crop_patches, pairs.target_indices, views)
        match_maps, match_statistics = self.parts.patch_matcher(
            crop_patches,
            tf.cast(tf.gather_nd(views.encodings.patches, template_indices), tf.float32),
            tf.gather_nd(views.encodings.foreground_weights, template_indices),
        )
        proposal_features = _compute_proposal_features(
            pairs, tf.gather_nd(log_aspect_ratios, template_indices)
        )
        return MatchedProposals(
            pairs, VerifierHeadInputs(match_maps, match_statistics, proposal_features)
        )

    def verify_proposals(self, scene: tf.Tensor, matched: MatchedProposals) -> Candidates:
        """Score each pair and refine its box.

        Args:
            scene: [H, W, 3]. The boxes are clipped to it.
            matched: The result of `match_crops`.

        Returns:
            One candidate per pair.
        """
        pairs, head_inputs = matched
        refined = refine_boxes(pairs, self.parts.verify_boxes(head_inputs, pairs.boxes))
        return refined._replace(boxes=box_ops.clip_boxes(refined.boxes, tf.shape(scene)[:2]))

    def _embed_patches(self, images: tf.Tensor) -> tf.Tensor:
        return self.parts.patch_embedder(extract_patch_features(self.feature_extractor, images))

    def _find_nearest_templates(
        self,
        crop_patches: tf.Tensor,
        target_indices: tf.Tensor,
        views: EncodedViews[PatchTemplates],
    ) -> tf.Tensor:
        """Return [P, TEMPLATE_COUNT, 2] indices (view, rotation) among each target's templates."""
        is_in_box = abs(compute_patch_centers(self.grid_size, margin=1)).max(1) < 0.5
        crop_descriptors = _pool_tokens(crop_patches, is_in_box.astype("float32"))
        similarity = tf.einsum("pc,ntc->pnt", crop_descriptors, views.encodings.global_descriptors)
        is_target_view = tf.equal(target_indices[:, None], views.target_indices)
        similarity = tf.where(is_target_view[..., None], similarity, -2.0)
        similarity = tf.reshape(similarity, (tf.size(target_indices), -1))
        indices = tf.math.top_k(similarity, TEMPLATE_COUNT).indices
        return tf.stack([indices // ROTATION_COUNT, indices % ROTATION_COUNT], -1)


def _pool_tokens(patches: tf.Tensor, weights: tf.Tensor) -> tf.Tensor:
    """Return the normalized, weighted sum [N, 256] of the token embeddings of each image."""
    tokens = patches[..., :_GLOBAL_DESCRIPTOR_SIZE]
    return tf.math.l2_normalize(tf.reduce_sum(tokens * weights[..., None], 1), -1)


def _compute_proposal_features(pairs: Candidates, log_aspect_ratios: tf.Tensor) -> tf.Tensor:
    """Return `VerifierHeadInputs.proposal_features`, given the templates' ratios [P, 4]."""
    log_sizes = tf.math.log(tf.maximum(box_ops.compute_sizes(pairs.boxes), 1.0))
    log_width, log_height = tf.unstack(log_sizes, 2, 1)
    aspect_errors = tf.abs(log_aspect_ratios - (log_width - log_height)[:, None])
    features = [
        tf.math.log(pairs.scores + 0.01) + 1.5,
        2 * tf.minimum(tf.reduce_min(aspect_errors, 1), 1.5) - 0.5,
        2 * tf.minimum((log_width + log_height) / 2 - tf.math.log(_FULL_DETAIL_SIZE_PX), 0.0) + 1,
    ]
    return tf.stack(features, 1)
