"""The options that define a detector, and its construction. Validation precedes TensorFlow."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from coinkeras import zoo
from coinkeras.common.progress import show_progress
from coinkeras.data.targets import check_target_counts, list_targets, read_views
from coinkeras.detection.presets import list_required_checkpoints, resolve_detector_config
from coinkeras.detection.target_store import TARGETS_SUFFIX, read_targets
from coinkeras.jobs.preset_request import PresetRequest

if TYPE_CHECKING:
    from coinkeras.detection.detector import Detector


@dataclass(frozen=True, kw_only=True)
class DetectorRequest(PresetRequest):
    """A detector preset with overrides, and its targets.

    Attributes:
        targets: A directory with a subdirectory or an image per target; one image; or saved
            targets.
    """

    tasks: ClassVar[tuple[str, ...]] = ("detection",)
    targets: Path


def prepare_detector(request: DetectorRequest) -> Callable[[], Detector]:
    """Validate the checkpoints and every target view, without loading TensorFlow.

    Args:
        request: The preset and the targets.

    Returns:
        A function that builds the detector and adds its targets.
    """
    config = resolve_detector_config(request.preset, **request.overrides)
    is_saved_file = request.targets.suffix == TARGETS_SUFFIX
    targets = {} if is_saved_file else list_targets(request.targets)
    for checkpoint in list_required_checkpoints(config):
        zoo.read_weights(checkpoint)
    if is_saved_file:
        read_targets(request.targets)
    # The images are read again later, so that one is in memory at a time.
    view_counts = {
        name: sum(len(read_views(path, name)) for path in paths) for name, paths in targets.items()
    }
    check_target_counts(view_counts, request.targets)

    def create_detector() -> Detector:
        from coinkeras.detection.detector import Detector, build_graph

        detector = Detector(build_graph(config))
        if is_saved_file:
            detector.load_targets(request.targets)
        for name, paths in show_progress(targets.items(), "encoding", len(targets), "target"):
            detector.add_target(name, (view for path in paths for view in read_views(path, name)))
        return detector

    return create_detector


def load_detector(request: DetectorRequest) -> Detector:
    """Load a detector and add its targets.

    Args:
        request: The preset, its overrides and the targets.

    Returns:
        The detector.
    """
    return prepare_detector(request)()
