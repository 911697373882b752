"""The training recipe of the fast detector's proposal network."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache

import keras
import numpy as np
import tensorflow as tf

from coinkeras import zoo
from coinkeras.augmentation.copy_paste.examples import build_dense_example
from coinkeras.augmentation.copy_paste.scenes import DetectionSample
from coinkeras.augmentation.products.labeled_scenes import convert_sample
from coinkeras.detection.detector import Detector, assemble_graph
from coinkeras.detection.presets import resolve_detector_config
from coinkeras.jobs.recipes.tdid_samples import build_samplers
from coinkeras.jobs.recipes.tdid_validation import compute_pooled_ap, validate_detector
from coinkeras.jobs.train_request import DataSource
from coinkeras.models.tdid.fast import VIEW_SIZE, DensePredictions
from coinkeras.models.tdid.fast_layers import OUTPUT_STRIDE
from coinkeras.models.tdid.fast_loss import compute_proposal_loss
from coinkeras.models.tdid.fast_proposals import select_voted_boxes
from coinkeras.ops.boxes import ScoredBoxes
from coinkeras.training.step import run_forward_pass
from coinkeras.training.task import Example, Task

_VALIDATION_BOX_COUNT = 5
_MAX_PRESET_SCENE_COUNT = 32  # The whole preset is several times slower than its first stage.


def proposal_task(
    model: keras.Model,
    data: DataSource,
    more_data: Sequence[str] = (),
    scene: int = 256,
    targets: int = 4,
    views: int = 2,
    validation_scenes: int = 100,
) -> Task:
    """Build the task that trains the fast proposal network.

    Args:
        model: A model from `build_fast_tdid`.
        data: The dataset.
        more_data: Additional dataset directories for copy-paste scenes.
        scene: Edge length of a scene, in pixels.
        targets: Targets per scene.
        views: Views per target.
        validation_scenes: Number of scenes of held-out objects.

    Returns:
        The task. Its validation score is the AP50 of the `fast` preset with `model` in it.
    """
    sample_training, sample_validation = build_samplers(data, more_data, scene, targets, views)
    samples = [sample_validation(np.random.default_rng(seed)) for seed in range(validation_scenes)]

    def sample_example(rng: np.random.Generator) -> Example:
        return build_dense_example(sample_training(rng), VIEW_SIZE)

    validate_preset = _create_preset_validator(model, samples[:_MAX_PRESET_SCENE_COUNT])

    @tf.function(autograph=False)
    def detect_targets(example: Mapping[str, tf.Tensor]) -> list[ScoredBoxes]:
        outputs = run_forward_pass(model, {name: value[None] for name, value in example.items()})
        predictions = DensePredictions.from_outputs(outputs)
        boxes = tf.reshape(predictions.boxes, (targets, -1, 4))
        scores = tf.reshape(tf.sigmoid(predictions.score_logits), (targets, -1))
        return [
            select_voted_boxes(boxes[index], scores[index], _VALIDATION_BOX_COUNT)
            for index in range(targets)
        ]

    def validate_model() -> dict[str, float]:
        detections = [detect_targets(build_dense_example(sample, VIEW_SIZE)) for sample in samples]
        metrics = compute_pooled_ap([sample.instances for sample in samples], detections)
        return validate_preset() | {"proposal AP50": metrics["score"]}

    validate = validate_model if samples else None
    return Task(
        model,
        sample_example,
        compute_proposal_loss,
        validate,
        _draw_summary_images,
        score_name="AP50",
    )


def _create_preset_validator(
    model: keras.Model, samples: Sequence[DetectionSample]
) -> Callable[[], dict[str, float]]:
    @cache
    def create_detector() -> Detector:
        config = resolve_detector_config("fast", threshold=0)
        return Detector(assemble_graph(config, model, [zoo.load(config.verifier)]))

    scenes = [convert_sample(sample, np.random.default_rng(0)) for sample in samples]
    return lambda: validate_detector(create_detector(), scenes)


def _draw_summary_images(
    batch: Mapping[str, tf.Tensor], outputs: Mapping[str, tf.Tensor]
) -> np.ndarray:
    """Draw each scene beside its first target's true mask (green) and predicted scores (red)."""
    true_mask = batch["mask"][:, 0]
    score_logits = DensePredictions.from_outputs(outputs).score_logits
    scores = tf.sigmoid(tf.reshape(score_logits, batch["mask"].shape))[:, 0]
    maps = 255 * np.stack([scores, true_mask, np.zeros_like(true_mask)], -1)
    maps = maps.repeat(OUTPUT_STRIDE, 1).repeat(OUTPUT_STRIDE, 2)
    return np.concatenate([batch["scene"], maps], 2).astype(np.uint8)
