"""The Python interface: adapt to an object once, then step through frames."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from coinkeras.common.config.tracker import TrackerConfig
from coinkeras.common.keras_settings import isolate_from_keras_settings
from coinkeras.tracking.annotations import Prompts
from coinkeras.tracking.core.state import TrackerState
from coinkeras.tracking.core.template import Template
from coinkeras.tracking.graph import TrackerGraph
from coinkeras.tracking.result import TrackResult
from coinkeras.tracking.session import TrackingSession


@isolate_from_keras_settings
class Tracker:
    """Tracks one flat, two-sided object through one video at a time.

    Args:
        session: a session without objects, in which the object is enrolled as `OBJECT_NAME`.
        obverse: see `from_preset`.
        reverse: the same.
    """

    OBJECT_NAME = "object"

    def __init__(
        self, session: TrackingSession, obverse: Prompts, reverse: Prompts | None = None
    ) -> None:
        self.session = session
        session.add_annotations(self.OBJECT_NAME, obverse, reverse)

    @classmethod
    def from_preset(
        cls,
        preset: str = "fast",
        *,
        obverse: Prompts,
        reverse: Prompts | None = None,
        textures: Sequence[np.ndarray] = (),
        **overrides: Any,
    ) -> Self:
        """Load a preset and adapt it to the prompted object.

        Args:
            preset: "fast", "accurate", "thesis", or the directory of a training run.
            obverse: an (image, mask) pair, an `Annotation`, or a list of them.
            reverse: the same, or None.
            textures: RGB images for `single_side="fake"`; by default the prompted images. They are
                also the backgrounds of a prompt that is not a frame, so pass some frames.
            **overrides: fields of `TrackerConfig`.

        Returns:
            A tracker that is ready for the first frame.
        """
        session = TrackingSession.from_preset(preset, textures=textures, **overrides)
        return cls(session, obverse, reverse)

    @property
    def config(self) -> TrackerConfig:
        """The tracker's options."""
        return self.session.config

    @property
    def graph(self) -> TrackerGraph:
        """The step."""
        return self.session.get_model(self.OBJECT_NAME).graph

    @property
    def template(self) -> Template:
        """What was computed from the object's prompts."""
        return self.session.get_model(self.OBJECT_NAME).template

    @property
    def state(self) -> TrackerState:
        """What the last frame passes to the next."""
        return self.session.get_state(self.OBJECT_NAME).track.state

    def step(self, frame: np.ndarray) -> TrackResult:
        """Track the object in the next frame.

        Args:
            frame: uint8 [H, W, 3], RGB.

        Returns:
            The result, which depends on this frame and the earlier ones only.
        """
        return self.session.step(frame)[self.OBJECT_NAME]

    def reset(self) -> None:
        """Start another video of the same object."""
        self.session.reset_state(self.OBJECT_NAME)

    def set_initial_box(self, box: Sequence[float]) -> None:
        """Start another video, in whose first frame the object's position is known.

        Args:
            box: (x, y, w, h) in pixels.
        """
        self.session.reset_state(self.OBJECT_NAME, box)
