"""A verifier's training examples: the proposals that reach it in copy-paste scenes, with labels."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np
import tensorflow as tf
from tqdm import trange

from coinkeras.augmentation.copy_paste.canvas import Instance
from coinkeras.augmentation.copy_paste.scenes import SceneSeries
from coinkeras.augmentation.copy_paste.target_views import sample_target_views
from coinkeras.data.datasets.asset_pool import AssetPool
from coinkeras.detection.detector import Detector
from coinkeras.detection.fast_graph import FastGraph
from coinkeras.detection.proposal_verifier import MatchedProposals, ProposalVerifier
from coinkeras.models.tdid.verifier import MASK_SIZE
from coinkeras.models.tdid.verifier_loss import NEGATIVE_IOU
from coinkeras.ops import boxes as box_ops
from coinkeras.ops.target_views import crop_box
from coinkeras.training.task import Example

SCENE_SIZE = 384
TARGETS_PER_SERIES, SCENES_PER_SERIES = 5, 5
MAX_VIEW_COUNT = 3


@dataclass(frozen=True)
class LabeledProposals:
    """The proposals in one scene.

    Attributes:
        matched: The pairs that reach the verifier, and the inputs of its head.
        examples: The inputs and labels of each pair that is not on an ignored instance.
        instances: The scene's ground truth, without masks.
    """

    matched: MatchedProposals
    examples: list[Example]
    instances: list[Instance]


class SeriesSource(NamedTuple):
    """A source of scene series. A series is one set of targets, and scenes that contain them.

    Attributes:
        sample_series: Draws one series from (pool, scene size, target count, scene count, rng).
        pool: The source of the objects and backgrounds.
        series_count: Number of series to draw.
    """

    sample_series: Callable[[AssetPool, int, int, int, np.random.Generator], SceneSeries]
    pool: AssetPool
    series_count: int


def collect_proposals(
    graph: FastGraph, sources: Sequence[SeriesSource]
) -> list[list[LabeledProposals]]:
    """Search sampled scenes, and label the proposals that reach the graph's last verifier.

    Args:
        graph: The graph whose last verifier is in training.
        sources: The sources of the scenes.

    Returns:
        For each source, the proposals of each of its scenes.
    """
    detector = Detector(graph)
    match_proposals = tf.function(
        graph.match_proposals, input_signature=detector.traced.input_signature, autograph=False
    )

    def search_series(source: SeriesSource, rng: np.random.Generator) -> Iterator[LabeledProposals]:
        objects, scenes = source.sample_series(
            source.pool, SCENE_SIZE, TARGETS_PER_SERIES, SCENES_PER_SERIES, rng
        )
        for index, synthetic_object in enumerate(objects):
            view_count, view_size = int(rng.integers(MAX_VIEW_COUNT)) + 1, rng.uniform(70, 160)
            views = sample_target_views(synthetic_object, view_count, source.pool, rng, view_size)
            images = [cv2.cvtColor(view.pixels, cv2.COLOR_mRGBA2RGBA) for view in views]
            detector.add_target(str(index), images)
        for scene, instances in scenes:
            matched = match_proposals(scene, detector.encoded_views)
            yield _label_proposals(graph.verifiers[-1], matched, instances)

    return [
        [
            proposals
            for seed in trange(source.series_count, desc="Proposing", unit="series", leave=False)
            for proposals in search_series(source, np.random.default_rng([source_index, seed]))
        ]
        for source_index, source in enumerate(sources)
    ]


def _label_proposals(
    verifier: ProposalVerifier, matched: MatchedProposals, instances: list[Instance]
) -> LabeledProposals:
    """Add the labels of `compute_verifier_loss` to each pair's inputs."""
    pairs = matched.pairs
    true_boxes = np.array([instance.box for instance in instances], np.float32).reshape(-1, 4)
    is_same_target = pairs.target_indices.numpy()[:, None] == [x.target for x in instances]
    ious = box_ops.compute_pairwise_iou(pairs.boxes, true_boxes).numpy() * is_same_target
    inputs = {name: x.numpy() for name, x in matched.head_inputs.to_model_inputs().items()}
    crop_boxes, examples = verifier.add_crop_margin(pairs.boxes).numpy(), []
    for index, (box, pair_ious) in enumerate(zip(pairs.boxes.numpy(), ious, strict=True)):
        true_box, mask = np.zeros(4, np.float32), np.zeros((MASK_SIZE, MASK_SIZE), np.float32)
        if pair_ious.max(initial=0) > NEGATIVE_IOU:
            instance_index = pair_ious.argmax()
            if instances[instance_index].is_ignored:
                continue
            origin, size = np.tile(box[:2], 2), np.tile(box[2:] - box[:2], 2)
            true_box = (true_boxes[instance_index] - origin) / size
            scene_mask = instances[instance_index].mask[..., None].view(np.uint8)
            mask = crop_box(scene_mask, crop_boxes[index], MASK_SIZE).numpy()[..., 0]
        labels = {"true_box": true_box, "mask": mask}
        examples.append({name: values[index] for name, values in inputs.items()} | labels)
    without_masks = [Instance(x.target, x.box, np.empty(0, bool), x.is_ignored) for x in instances]
    return LabeledProposals(matched, examples, without_masks)
