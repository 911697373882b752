"""The training recipe of a verifier, on a trained network's proposals in copy-paste scenes."""

from collections.abc import Sequence
from functools import partial

import keras
import numpy as np
import tensorflow as tf
from pydantic import NonNegativeInt, PositiveInt

from coinkeras import zoo
from coinkeras.augmentation.copy_paste.product_variants import sample_variant_series
from coinkeras.augmentation.copy_paste.scenes import sample_scene_series
from coinkeras.common.keras_settings import use_required_settings
from coinkeras.data.sampling import sample_item
from coinkeras.detection.candidates import Candidates, postprocess_detections, refine_boxes
from coinkeras.detection.fast_graph import FastGraph
from coinkeras.detection.presets import (
    list_required_checkpoints,
    resolve_detector_config,
)
from coinkeras.detection.proposal_verifier import MatchedProposals
from coinkeras.errors import InputError
from coinkeras.jobs.recipes.tdid_samples import read_asset_pools
from coinkeras.jobs.recipes.tdid_validation import compute_pooled_metrics
from coinkeras.jobs.recipes.tdid_verifier_examples import (
    TARGETS_PER_SERIES,
    LabeledProposals,
    SeriesSource,
    collect_proposals,
)
from coinkeras.jobs.recipes.tdid_whitening import fit_whitening
from coinkeras.jobs.train_request import DataSource
from coinkeras.models.tdid.verifier import VerifierParts
from coinkeras.models.tdid.verifier_loss import compute_verifier_loss
from coinkeras.ops.boxes import ScoredBoxes
from coinkeras.training.task import Example, Task

_FIRST_STAGE_CROP_COUNT, _SECOND_STAGE_CROP_COUNT = 8, 5
# Per absent target. Of the scenes that contain none of four targets, 10 % then have a detection.
_FALSE_POSITIVE_RATE = 0.025
_VALIDATION_FRACTION = 0.2


def verifier_task(
    model: keras.Model,
    data: DataSource,
    more_data: Sequence[str] = (),
    proposer: str = "fast",
    casts: PositiveInt = 140,
    families: NonNegativeInt = 50,
    whitening_views: PositiveInt = 400,
    is_second_stage: bool = False,
) -> Task:
    """Fit an untrained verifier's whitening, and build the task that trains its head.

    Args:
        model: A model from `build_verifier`.
        data: The dataset.
        more_data: Additional dataset directories for copy-paste scenes.
        proposer: The preset or run whose proposals the verifier receives.
        casts: Number of series of five unrelated targets, each searched for in five scenes.
        families: Number of additional series whose targets are variants of one product.
        whitening_views: Number of views whose tokens determine the whitening.
        is_second_stage: Whether the verifier follows the first verifier of `proposer`.

    Returns:
        The task. Its validation metrics are those of `validate_verifier`.
    """
    config = resolve_detector_config(
        proposer,
        looks=_FIRST_STAGE_CROP_COUNT,
        max_looks=_FIRST_STAGE_CROP_COUNT,
        second_looks=_SECOND_STAGE_CROP_COUNT,
    )
    proposal_checkpoint, *verifier_checkpoints = list_required_checkpoints(config)
    if not verifier_checkpoints:
        raise InputError(
            f"recipe.proposer={proposer} works without a verifier. "
            "Choose fast, accurate or a run of tdid_fast."
        )
    with use_required_settings():  # Only the head is trained, so the rest computes in float32.
        verifiers = [zoo.load(verifier_checkpoints[0]), model] if is_second_stage else [model]
        graph = FastGraph(config, zoo.load(proposal_checkpoint), verifiers)
    training_pool, validation_pool = read_asset_pools(data, more_data)
    if not graph.verifiers[-1].parts.whitening_layers[0].bias.numpy().any():
        fit_whitening(graph.verifiers[-1], training_pool, whitening_views)
    series_counts = ((sample_scene_series, casts), (sample_variant_series, families))
    sources = [
        SeriesSource(sample_series, pool, round(fraction * count))
        for sample_series, count in series_counts
        for pool, fraction in ((training_pool, 1), (validation_pool, _VALIDATION_FRACTION))
    ]
    unrelated, unrelated_held_out, variants, variants_held_out = collect_proposals(graph, sources)
    examples = [example for scene in unrelated + variants for example in scene.examples]

    def sample_example(rng: np.random.Generator) -> Example:
        return reflect_example(sample_item(examples, rng), *rng.integers(2, size=3))

    parts, validation_scenes = graph.verifiers[-1].parts, unrelated_held_out + variants_held_out
    validate = partial(validate_verifier, parts, validation_scenes) if validation_scenes else None
    return Task(parts.head, sample_example, compute_verifier_loss, validate, score_name="AP50")


def reflect_example(example: Example, flip_x: bool, flip_y: bool, transpose: bool) -> Example:
    """Transform an example as if the scene and the views had been reflected.

    Args:
        example: The head's inputs, with the labels "true_box" and "mask".
        flip_x: Whether to flip horizontally.
        flip_y: Whether to flip vertically.
        transpose: Whether to exchange x and y after flipping.

    Returns:
        A new example.
    """
    grids = {name: example[name] for name in ("maps", "mask")}
    corners = example["true_box"].reshape(2, 2).copy()
    for axis in np.flatnonzero([flip_x, flip_y]).tolist():
        grids = {name: np.flip(grid, 1 - axis) for name, grid in grids.items()}
        corners[:, axis] = 1 - corners[::-1, axis]
    if transpose:
        grids = {name: grid.swapaxes(0, 1) for name, grid in grids.items()}
        corners = corners[:, ::-1]
    return example | grids | {"true_box": corners.ravel()}


def validate_verifier(parts: VerifierParts, scenes: Sequence[LabeledProposals]) -> dict[str, float]:
    """Evaluate the detector that ends in a verifier, and fit its threshold.

    Args:
        parts: The verifier.
        scenes: The proposals in held-out scenes.

    Returns:
        AP50 as "score"; the "threshold" at which 2.5 % of the absent targets are detected; and
        the "recall" at that threshold.
    """

    @tf.function(autograph=False, reduce_retracing=True)
    def detect_targets(matched: MatchedProposals) -> Candidates:
        verified = parts.verify_boxes(matched.head_inputs, matched.pairs.boxes)
        return postprocess_detections(refine_boxes(matched.pairs, verified))

    detections, absent_scores = [], []
    for scene in scenes:
        boxes, scores, target_indices = map(np.array, detect_targets(scene.matched))
        masks = [target_indices == index for index in range(TARGETS_PER_SERIES)]
        detections.append([ScoredBoxes(boxes[mask], scores[mask]) for mask in masks])
        absent = set(range(TARGETS_PER_SERIES)) - {instance.target for instance in scene.instances}
        absent_scores += [scores[masks[index]].max(initial=0) for index in absent]
    threshold = float(np.quantile(absent_scores or [0], 1 - _FALSE_POSITIVE_RATE))
    metrics = compute_pooled_metrics([scene.instances for scene in scenes], detections, threshold)
    return {
        "score": metrics.get("AP50", 0),
        "threshold": threshold,
        "recall": metrics.get("recall", 0),
    }
