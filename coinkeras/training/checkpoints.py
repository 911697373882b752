"""Checkpointing, resuming and validation of a training run."""

from collections.abc import Mapping
from dataclasses import asdict

import keras
import tensorflow as tf
from tqdm import tqdm

from coinkeras.common.storage.tensor_file import Tensors
from coinkeras.errors import InputError
from coinkeras.training.loop import check_finite_weights
from coinkeras.training.model_selection import Metrics, ModelSelection
from coinkeras.training.resume_file import (
    get_optimizer_variables,
    load_resume_file,
    write_resume_file,
)
from coinkeras.training.run_directory import RunDirectory
from coinkeras.training.summary_writer import SummaryWriter
from coinkeras.training.task import Task
from coinkeras.zoo.records import read_record_file
from coinkeras.zoo.weight_file import read_weight_file, write_weight_file
from coinkeras.zoo.weights import assign_weights, get_trained_weights


class CheckpointManager:
    """Saves the state to resume from and the best weights, periodically and after the last step.

    Every worker reads the run directory, and only the chief writes to it. The learning rate and
    the example indices are functions of the step, so they are not stored.

    Args:
        run: The run directory.
        model: The model to save. `task.model` is this model, or shares its trainable layers.
        task: The task that is trained and validated.
        step_count: The run's total number of steps.
        interval: The number of steps between checkpoints.
        is_chief: Whether this process writes the files.

    Attributes:
        selection: The validation results so far, on the chief.
    """

    def __init__(
        self,
        run: RunDirectory,
        model: keras.Model,
        task: Task,
        step_count: int,
        interval: int,
        is_chief: bool,
    ) -> None:
        self._run, self._model, self._task = run, model, task
        self._step_count, self._interval = step_count, interval
        self._summary_writer = SummaryWriter(run.logs, task) if is_chief else None
        self._saved_step, self.selection = 0, ModelSelection(task.score_name)
        self._parent_weights: Tensors = {}

    def validate_parent(self) -> None:
        """Validate the initial weights, which the run keeps unless a checkpoint beats them."""
        self.selection.parent = self._validate_model(0)
        if self.selection.parent:
            self._parent_weights = get_trained_weights(self._model)

    def restore_state(self, optimizer: keras.Optimizer, strategy: tf.distribute.Strategy) -> int:
        """Load the resume file, if there is one, into the model and the optimizer.

        Args:
            optimizer: The built optimizer, which later checkpoints also save.
            strategy: The strategy whose workers must all restore the same step.

        Returns:
            The number of completed steps.
        """
        self._optimizer = optimizer
        self._optimizer_variables = get_optimizer_variables(
            optimizer, self._model, self._task.model.trainable_variables
        )
        if self._run.state.exists():
            metadata = load_resume_file(self._run.state, self._model, self._optimizer_variables)
            self._saved_step = metadata["step"]
            if "selection" in metadata:
                self.selection = ModelSelection(**metadata["selection"])
            else:
                self._revalidate_best_weights()
        local_steps = strategy.run(
            tf.function(lambda: tf.constant(float(self._saved_step)), autograph=False)
        )
        step_sum = float(strategy.reduce("SUM", local_steps, None))
        if step_sum != self._saved_step * strategy.num_replicas_in_sync:
            raise InputError(
                f"The workers read different checkpoints from {self._run.state}. "
                "Set output to a directory on a shared file system."
            )
        return self._saved_step

    def record_step(
        self, step: int, loss_terms: dict[str, float], batch: Mapping[str, tf.Tensor]
    ) -> None:
        """Log a step's losses and, if a checkpoint is due, validate and save.

        Args:
            step: The number of completed steps.
            loss_terms: The step's loss terms by name.
            batch: One replica's tensors [B, ...] by name, for the sample images.
        """
        is_due = step % self._interval == 0 or step == self._step_count
        if is_due:
            check_finite_weights(self._task, step, self)
        if self._summary_writer:
            optimizer = getattr(self._optimizer, "inner_optimizer", self._optimizer)
            scalars = {"loss": sum(loss_terms.values()), "rate": float(optimizer.learning_rate)}
            self._summary_writer.write_scalars("train", step, loss_terms | scalars)
            if is_due:
                self._save_checkpoint(step, self._validate_model(step))
                self._summary_writer.write_images(step, batch)
        if is_due:
            self._saved_step = step

    def describe_last_checkpoint(self) -> str:
        """Describe the state from which a failed run can resume.

        Returns:
            One sentence for an error message.
        """
        if not self._saved_step:
            return "No checkpoint had been saved."
        return f"The last valid checkpoint is {self._run.state}, of step {self._saved_step}."

    def _validate_model(self, step: int) -> Metrics:
        if not self._summary_writer or not (metrics := self._task.compute_metrics()):
            return {}
        self._summary_writer.write_scalars("validation", step, metrics)
        title = f"Step {step}" if step else "Parent"
        tqdm.write(f"{title}: validation {self.selection.format_metrics(metrics)}")
        return metrics

    def _revalidate_best_weights(self) -> None:
        """Score the best weights again. A format-1 resume file has a score of another metric."""
        last_weights = get_trained_weights(self._model)
        best_weights, metadata = read_weight_file(self._run.weights, model=self._model)
        assign_weights(self._model, best_weights, self._run.weights)
        self.selection.add_checkpoint(metadata["step"], self._validate_model(metadata["step"]))
        assign_weights(self._model, last_weights, self._run.state)

    def _save_checkpoint(self, step: int, metrics: Metrics) -> None:
        if self.selection.add_checkpoint(step, metrics):
            self._write_weights(get_trained_weights(self._model), step)
        elif self._parent_weights:  # Only at the first checkpoint.
            self._write_weights(self._parent_weights, 0)
        self._parent_weights = {}
        self.selection.update_record(read_record_file(self._run.record)).save(self._run.record)
        # The resume file is written last, so a kill between the writes only repeats steps.
        metadata = {"step": step, "selection": asdict(self.selection)}
        write_resume_file(self._run.state, self._model, self._optimizer_variables, metadata)

    def _write_weights(self, weights: Tensors, step: int) -> None:
        metadata = {"step": step, "validation": self.selection.kept_metrics}
        write_weight_file(self._run.weights, weights, metadata)
