"""Runs the network's step on one search region of a frame."""

from typing import NamedTuple

import tensorflow as tf

from coinkeras.common.config.tracker import TrackerConfig
from coinkeras.models.segmenter import step
from coinkeras.models.segmenter.network import SegmentationNetwork
from coinkeras.models.segmenter.step import TensorMap
from coinkeras.ops import crops, ridge
from coinkeras.ops.resampling import halve_images
from coinkeras.ops.side_probability import compute_obverse_probability
from coinkeras.tracking.core.segmenter_state import CropSegmenterState, MemoryState
from coinkeras.tracking.core.stage_results import SegmentationProposal, compute_soft_mask
from coinkeras.tracking.core.target_model import TargetModel
from coinkeras.tracking.localization.localizer import RegionResult


class RegionSegmenter(NamedTuple):
    """The network, with optional mirroring.

    Attributes:
        network: The encoder and the decoder.
        config: The tracker's options.
    """

    network: SegmentationNetwork
    config: TrackerConfig

    def score_image(self, target: TargetModel, occupied: tf.Tensor, images: tf.Tensor) -> tf.Tensor:
        """Score a whole frame for re-detection.

        Args:
            target: The object's target model.
            occupied: See `Segmenter.propose_mask`.
            images: [1, H, W, 3], RGB in 0..255.

        Returns:
            [1, H/8, W/8, 1], about 1 on the object and 0 elsewhere.
        """
        features = self.network.encode_images(images)["coarse"]
        scores = ridge.predict_scores(features, target.search_weights)
        return scores * (1 - tf.image.resize(occupied[..., None], tf.shape(scores)[1:3]))

    def segment_region(
        self,
        image: tf.Tensor,
        target: TargetModel,
        state: CropSegmenterState,
        region: tf.Tensor,
        is_tracked: tf.Tensor,
    ) -> RegionResult:
        """Segment one region.

        Args:
            image: uint8 [H, W, 3], the frame.
            target: The object's target model.
            state: That of the previous frame.
            region: [4], (x, y, w, h) in frame pixels.
            is_tracked: bool. If true, the previous mask is expected at the region's center.

        Returns:
            The result, with static shapes.
        """
        size, motion = self.network.size, state.motion
        pixels = tf.ensure_shape(crops.crop_region(image, region, size), [size, size, 3])[None]
        features, memory = self._encode_crop(pixels), _add_batch_axis(state.memory)
        prompt_equations, prompt_weights = tf.nest.map_structure(
            lambda x: x[None], (target.normal_equations, target.mask_weights)
        )
        weights = step.solve_target_weights(
            prompt_equations, prompt_weights, memory, is_tracked[None]
        )
        compensated = tf.concat([motion.center - region[2:] / 2, region[2:]], 0)
        relative_region = crops.convert_to_crop_coordinates(compensated, motion.previous_region, 1)
        hints = step.compute_hints(
            features, weights, memory, relative_region[None], is_tracked[None]
        )
        outputs = self.network.decode_masks(features | hints)
        logits, quality = outputs["mask"], outputs["quality"]
        if self.config.mirrored:
            mirrored = self._encode_crop(_mirror_images(pixels))
            mirrored |= tf.nest.map_structure(_mirror_images, hints)
            mirrored |= step.predict_target_scores(mirrored, weights)
            outputs = self.network.decode_masks(mirrored)
            logits = (logits + _mirror_images(outputs["mask"])) / 2
            quality = (quality + outputs["quality"]) / 2
        logits = tf.ensure_shape(logits[0, ..., 0], [size // 2] * 2) - self.config.threshold_logit
        names = (*step.SCALES, "keys", "prior", "coarse_scores")
        return RegionResult(
            region=region,
            is_tracked=is_tracked,
            pixels=halve_images(pixels)[0],
            logits=logits,
            quality_logits=tf.ensure_shape(quality[0], [2]),
            appearance_score=step.compute_appearance_scores(
                hints["coarse_scores"], logits[None, ..., None]
            )[0],
            features={name: x for name, x in (features | hints).items() if name in names},
        )

    def create_proposal[Context](
        self, result: RegionResult, logits: tf.Tensor, target: TargetModel, context: Context
    ) -> SegmentationProposal[Context]:
        """Measure a mask with the target model.

        Args:
            result: The frame's selected region.
            logits: [S/2, S/2], the mask in that region.
            target: The object's target model.
            context: See `SegmentationProposal`.

        Returns:
            The proposal of that mask.
        """
        features = result.features
        mask = tf.nn.avg_pool(compute_soft_mask(logits)[None, ..., None], 4, 4, "VALID")
        sides = tf.clip_by_value(
            ridge.predict_scores(features["coarse"], target.side_weights), 0, 1
        )
        scores = features["coarse_scores"][..., :1]
        return SegmentationProposal(
            region=result.region,
            pixels=result.pixels,
            logits=logits,
            p_obverse=compute_obverse_probability(sides, mask > 0.5)[0],
            appearance_score=tf.reduce_sum(scores * mask) / (tf.reduce_sum(mask) + 1),
            context=context,
        )

    def update_memory(
        self,
        result: RegionResult,
        mask: tf.Tensor,
        update_weight: tf.Tensor,
        is_accepted: tf.Tensor,
        memory: MemoryState,
    ) -> MemoryState:
        """Return the memory after a frame.

        Args:
            result: The frame's selected region.
            mask: [S/2, S/2] in 0..1, the final mask in that region.
            update_weight: 0 to 1, a factor on the update rate.
            is_accepted: bool. If false, the memory is unchanged.
            memory: That of the previous frame.
        """
        masks, rates = (
            mask[None, ..., None],
            update_weight * step.compute_update_rates(result.quality_logits[None]),
        )
        updated = step.update_memory(
            _add_batch_axis(memory), result.features, masks, rates, is_accepted[None]
        )
        next_memory = MemoryState(*tf.nest.map_structure(lambda x: x[0], updated))
        return tf.nest.map_structure(lambda a, b: tf.ensure_shape(a, b.shape), next_memory, memory)

    def _encode_crop(self, pixels: tf.Tensor) -> TensorMap:
        features = self.network.encode_images(pixels)
        for name, stride in (("coarse", 8), ("keys", 8), ("fine", 4)):
            shape = [1, *[self.network.size // stride] * 2, self.network.channels[name]]
            features[name] = tf.ensure_shape(features[name], shape)
        return features


def _add_batch_axis(memory: MemoryState) -> step.SegmenterMemory:
    fields = (memory.normal_equations, memory.previous_mask, memory.previous_keys)
    return step.SegmenterMemory(*tf.nest.map_structure(lambda x: x[None], fields))


def _mirror_images(images: tf.Tensor) -> tf.Tensor:
    return tf.reverse(images, [2])
