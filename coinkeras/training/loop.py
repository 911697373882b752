"""The training loop for every model and strategy, and for fine-tuning a tracker."""

import math
from statistics import fmean
from typing import TYPE_CHECKING

import tensorflow as tf
from tqdm import tqdm

from coinkeras.common.config.training import ScheduleConfig
from coinkeras.errors import InputError
from coinkeras.training.batches import BatchIterator
from coinkeras.training.step import build_optimizer, build_step
from coinkeras.training.task import Task

if TYPE_CHECKING:
    from coinkeras.training.checkpoints import CheckpointManager

# The progress bar shows the mean loss of this many steps.
_LOSS_AVERAGING_STEPS = 20


def run_training_loop(
    task: Task,
    schedule: ScheduleConfig,
    *,
    strategy: tf.distribute.Strategy | None = None,
    checkpoints: CheckpointManager | None = None,
    progress: str | None = "Training",
) -> list[float]:
    """Train `task.model` in place. A loss or weight that is not finite raises `InputError`.

    Args:
        task: The model, its examples and its loss.
        schedule: The step count, batch size, optimizer and seed.
        strategy: The strategy in whose scope the model was built. By default, one device.
        checkpoints: Resumes, saves, validates and logs. If None, no file is read or written.
        progress: The progress bar's label, or None for no progress bar.

    Returns:
        The loss of each step that this call ran.
    """
    strategy = strategy or tf.distribute.get_strategy()
    with strategy.scope():
        optimizer = build_optimizer(task, schedule)
    initial_step = checkpoints.restore_state(optimizer, strategy) if checkpoints else 0
    batches = BatchIterator(task.example, schedule, initial_step, strategy)
    run_step = build_step(task, optimizer, schedule.optimizer.clip_norm, strategy)
    losses: list[float] = []
    with tqdm(
        desc=progress, initial=initial_step, total=schedule.steps, disable=not progress
    ) as progress_bar:
        for step in range(initial_step + 1, schedule.steps + 1):
            batch = next(batches)
            loss_terms = {name: float(value) for name, value in run_step(batch).items()}
            losses.append(sum(loss_terms.values()))
            if not math.isfinite(losses[-1]):
                raise _create_divergence_error(f"The loss is {losses[-1]}", step, checkpoints)
            if checkpoints:
                local_batch = strategy.experimental_local_results(batch)[0]
                checkpoints.record_step(step, loss_terms, local_batch)
            mean_loss = fmean(losses[-_LOSS_AVERAGING_STEPS:])
            progress_bar.set_postfix(loss=f"{mean_loss:.4f}", refresh=False)
            progress_bar.update()
    check_finite_weights(task, schedule.steps, checkpoints)
    return losses


def check_finite_weights(task: Task, step: int, checkpoints: CheckpointManager | None) -> None:
    """Raise `InputError` if a trainable weight is NaN or infinite, which a finite loss allows.

    Args:
        task: The task whose model is checked.
        step: The number of completed steps, for the message.
        checkpoints: The run's checkpoints, for the message, or None.
    """
    if not all(tf.reduce_all(tf.math.is_finite(v.value)) for v in task.model.trainable_variables):
        raise _create_divergence_error("A weight is not finite", step, checkpoints)


def _create_divergence_error(
    cause: str, step: int, checkpoints: CheckpointManager | None
) -> InputError:
    description = f" {checkpoints.describe_last_checkpoint()}" if checkpoints else ""
    return InputError(f"{cause} at step {step}.{description} Try a lower learning rate.")
