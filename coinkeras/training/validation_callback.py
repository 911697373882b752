"""Validation and model selection for `Model.fit`."""

from typing import Any

import keras

from coinkeras.training.model_selection import Metrics, ModelSelection


class ValidationCallback(keras.callbacks.Callback):
    """Validates as `coinkeras train` does, on the data that `build_dataset` held out.

    It prints the task's metrics before training and after each epoch, and logs them with the prefix
    "val_"; the main one is "val_score". When `fit` ends, the model has the weights of the best
    epoch, or its initial weights if no epoch beat them, and its record has both scores.

    Attributes:
        selection: The results of the last `fit`.
    """

    selection: ModelSelection

    def on_train_begin(self, logs: Any = None) -> None:
        """Validate the initial weights."""
        self.selection = ModelSelection(self.model.get_task().score_name)
        self.selection.parent = self._validate_model("Parent")
        self._kept_weights = self.model.get_weights()

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        """Validate the current weights, and keep them if they are the best."""
        step = int(self.model.optimizer.iterations)
        metrics = self._validate_model(f"Step {step}")
        logs.update({f"val_{name}": value for name, value in metrics.items()})
        if self.selection.add_checkpoint(step, metrics):
            self._kept_weights = self.model.get_weights()

    def on_train_end(self, logs: Any = None) -> None:
        """Restore the kept weights, and update the model's record."""
        self.model.set_weights(self._kept_weights)
        self.model.record = self.selection.update_record(self.model.record)
        print(self.selection.format_outcome())

    def _validate_model(self, title: str) -> Metrics:
        if metrics := self.model.get_task().compute_metrics():
            print(f"{title}: validation {self.selection.format_metrics(metrics)}")
        return metrics
