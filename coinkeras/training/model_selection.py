"""The choice between a parent's weights and its best fine-tuned checkpoint."""

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace

from coinkeras.zoo.records import Record

type Metrics = dict[str, float]


@dataclass
class ModelSelection:
    """The validation results of one run. The field names are the keys of `Record.validation`.

    Attributes:
        score_name: The name of the metric "score", such as J or AP50.
        parent: The metrics of the initial weights. Empty without a parent or without validation.
        result: The metrics of the best trained checkpoint. Empty without validation.
        step: That checkpoint's step; without validation, the last checkpoint's.
    """

    score_name: str
    parent: Metrics = field(default_factory=dict)
    result: Metrics = field(default_factory=dict)
    step: int = 0

    @property
    def is_parent_kept(self) -> bool:
        """Whether the parent has a score that no checkpoint has exceeded."""
        return "score" in self.parent and _get_score(self.result) <= _get_score(self.parent)

    @property
    def kept_metrics(self) -> Metrics:
        """The metrics of the weights that are kept."""
        return self.parent if self.is_parent_kept else self.result

    def add_checkpoint(self, step: int, metrics: Metrics) -> bool:
        """Compare a checkpoint with the earlier ones and with the parent.

        Args:
            step: The number of completed steps.
            metrics: The checkpoint's validation metrics.

        Returns:
            Whether its weights replace those that were kept so far.
        """
        if _get_score(metrics) < _get_score(self.result):
            return False
        self.step, self.result = step, metrics
        return not self.is_parent_kept

    def update_record(self, record: Record) -> Record:
        """Add the results to a record.

        Args:
            record: The run's record, with the parent's thresholds.

        Returns:
            A copy with `validation`, and with the threshold of the result if that is kept.
        """
        thresholds = dict(record.thresholds)
        # Outside this range the metric is not a valid value of the option `threshold`.
        if not self.is_parent_kept and 0 < self.result.get("threshold", 0) < 1:
            thresholds["threshold"] = self.result["threshold"]
        return replace(record, thresholds=thresholds, validation=asdict(self))

    def format_metrics(self, metrics: Mapping[str, float]) -> str:
        """Format validation metrics.

        Args:
            metrics: Values by name.

        Returns:
            One line, in which "score" is replaced by `score_name`.
        """
        return ", ".join(
            f"{self.score_name if name == 'score' else name} {value:.4f}"
            for name, value in metrics.items()
        )

    def format_outcome(self) -> str:
        """Describe which weights are kept.

        Returns:
            One line with the scores of the parent and of the result.
        """
        if "score" not in self.result:
            return f"Kept step {self.step}, which was not validated: no data was held out."
        result = f"{self.result['score']:.4f} at step {self.step}"
        if "score" not in self.parent:
            return f"Validation {self.score_name}: {result}. Kept that step."
        scores = f"Validation {self.score_name}: parent {self.parent['score']:.4f}, result {result}"
        if self.is_parent_kept:
            return f"{scores}. Training did not beat the parent, so the parent's weights are kept."
        return f"{scores} ({self.result['score'] - self.parent['score']:+.4f}). Kept that step."


def _get_score(metrics: Metrics) -> float:
    score = metrics.get("score", math.nan)
    return -math.inf if math.isnan(score) else score
