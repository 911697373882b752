"""The options of the training loop. This module does not import TensorFlow."""

from dataclasses import dataclass
from typing import Literal

from coinkeras.errors import InputError


@dataclass(frozen=True, kw_only=True)
class OptimizerConfig:
    """An optimizer with linear warm-up and cosine decay.

    Attributes:
        kind: adam or sgd.
        learning_rate: The peak learning rate.
        warmup: The fraction of the steps over which the learning rate rises.
        final_rate: The last learning rate, as a fraction of the peak; 1 disables the decay.
        momentum: SGD's momentum, or Adam's first beta.
        weight_decay: Decoupled weight decay, on kernels only.
        clip_norm: The maximum norm of the global batch's gradient.
    """

    kind: Literal["adam", "sgd"] = "adam"
    learning_rate: float = 1e-3
    warmup: float = 0.05
    final_rate: float = 0.02
    momentum: float = 0.9
    weight_decay: float = 0.0
    clip_norm: float = 10.0

    def __post_init__(self) -> None:
        for name in ("learning_rate", "clip_norm"):
            if not getattr(self, name) > 0:
                raise InputError(f"optimizer.{name}={getattr(self, name)} must be above 0.")
        for name in ("warmup", "final_rate", "momentum", "weight_decay"):
            if not 0 <= getattr(self, name) <= 1:
                raise InputError(f"optimizer.{name}={getattr(self, name)} must be from 0 to 1.")


@dataclass(frozen=True, kw_only=True)
class ScheduleConfig:
    """The length, batch size and optimizer of a training loop.

    Attributes:
        steps: The number of optimizer steps.
        batch_size: Examples per step, over all replicas.
        optimizer: The optimizer and its learning rate schedule.
        seed: The seed of the examples.
    """

    steps: int
    batch_size: int = 8
    optimizer: OptimizerConfig = OptimizerConfig()
    seed: int = 0

    def __post_init__(self) -> None:
        for name, minimum in (("steps", 1), ("batch_size", 1), ("seed", 0)):
            if getattr(self, name) < minimum:
                raise InputError(f"{name}={getattr(self, name)} must be at least {minimum}.")
