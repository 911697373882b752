"""The options of a training run. This module does not import TensorFlow."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from coinkeras.common.config.training import ScheduleConfig
from coinkeras.errors import InputError

MIN_CHECKPOINT_INTERVAL, MAX_CHECKPOINT_INTERVAL = 25, 1000


@dataclass(frozen=True)
class DataSource:
    """The location of a training dataset.

    Attributes:
        root: The dataset directory.
        split: The training split, if the dataset has splits.
    """

    root: Path
    split: str = "train"

    def __post_init__(self) -> None:
        if not self.root.is_dir():
            raise InputError(
                f"data.root={self.root} is not a directory. Set it to the dataset directory."
            )
        if not any(self.root.iterdir()):
            raise InputError(f"data.root={self.root} is empty. Set it to the dataset directory.")


@dataclass(frozen=True, kw_only=True)
class TrainRequest(ScheduleConfig):
    """The model, recipe, data and output directory of a training run.

    Attributes:
        data: The dataset's location.
        output: The run directory, which is then a preset.
        recipe: The recipe's `_target_` or `function`; recipe.NAME= sets an argument.
        model: The `architecture`, by default that of init; model.NAME= sets an argument.
        task: tracking or detection.
        role: The stage and preset that the checkpoint will serve; null is the role of init.
        init: The initial weights: a preset, a zoo name, a run directory or a .keras file.
        freeze: backbone, none, or a list of layers and blocks, as [block1,block2].
        strategy: auto, one_device, mirrored or multi_worker.
        precision: float32, mixed_bfloat16 or mixed_float16.
        checkpoint_every: Steps between checkpoints; null is a tenth of steps, from 25 to 1000.
    """

    data: DataSource
    output: Path
    recipe: dict[str, Any] = field(default_factory=dict)
    model: dict[str, Any] = field(default_factory=dict)
    task: Literal["tracking", "detection"] = "tracking"
    role: str | None = None
    init: str | None = None
    freeze: tuple[str, ...] = ("backbone",)
    strategy: Literal["auto", "one_device", "mirrored", "multi_worker"] = "auto"
    precision: Literal["float32", "mixed_bfloat16", "mixed_float16"] = "float32"
    checkpoint_every: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.checkpoint_every is not None and self.checkpoint_every < 1:
            raise InputError(f"checkpoint_every={self.checkpoint_every} must be at least 1.")
        if "function" not in self.recipe:
            raise InputError("The experiment sets no recipe._target_ or recipe.function. Add one.")
        if not self.init and "architecture" not in self.model:
            raise InputError("The experiment sets no model. Add init=PRESET or init=DIR.")

    @property
    def checkpoint_interval(self) -> int:
        """The number of steps between checkpoints."""
        default = min(max(self.steps // 10, MIN_CHECKPOINT_INTERVAL), MAX_CHECKPOINT_INTERVAL)
        return self.checkpoint_every or default
