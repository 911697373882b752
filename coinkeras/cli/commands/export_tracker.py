"""Write a tracker as a SavedModel for TF Serving: for any object, or adapted to a prompted one.

coinkeras export tracker output=models/tracker
coinkeras export tracker video=toss.mp4 obverse.mask=heads.png output=models/coin
"""

from dataclasses import dataclass
from pathlib import Path

from coinkeras.data.prompts import PromptConfig
from coinkeras.errors import InputError
from coinkeras.export.versions import check_base_path
from coinkeras.jobs.device import report_device
from coinkeras.jobs.tracker_request import TrackerRequest, adapt_tracker
from coinkeras.tracking.presets import require_shared_weights


@dataclass(frozen=True, kw_only=True)
class Request(TrackerRequest):
    """A tracker, and where to export it.

    Attributes:
        video: The video of a built-in object's prompts; null exports a tracker for any object.
        output: The server's model base path; each export adds the next version to it.
    """

    video: str | None = None  # type: ignore[assignment]
    output: Path


def run_command(request: Request) -> None:
    """Export the tracker, and print the version directory."""
    check_base_path(request.output)
    if request.video is None:
        version_directory = _export_for_any_object(request)
    else:
        version_directory = _export_with_object(request)
    print(f"Wrote {version_directory}, and checked it against the in-memory tracker.")


def _export_for_any_object(request: Request) -> Path:
    if request.obverse != PromptConfig() or request.reverse != PromptConfig():
        raise InputError("video is missing. Add video=FILE, or remove the prompts.")
    config = request.resolve_tracker_config()
    require_shared_weights(config.checkpoint)
    from coinkeras.export.tracker import export_tracking_session
    from coinkeras.tracking.session import TrackingSession

    report_device()
    return export_tracking_session(TrackingSession(config), request.output)


def _export_with_object(request: Request) -> Path:
    tracker, image = adapt_tracker(request)
    from coinkeras.export.tracker import export_tracker

    report_device()
    return export_tracker(tracker, request.output, image)
