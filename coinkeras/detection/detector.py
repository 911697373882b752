"""The detector's Python interface: it finds targets that no network was trained on."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Self, cast

import keras
import numpy as np

from coinkeras import zoo
from coinkeras.common.config.detector import DetectorConfig
from coinkeras.common.keras_settings import isolate_from_keras_settings
from coinkeras.data.annotation import Annotation
from coinkeras.data.images import convert_to_rgb
from coinkeras.data.targets import MAX_VIEWS, check_target_counts, convert_to_view
from coinkeras.detection import presets, target_store
from coinkeras.detection.correlation_graph import CorrelationGraph
from coinkeras.detection.fast_graph import FastGraph
from coinkeras.detection.graph import DetectionGraph, EncodedViews
from coinkeras.detection.layout_graph import LayoutGraph
from coinkeras.detection.result import Detections
from coinkeras.detection.target_store import EncodedTarget, SavedTargets
from coinkeras.detection.thesis_graph import ThesisGraph
from coinkeras.detection.traced_graph import TracedGraph
from coinkeras.errors import InputError, format_suggestion

type View = np.ndarray | Annotation


def build_graph(config: DetectorConfig) -> DetectionGraph:
    """Load a detector's checkpoints.

    Args:
        config: The detector's options.

    Returns:
        The graph for their architecture.
    """
    network, *verifiers = map(zoo.load, presets.list_required_checkpoints(config))
    return assemble_graph(config, network, verifiers)


def assemble_graph(
    config: DetectorConfig, network: keras.Model, verifiers: Sequence[keras.Model]
) -> DetectionGraph:
    """Connect models that are in memory, such as one in training.

    Args:
        config: The detector's options. Its checkpoints are not read.
        network: The first stage, or the thesis network.
        verifiers: The verifiers of that first stage, in order.

    Returns:
        The graph for their architecture.
    """
    if network.name == "correlation_tdid":
        return CorrelationGraph(config, network, verifiers)
    if not verifiers:
        return ThesisGraph(config, network)
    if config.layout:
        return LayoutGraph(config, network, verifiers)
    return FastGraph(config, network, verifiers)


@isolate_from_keras_settings
class Detector:
    """Stores encoded targets, and searches each scene for all of them at once.

    Args:
        graph: The networks and options, from `build_graph`.

    Attributes:
        traced: The traced functions of `graph`.
    """

    def __init__(self, graph: DetectionGraph) -> None:
        self.traced = self._configured = TracedGraph(graph)
        self._targets: dict[str, EncodedTarget] = {}
        self._stacked_views: EncodedViews | None = None

    @classmethod
    def from_preset(cls, preset: str | Path = "fast", **overrides: Any) -> Self:
        """Create a detector that has no targets.

        Args:
            preset: "fast", "accurate", "thesis", a checkpoint's name, or a run's directory.
            **overrides: Fields of `DetectorConfig` that replace the preset's.

        Returns:
            The detector.
        """
        return cls(build_graph(presets.resolve_detector_config(preset, **overrides)))

    @property
    def graph(self) -> DetectionGraph:
        """The graph in use. While a target has no views, it is the one that encoded that target."""
        return self.traced.graph

    @property
    def targets(self) -> list[str]:
        """The target names, in the order of the graph's target indices."""
        return list(self._targets)

    @property
    def encoded_views(self) -> EncodedViews:
        """The views of all targets, as `graph.detect_targets` takes them."""
        if not self._targets:
            raise InputError("The detector has no targets. Call add_target first.")
        if self._stacked_views is None:
            self._stacked_views = self.traced.stack_targets(list(self._targets.values()))
        return self._stacked_views

    def add_target(self, name: str, views: View | Iterable[View]) -> None:
        """Encode a target, replacing any target of that name.

        Args:
            name: The name that its detections have.
            views: One view or up to 200. A view is a uint8 RGB or RGBA image [H, W, C] of the
                object alone, or an `Annotation` of the object in a larger image.
        """
        if isinstance(views, Annotation) or (isinstance(views, np.ndarray) and views.ndim < 4):
            views = [views]
        encodings, compressed_views = [], []
        for index, view in enumerate(cast(Iterable[View], views)):
            if index == MAX_VIEWS:
                raise InputError(f"{name!r} has too many views. Keep at most {MAX_VIEWS}.")
            cropped_view = self.traced.crop_view(convert_to_view(view, f"View {index} of {name!r}"))
            encodings.append(self.traced.encode_view(cropped_view))
            compressed_views.append(target_store.compress_view(cropped_view.numpy()))
        target = EncodedTarget(self.traced.stack_encodings(encodings), tuple(compressed_views))
        self._update_targets(self._targets | {name: target}, self.traced)

    def remove_target(self, name: str) -> None:
        """Remove a target.

        Args:
            name: The name that was passed to `add_target`.
        """
        if name not in self._targets:
            suggestion = format_suggestion(name, self._targets)
            raise InputError(f"There is no target {name!r}. {suggestion}")
        others = {key: target for key, target in self._targets.items() if key != name}
        self._update_targets(others, self.traced)

    def save_targets(self, path: Path | str) -> None:
        """Write the encodings and the views of all targets.

        Args:
            path: The safetensors file to write.
        """
        saved = SavedTargets(self._targets, self.traced.compute_fingerprint())
        target_store.write_targets(Path(path), saved)

    def load_targets(self, path: Path | str) -> None:
        """Add saved targets, replacing any targets of the same names.

        Args:
            path: A file from `save_targets`. If it was written with other weights or another
                preset, its views are encoded again. If it has none, the detector uses the
                preset's earlier version until those targets are removed or replaced.
        """
        targets, fingerprint = target_store.read_targets(Path(path))
        if fingerprint == self.traced.compute_fingerprint():
            self._update_targets(self._targets | dict(targets), self.traced)
        elif (traced := self._find_released_graph(targets, fingerprint)) is not None:
            others = {name: x for name, x in self._targets.items() if name not in targets}
            others = traced.reencode_targets(others, "A file that was loaded earlier")
            self._update_targets(self._targets | others | dict(targets), traced)
        else:
            reencoded = self.traced.reencode_targets(targets, Path(path))
            self._update_targets(self._targets | reencoded, self.traced)

    def detect(self, scene: np.ndarray) -> Detections:
        """Detect all targets in one scene.

        Args:
            scene: uint8 [H, W, 3] RGB, grayscale or RGBA. Transparent pixels become white.

        Returns:
            Up to 100 detections, in descending order of score.
        """
        pixels = convert_to_rgb(scene, "The scene")
        *rows, count = self.traced.detect_targets(pixels, self.encoded_views)
        boxes, scores, target_indices = (field.numpy()[: int(count)] for field in rows)
        names = self.targets
        return Detections(boxes, scores, [names[index] for index in target_indices])

    def _find_released_graph(
        self, targets: Mapping[str, EncodedTarget], fingerprint: str
    ) -> TracedGraph | None:
        """Return the earlier version of this preset, if it encoded targets that have no views."""
        for target in targets.values():
            if not target.compressed_views:
                config = presets.find_released_config(
                    self._configured.graph.config, target.encodings
                )
                traced = TracedGraph(build_graph(config))
                return traced if traced.compute_fingerprint() == fingerprint else None
        return None

    def _update_targets(self, targets: dict[str, EncodedTarget], traced: TracedGraph) -> None:
        """Replace all targets by those that `traced` encoded."""
        view_counts = {name: target.view_count for name, target in targets.items()}
        check_target_counts(view_counts, "The detector")
        if traced is not self._configured and all(x.compressed_views for x in targets.values()):
            targets, traced = (
                self._configured.reencode_targets(targets, "The detector"),
                self._configured,
            )
        self._targets, self.traced, self._stacked_views = targets, traced, None
