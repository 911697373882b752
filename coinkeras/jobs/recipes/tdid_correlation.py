"""The training recipes of the two stages of the correlation detector."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import keras
import numpy as np
from pydantic import NonNegativeInt

from coinkeras import zoo
from coinkeras.augmentation.products.examples import build_example
from coinkeras.augmentation.products.labeled_scenes import convert_sample
from coinkeras.augmentation.products.scenes import ProductScene, sample_product_scene
from coinkeras.detection.correlation_graph import CorrelationGraph
from coinkeras.detection.detector import Detector
from coinkeras.detection.presets import PRESETS
from coinkeras.errors import InputError
from coinkeras.jobs.recipes import tdid_samples
from coinkeras.jobs.recipes.tdid_validation import validate_detector
from coinkeras.jobs.train_request import DataSource
from coinkeras.models.tdid.correlation_loss import compute_correlation_loss, compute_verifier_loss
from coinkeras.models.tdid.correlation_search import TEMPLATE_SIZE
from coinkeras.models.tdid.correlation_training import (
    CorrelationTrainer,
    VerifierTrainer,
    get_backbone,
)
from coinkeras.training.learning_rates import compute_learning_rate_scales
from coinkeras.training.task import Example, Task

type SceneSampler = Callable[[np.random.Generator], ProductScene]

# A further factor on the backbone's learning rate, so that its features survive synthetic scenes.
_BACKBONE_RATE_FACTOR = 0.5


def build_correlation_task(
    model: keras.Model,
    data: DataSource,
    more_data: Sequence[str] = (),
    scene: int = 320,
    targets: int = 4,
    views: int = 2,
    validation_scenes: NonNegativeInt = 40,
) -> Task:
    """Build the task that trains the first stage.

    Args:
        model: A model from `build_correlation_tdid`.
        data: The dataset.
        more_data: Additional dataset directories for generated scenes.
        scene: Edge length of a scene, in pixels.
        targets: Targets per scene.
        views: Views per target. Each gives two templates.
        validation_scenes: Number of held-out scenes.

    Returns:
        The task. It validates `model` without a verifier.
    """
    samplers = _build_samplers(data, more_data, scene, targets, views)
    task = Task(CorrelationTrainer(model), _create_sampler(samplers[0]), compute_correlation_loss)
    return _complete_task(task, model, [model], samplers[1], validation_scenes)


def build_verifier_task(
    model: keras.Model,
    data: DataSource,
    more_data: Sequence[str] = (),
    proposer: str = "",
    scene: int = 320,
    targets: int = 4,
    views: int = 2,
    validation_scenes: NonNegativeInt = 40,
) -> Task:
    """Build the task that trains a verifier on the boxes of a frozen first stage.

    Args:
        model: A model from `build_aligned_verifier`.
        data: The dataset.
        more_data: Additional dataset directories for generated scenes.
        proposer: The run of `build_correlation_task` whose boxes the verifier receives.
        scene: Edge length of a scene, in pixels.
        targets: Targets per scene.
        views: Views per target. Each gives two templates.
        validation_scenes: Number of held-out scenes.

    Returns:
        The task. It validates both stages together.
    """
    if not proposer or zoo.read_record(proposer).architecture != "correlation_tdid":
        raise InputError(
            f"recipe.proposer={proposer} is not a first stage of this verifier. "
            "Set it to a run of experiment=tdid_correlation."
        )
    samplers = _build_samplers(data, more_data, scene, targets, views)
    stages = [zoo.load(proposer), model]
    stages[0].trainable = False
    task = Task(
        VerifierTrainer(model, stages[0]), _create_sampler(samplers[0]), compute_verifier_loss
    )
    return _complete_task(task, model, stages, samplers[1], validation_scenes)


def _build_samplers(
    data: DataSource, more_data: Sequence[str], size: int, target_count: int, view_count: int
) -> list[SceneSampler]:
    """Return the training and the validation sampler: of labeled scenes, or of generated ones."""
    if tdid_samples.has_targets(data):
        return [
            partial(lambda sample, rng: convert_sample(sample(rng), rng), sample)
            for sample in tdid_samples.build_samplers(
                data, more_data, size, target_count, view_count
            )
        ]
    tdid_samples.check_sample_sizes(size, target_count, view_count)
    return [
        partial(sample_product_scene, pool, size, target_count, view_count=view_count)
        for pool in tdid_samples.read_asset_pools(data, more_data)
    ]


def _create_sampler(sample_scene: SceneSampler) -> Callable[[np.random.Generator], Example]:
    return lambda rng: build_example(sample_scene(rng), TEMPLATE_SIZE, rng)


def _complete_task(
    task: Task,
    model: keras.Model,
    stages: list[keras.Model],
    sample_scene: SceneSampler,
    scene_count: int,
) -> Task:
    """Add the backbone's learning rates, and the validation of a detector of `stages`."""
    scales = compute_learning_rate_scales(task.model, get_backbone(model))
    scenes = [sample_scene(np.random.default_rng(seed)) for seed in range(scene_count)]
    config = replace(PRESETS["fast"], threshold=0, looks=1)
    detector = Detector(CorrelationGraph(config, stages[0], stages[1:]))
    return replace(
        task,
        validate=partial(validate_detector, detector, scenes) if scenes else None,
        learning_rate_scales={index: x * _BACKBONE_RATE_FACTOR for index, x in scales.items()},
        score_name="AP50",
    )
