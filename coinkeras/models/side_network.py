"""Small networks that turn named features into the tracker's three cues.

Dynamics is a recurrent network that gives the flip probability. Appearance and shape each give a
log-likelihood ratio for one frame alone, as the difference between their outputs for the two
orders of the sides, so sides with equal features give 0. Fusion gets a learned fraction of each
ratio, because the errors of consecutive frames are correlated.
"""

from pathlib import Path
from typing import NamedTuple

import tensorflow as tf
from keras import layers, ops

from coinkeras.common.storage.tensor_file import read_tensors, write_tensors

SHIPPED_WEIGHTS = Path(__file__).with_suffix(".safetensors")
_UNIT_COUNT = 20
_MAX_EVIDENCE = 5.0  # Of one cue on one frame, as a log-likelihood ratio.
_MIN_P_FLIP = 1e-4  # Keeps both sides possible.
_MIN_INVISIBLE_P_FLIP = 0.03  # So the sides of an invisible object become equally probable.
_INITIAL_FLIP_LOGIT = -4.0


class SideFeatures(NamedTuple):
    """One frame's features. `tracking/side/features.py` names them.

    Attributes:
        dynamics: [..., D], of the outline and its motion. The first is 1 if the object is visible.
        appearance_change: [..., C], from earlier frames. Zeros disable them.
        appearance: [..., 2, A], by side index.
        shape: [..., 2, S], by side index.
    """

    dynamics: tf.Tensor
    appearance_change: tf.Tensor
    appearance: tf.Tensor
    shape: tf.Tensor


class SideCues(NamedTuple):
    """One frame's cues. Each field is [B].

    Attributes:
        p_flip: the probability that the side changed since the previous frame.
        appearance: the log-likelihood ratio of obverse to reverse, by this frame's appearance.
        shape: the same by its shape.
        appearance_evidence: the log-likelihood ratio that fusion adds for the appearance.
        shape_evidence: the same for the shape.
    """

    p_flip: tf.Tensor
    appearance: tf.Tensor
    shape: tf.Tensor
    appearance_evidence: tf.Tensor
    shape_evidence: tf.Tensor


FEATURE_SHAPES = SideFeatures(
    dynamics=(20,), appearance_change=(4,), appearance=(2, 26), shape=(2, 14)
)
HIDDEN_SHAPE = (_UNIT_COUNT,)
"""Of the recurrent state."""


class SideNetwork:
    """One step of the networks. Training and tracking both call it.

    Attributes:
        variables: the Keras variables by name.
    """

    def __init__(self) -> None:
        options = {"dtype": "float32"}
        counts = {"dynamics": 1, "appearance": 2, "shape": 2}
        self._inputs = {name: layers.Dense(_UNIT_COUNT, "relu", **options) for name in counts}
        self._cell = layers.GRUCell(_UNIT_COUNT, **options)
        self._outputs = {name: layers.Dense(count, **options) for name, count in counts.items()}
        zeros = SideFeatures(*(ops.zeros((1, *shape), "float32") for shape in FEATURE_SHAPES))
        self.predict_cues(zeros, ops.zeros((1, *HIDDEN_SHAPE), "float32"))
        groups = {"input": self._inputs, "cell": {"dynamics": self._cell}, "output": self._outputs}
        self.variables = {
            f"{name}/{kind}/{variable.name}": variable
            for kind, group in groups.items()
            for name, layer in group.items()
            for variable in layer.weights
        }

    def predict_cues(self, features: SideFeatures, hidden: tf.Tensor) -> tuple[SideCues, tf.Tensor]:
        """Process one frame of each of B sequences.

        Args:
            features: with a leading dimension B.
            hidden: [B, *HIDDEN_SHAPE]; zeros on the first frame.

        Returns:
            The cues and the next recurrent state.
        """
        inputs = ops.concatenate([features.dynamics, features.appearance_change], -1)
        hidden, _ = self._cell(self._inputs["dynamics"](inputs), [hidden])
        flip_logit = 2 * self._outputs["dynamics"](hidden)[:, 0] + _INITIAL_FLIP_LOGIT
        margin = ops.where(features.dynamics[:, 0] != 0, _MIN_P_FLIP, _MIN_INVISIBLE_P_FLIP)
        p_flip = margin + (1 - 2 * margin) * ops.sigmoid(flip_logit)
        appearance, appearance_weight = self._predict_ratio("appearance", features.appearance)
        shape, shape_weight = self._predict_ratio("shape", features.shape)
        evidences = appearance_weight * appearance, shape_weight * shape
        return SideCues(p_flip, appearance, shape, *evidences), hidden

    def save_weights(self, path: Path) -> None:
        """Write the variables as a tensor file.

        Args:
            path: the file to replace.
        """
        write_tensors(path, {name: value.numpy() for name, value in self.variables.items()}, {})

    def load_weights(self, path: Path = SHIPPED_WEIGHTS) -> None:
        """Assign the variables.

        Args:
            path: a file that `save_weights` wrote.
        """
        tensors, _ = read_tensors(path)
        for name, variable in self.variables.items():
            variable.assign(tensors[name])

    def _predict_ratio(self, cue: str, features: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Return the log-likelihood ratio [B] and its weight [B] for features [B, 2, F]."""
        paired = ops.concatenate([features, ops.flip(features, 1)], -1)
        paired = ops.reshape(paired, (-1, paired.shape[-1]))
        outputs = ops.reshape(self._outputs[cue](self._inputs[cue](paired)), (-1, 2, 2))
        difference = outputs[:, 0, 0] - outputs[:, 1, 0]
        ratio = _MAX_EVIDENCE * ops.tanh(difference * (1 / _MAX_EVIDENCE))
        return ratio, ops.sigmoid(outputs[:, 0, 1] + outputs[:, 1, 1])
