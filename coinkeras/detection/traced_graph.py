"""A detection graph's traced functions, and the encoding of targets by them."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from coinkeras.common.storage.tensor_file import Tensors
from coinkeras.detection.graph import DetectionGraph, EncodedViews, PaddedDetections
from coinkeras.detection.target_store import EncodedTarget, decompress_view
from coinkeras.errors import InputError
from coinkeras.ops.graph_tracing import trace_function
from coinkeras.ops.target_views import crop_to_object
from coinkeras.zoo.migrations import compute_format_1_checksum

_VIEW_SPEC = tf.TensorSpec((None, None, 4), tf.uint8)


class TracedGraph:
    """Traces each function of a graph on its first use: saved targets may need no encoder.

    Args:
        graph: The networks and options.

    Attributes:
        input_signature: The specs of the arguments of `detect_targets`.
    """

    def __init__(self, graph: DetectionGraph) -> None:
        self.graph = graph
        self._specs: list[tf.TensorSpec] = tf.nest.flatten(graph.encoding_spec)
        stacked_spec = tf.nest.map_structure(
            lambda spec: tf.TensorSpec((None, *spec.shape), spec.dtype), graph.encoding_spec
        )
        self.input_signature = [
            tf.TensorSpec((None, None, 3), tf.uint8),
            EncodedViews(stacked_spec, tf.TensorSpec((None,), tf.int32)),
        ]

    @cached_property
    def crop_view(self) -> Callable[[Any], tf.Tensor]:
        """`crop_to_object`."""
        return trace_function(crop_to_object, _VIEW_SPEC)

    @cached_property
    def encode_view(self) -> Callable[[Any], Any]:
        """`graph.encode_view`."""
        return trace_function(self.graph.encode_view, _VIEW_SPEC)

    @cached_property
    def detect_targets(self) -> Callable[[Any, EncodedViews], PaddedDetections]:
        """`graph.detect_targets`."""
        return trace_function(self.graph.detect_targets, *self.input_signature)

    def stack_encodings(self, encodings: Sequence[Any]) -> Tensors:
        """Stack the views of one target.

        Args:
            encodings: A result of `encode_view` for each view.

        Returns:
            The value of `EncodedTarget.encodings`.
        """
        rows = [tf.nest.flatten(encoding) for encoding in encodings]
        return {spec.name: np.array([row[i] for row in rows]) for i, spec in enumerate(self._specs)}

    def stack_targets(self, targets: Sequence[EncodedTarget]) -> EncodedViews:
        """Stack the views of all targets.

        Args:
            targets: At least one target.

        Returns:
            The second argument of `detect_targets`.
        """
        tensors = [tf.concat([t.encodings[s.name] for t in targets], 0) for s in self._specs]
        return EncodedViews(
            tf.nest.pack_sequence_as(self.graph.encoding_spec, tensors),
            tf.repeat(tf.range(len(targets)), [target.view_count for target in targets]),
        )

    def reencode_targets(
        self, targets: Mapping[str, EncodedTarget], source: Path | str
    ) -> dict[str, EncodedTarget]:
        """Encode targets again from their stored views, or raise `InputError` if one has none.

        Args:
            targets: Targets that another graph encoded, by name.
            source: Their origin, for error messages.

        Returns:
            The targets with this graph's encodings.
        """
        for name, target in targets.items():
            if not target.compressed_views:
                raise InputError(
                    f"{source} was saved with another preset or other weights, and has no views of "
                    f"{name!r} to encode. Use that preset, or add the target from its images."
                )
        reencoded = {}
        for name, target in targets.items():
            # Stored views are already cropped. A second crop could remove a white or black frame.
            views = (decompress_view(png, source) for png in target.compressed_views)
            encodings = self.stack_encodings([self.encode_view(view) for view in views])
            reencoded[name] = EncodedTarget(encodings, target.compressed_views)
        return reencoded

    def compute_fingerprint(self) -> str:
        """Return a string that two graphs share only if their encodings are equal.

        Formats 2 and 3 use the same fingerprint, so a target without views that is saved again
        still loads with the weights that encoded it.
        """
        checksums = [compute_format_1_checksum(model) for model in self.graph.models]
        shapes = [spec.shape.as_list() for spec in self._specs]
        return f"{checksums} {shapes}{self.graph.parameter_checksum}"
