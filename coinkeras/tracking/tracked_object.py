"""One object of a session: its track, and the frames on which it is prompted as absent."""

import zlib
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from coinkeras.tracking.builder import ObjectModel, enroll_prompts
from coinkeras.tracking.core.constants import OBVERSE_INDEX
from coinkeras.tracking.core.prompt import MaskPrompt
from coinkeras.tracking.joint_step import Track, create_track, step_tracks
from coinkeras.tracking.occlusion.layers import regions_intersect
from coinkeras.tracking.result import TrackResult


class ObjectState(NamedTuple):
    """An immutable snapshot of an object's track. Its fields are internal."""

    track: Track
    distractor: Track | None


def compute_frame_checksum(frame: np.ndarray) -> int:
    """Return a checksum of the pixels of `frame`, by which an absent prompt is recognized."""
    return zlib.crc32(np.ascontiguousarray(frame).data)


@dataclass
class TrackedObject:
    """An object and its distractor.

    What is tracked on an absent frame becomes a distractor in two ways. It is a negative sample of
    the target model. That cannot reject an identical object, so it is also tracked, and its pixels
    are excluded, until the object is found or the distractor is lost.

    Attributes:
        track: the object's.
        distractor: the distractor's, while it is tracked.
        absent_frames: by frame checksum, the model of what was tracked there, once that is known.
    """

    track: Track
    distractor: Track | None = None
    absent_frames: dict[int, ObjectModel | None] = field(default_factory=dict)

    def step_distractor(self, frame: np.ndarray) -> np.ndarray | None:
        """Track the distractor in the next frame.

        Args:
            frame: uint8 [H, W, 3], RGB.

        Returns:
            Its mask, bool [H, W]; None if there is no distractor any more.
        """
        previous, self.distractor = self.distractor, None
        if previous is None or self.track.layer:
            return None
        ((result, track),) = step_tracks(frame, [previous], [None])
        # After a jump, the track may be on the object itself.
        has_jumped = previous.layer and not regions_intersect(
            previous.layer.region, np.array(result.box)
        )
        if has_jumped or not result.visible:
            return None
        self.distractor = track
        return result.mask > 0

    def step_absent_frame(self, frame: np.ndarray, checksum: int) -> TrackResult:
        """Drop the track, and make what it finds in `frame` a distractor.

        Args:
            frame: uint8 [H, W, 3], RGB.
            checksum: its key in `absent_frames`.

        Returns:
            A result that is not visible.
        """
        model = self.track.model
        ((result, _),) = step_tracks(frame, [self.track], [None])
        # A fine-tuned network would have to be trained again for the distractor.
        if result.visible and not self.absent_frames[checksum] and not model.prompts:
            graph, template, _ = model
            mask = tf.constant(result.mask > 0)
            prompt = MaskPrompt(tf.constant(frame), mask, tf.constant(OBVERSE_INDEX))
            self.absent_frames[checksum] = enroll_prompts(None, [prompt], graph, graph.config)
            target = graph.segmenter.enroll_distractor(template.target, prompt)
            model = model._replace(template=template._replace(target=target))
        distractor = self.absent_frames[checksum]
        self.track, self.distractor = create_track(model), distractor and create_track(distractor)
        self.step_distractor(frame)
        return result.clear_mask()
