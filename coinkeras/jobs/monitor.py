"""Lets a caller, such as a server thread, observe and cancel a tracking job."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from threading import Event

from coinkeras.common.progress import show_progress
from coinkeras.jobs.tracked_frame import TrackedFrame


class JobCancelled(Exception):
    """Raised between two frames after `JobMonitor.cancel_event` was set."""


@dataclass(frozen=True)
class JobMonitor:
    """The callbacks of a job, and its cancellation.

    Attributes:
        on_frame: Called with each frame's final results, in frame order, after its files are
            written. It runs in the writer thread, and the job waits for it.
        on_progress: Called with the stage's title, its finished item count and its total or None.
        cancel_event: Once it is set, the job writes what it has tracked, and returns a summary in
            which "complete" is false.
    """

    on_frame: Callable[[TrackedFrame], object] = lambda frame: None
    on_progress: Callable[[str, int, int | None], object] = lambda title, count, total: None
    cancel_event: Event = field(default_factory=Event)

    def report_progress(self, title: str, count: int, total: int | None) -> None:
        """Call `on_progress` with these arguments, or raise `JobCancelled`."""
        if self.cancel_event.is_set():
            raise JobCancelled
        self.on_progress(title, count, total)

    def iterate_stage[Item](
        self, items: Iterable[Item], title: str, total: int | None, unit: str = "frame"
    ) -> Iterator[Item]:
        """Iterate with a progress bar, and call `report_progress` before each item.

        Args:
            items: The work of one stage.
            title: The stage's name.
            total: The item count, or None if it is unknown.
            unit: The name of one item.

        Yields:
            The items.
        """
        with show_progress(items, title, total, unit) as progress:
            for count, item in enumerate(progress):
                self.report_progress(title, count, total)
                yield item
