"""Write a detector as a SavedModel for TF Serving, with targets or for those of each request.

coinkeras export detector targets=products output=models/products
"""

from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from coinkeras.data.targets import list_targets, read_views
from coinkeras.detection.presets import resolve_detector_config
from coinkeras.detection.target_store import TARGETS_SUFFIX
from coinkeras.export.versions import check_base_path
from coinkeras.jobs.detector_request import DetectorRequest, load_detector
from coinkeras.jobs.device import report_device
from coinkeras.jobs.preset_request import PresetRequest


@dataclass(frozen=True, kw_only=True)
class Request(PresetRequest):
    """A detector, and where to export it.

    Attributes:
        output: The server's model base path; each export adds the next version to it.
        targets: The targets to include, as in `detect`. With null, each request sends its own.
    """

    tasks: ClassVar[tuple[str, ...]] = DetectorRequest.tasks
    output: Path
    targets: Path | None = None


def run_command(request: Request) -> None:
    """Export the detector, and print the version directory."""
    check_base_path(request.output)
    preset, overrides, targets = request.preset, request.overrides, request.targets
    view = None
    if targets is None:
        config = resolve_detector_config(preset, **overrides)
        from coinkeras.detection.detector import Detector, build_graph

        detector = Detector(build_graph(config))
    else:
        detector = load_detector(
            DetectorRequest(preset=preset, overrides=overrides, targets=targets)
        )
        if targets.suffix != TARGETS_SUFFIX:
            first_target = detector.targets[0]
            view = read_views(list_targets(targets)[first_target][0], first_target)[0]
    from coinkeras.export.detector import export_detector

    report_device()
    version_directory = export_detector(detector, request.output, view)
    print(f"Wrote {version_directory}, and checked it against the in-memory detector.")
