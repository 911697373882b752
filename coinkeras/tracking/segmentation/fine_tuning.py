"""The thesis's test-time fine-tuning."""

import keras
import numpy as np

from coinkeras.common.config.tracker import TrackerConfig
from coinkeras.common.config.training import OptimizerConfig, ScheduleConfig
from coinkeras.models.segmenter.loss import compute_segmentation_loss
from coinkeras.tracking.segmentation.fine_tuning_dataset import FineTuningDataset
from coinkeras.training.loop import run_training_loop
from coinkeras.training.task import Task

# The factor on the learning rate of the layers after VGG16, which must learn to separate the sides.
_HEAD_RATE_SCALE = np.array(10, np.float32)


def fine_tune_model(model: keras.Model, dataset: FineTuningDataset, config: TrackerConfig) -> None:
    """Train every layer in place, on one random example a step.

    Args:
        model: the thesis's parent network.
        dataset: the augmented prompts.
        config: gives the step count, the learning rate and the seed.
    """
    steps = len(dataset) if config.steps is None else config.steps
    if not steps:
        return
    optimizer = OptimizerConfig(learning_rate=config.learning_rate, warmup=0.1, final_rate=0.1)
    schedule = ScheduleConfig(steps=steps, batch_size=1, optimizer=optimizer, seed=config.seed)
    backbone_ids = set(map(id, model.get_layer("backbone").weights))
    task = Task(
        model,
        lambda rng: dataset[int(rng.integers(len(dataset)))],
        compute_segmentation_loss,
        learning_rate_scales={
            index: _HEAD_RATE_SCALE
            for index, variable in enumerate(model.trainable_variables)
            if id(variable) not in backbone_ids
        },
    )
    run_training_loop(task, schedule, progress="Adapting")
