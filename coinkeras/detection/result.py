"""The detections in one scene."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Detections:
    """N detections, in descending order of score.

    Attributes:
        boxes: [N, 4] (x, y, width, height) in pixels.
        scores: [N] in [0, 1].
        targets: The target name of each detection.
    """

    boxes: np.ndarray
    scores: np.ndarray
    targets: list[str]

    def __len__(self) -> int:
        return len(self.targets)

    def filter_by_score(self, threshold: float) -> Detections:
        """Filter the detections by score.

        Args:
            threshold: Minimum score, inclusive.

        Returns:
            The detections that reach `threshold`.
        """
        count = int(np.count_nonzero(self.scores >= threshold))
        return Detections(self.boxes[:count], self.scores[:count], self.targets[:count])
