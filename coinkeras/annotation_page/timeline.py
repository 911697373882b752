"""A summary of an object's track, whose size does not depend on the video's length."""

from dataclasses import dataclass, field

MAX_BIN_COUNT = 1000
_MIN_GAP_FRAMES = 3  # An object that is invisible for fewer frames was probably edge-on.


@dataclass
class TimelineBin:
    """Consecutive tracked frames. In a short video it is a single frame.

    Attributes:
        start: The index of its first frame.
        end: The index after its last.
        side: The side that was last visible in it, if any.
        confidence: The minimum over its visible frames.
        flip_index: The index of its last flip, if any.
        certainty: The minimum, over its visible frames, of the probability that both the mask and
            the side are correct. It is 0 where the object disappears, since it may be lost.
        uncertain_index: The frame of that minimum.
    """

    start: int
    end: int
    side: str | None = None
    confidence: float = 1.0
    flip_index: int | None = None
    certainty: float = 1.0
    uncertain_index: int | None = None


@dataclass
class Timeline:
    """One object's results, in at most `MAX_BIN_COUNT` bins.

    Attributes:
        frame_count: The video's.
        bins: In frame order.
        flip_count: The number of flips so far.
        last_side: The side that was last visible, if any.
        last_visible_index: The frame on which it was.
    """

    frame_count: int
    bins: list[TimelineBin] = field(default_factory=list)
    flip_count: int = 0
    last_side: str | None = None
    last_visible_index: int | None = None

    def add_frame(self, index: int, side: str | None, confidence: float, p_obverse: float) -> None:
        """Add the next frame.

        Args:
            index: The frame index.
            side: None if the object is not visible.
            confidence: As in track.csv.
            p_obverse: As in track.csv.
        """
        bin_length = -(-self.frame_count // MAX_BIN_COUNT)
        if not self.bins or self.bins[-1].start // bin_length != index // bin_length:
            self.bins.append(TimelineBin(index, index + 1))
        current = self.bins[-1]
        current.end = index + 1
        if side is None:
            if self.last_visible_index == index - _MIN_GAP_FRAMES:
                current.certainty, current.uncertain_index = 0, index - _MIN_GAP_FRAMES + 1
            return
        if self.last_side not in (None, side):
            current.flip_index = index
            self.flip_count += 1
        self.last_side = current.side = side
        self.last_visible_index = index
        current.confidence = min(current.confidence, round(float(confidence), 3))
        certainty = round(float(confidence * max(p_obverse, 1 - p_obverse)), 4)
        if certainty <= current.certainty:
            current.certainty, current.uncertain_index = certainty, index
