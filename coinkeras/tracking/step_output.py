"""One frame's result as tensors."""

from dataclasses import fields
from typing import NamedTuple

import tensorflow as tf

from coinkeras.tracking.core.geometry import GeometryEstimate
from coinkeras.tracking.result import SIDE_OF_LABEL, TrackResult
from coinkeras.tracking.side.side_classifier import SideEstimate

_DERIVED_FIELDS = ("mask", "side", "corners", "homography")
_MEASUREMENTS = [field.name for field in fields(TrackResult) if field.name not in _DERIVED_FIELDS]


class StepOutput(NamedTuple):
    """One frame's result as tensors. `TrackResult` describes the other fields.

    Attributes:
        label: int32, the value of the object's pixels in `mask`; 0 if it is not visible.
        side: the result of the side stage.
        geometry: that of the geometry stage.
    """

    mask: tf.Tensor
    label: tf.Tensor
    side: SideEstimate
    geometry: GeometryEstimate
    visible: tf.Tensor
    box: tf.Tensor
    confidence: tf.Tensor
    p_network: tf.Tensor
    tilt_deg: tf.Tensor
    tilt_outline_deg: tf.Tensor
    tilt_texture_deg: tf.Tensor
    i5: tf.Tensor
    i10: tf.Tensor

    def get_measurements(self) -> dict[str, tf.Tensor]:
        """Return the fields of `TrackResult` that are numbers, and `box`, by name."""
        tensors = self._asdict() | self.side._asdict()
        return {name: tensors[name] for name in _MEASUREMENTS}

    def convert_to_result(self) -> TrackResult:
        """Return the values of these eager tensors."""
        values = {name: x.numpy().tolist() for name, x in self.get_measurements().items()}
        values["box"] = tuple(values["box"])
        if self.geometry.has_pose:
            values["corners"] = self.geometry.corners.numpy()
            values["homography"] = self.geometry.homography.numpy()
        return TrackResult(self.mask.numpy(), side=SIDE_OF_LABEL[int(self.label)], **values)
