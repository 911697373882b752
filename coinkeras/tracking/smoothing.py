"""Fixed-lag smoothing: later frames correct the side of earlier ones."""

import math
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from coinkeras.data.datasets.object_track import OBVERSE, REVERSE
from coinkeras.tracking.result import SIDE_OF_LABEL, TrackResult


def smooth(results: Iterable[TrackResult], lag: int) -> Iterator[TrackResult]:
    """Revise each result's side with the evidence of the following frames.

    Args:
        results: of consecutive frames. If it raises, the buffered results are yielded first.
        lag: the number of following frames to use.

    Yields:
        Each result, `lag` frames late.
    """
    buffer: deque[TrackResult] = deque()
    failure = None
    try:
        for result in results:
            buffer.append(result)
            if len(buffer) > lag:
                yield _apply_backward_pass(buffer.popleft(), buffer)
    except (Exception, KeyboardInterrupt) as error:
        failure = error
    while buffer:
        yield _apply_backward_pass(buffer.popleft(), buffer)
    if failure:
        raise failure


def propagate_likelihood_ratio(ratio: float, p_flip: float, frame_ratio: float) -> float:
    """Run one step of the backward algorithm. Arrays of numbers work too.

    Args:
        ratio: P(evidence after a frame | its obverse) / P(the same | its reverse).
        p_flip: the probability that the side changed between the previous frame and that frame.
        frame_ratio: the likelihood ratio of that frame's own evidence.

    Returns:
        `ratio` for the previous frame.
    """
    ratio = ratio * frame_ratio
    return ((1 - p_flip) * ratio + p_flip) / (p_flip * ratio + (1 - p_flip))


def _apply_backward_pass(result: TrackResult, later: Sequence[TrackResult]) -> TrackResult:
    ratio = 1.0
    for frame in reversed(later):
        ratio = propagate_likelihood_ratio(ratio, frame.p_flip, math.exp(frame.evidence))
    weight = result.p_obverse * ratio
    p_obverse = weight / (weight + 1 - result.p_obverse)
    label = OBVERSE if p_obverse >= 0.5 else REVERSE
    if result.side in (None, SIDE_OF_LABEL[label]):
        return replace(result, p_obverse=p_obverse)
    mask = (result.mask > 0) * np.uint8(label)
    return replace(result, p_obverse=p_obverse, side=SIDE_OF_LABEL[label], mask=mask)
