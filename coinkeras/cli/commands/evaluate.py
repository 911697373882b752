"""Score a preset on a benchmark dataset, for tracking or for detection.

coinkeras evaluate dataset=flips data.root=data/flips output=scores
coinkeras evaluate dataset=davis data.root=DAVIS clips=[dog,goat] output=scores
coinkeras evaluate dataset=coco data.root=data/candy preset=accurate output=scores
"""

from collections.abc import Mapping

from coinkeras.data.datasets.dataset import format_data_summary
from coinkeras.jobs.evaluate_detection import evaluate_detection
from coinkeras.jobs.evaluate_request import TRACKING_DATASETS, EvaluateRequest
from coinkeras.jobs.evaluate_tracking import evaluate_tracking

Request = EvaluateRequest


def run_command(request: Request) -> float | None:
    """Evaluate, and print a table.

    Args:
        request: The dataset and the preset.

    Returns:
        The mean J of a tracker, or the AP50 of a detector.
    """
    if request.dataset in TRACKING_DATASETS:
        table = ScoreTable()
        summary = evaluate_tracking(request, table.print_row)
        metrics = summary["mean"]
        table.print_row("mean", metrics)
    else:
        summary = evaluate_detection(request)
        metrics = summary["figures"]
        for name, value in metrics.items():
            print(f"{name:<28}{value:.3f}")
    print(format_data_summary(summary["data"]))
    print(f"Results are in {request.output}")
    return metrics.get("J", metrics.get("AP50"))


class ScoreTable:
    """Prints rows incrementally. The first row defines the columns."""

    def __init__(self) -> None:
        self.columns: list[str] = []

    def print_row(self, name: str, scores: Mapping[str, float]) -> None:
        """Print one clip's scores.

        Args:
            name: The clip's name.
            scores: The values by metric name.
        """
        if not self.columns:
            self.columns = list(scores)
            print(f"{'clip':<20}", *(f"{column:>8}" for column in self.columns))
        cells = [
            (f"{scores[column]:.3f}" if column in scores else "").rjust(max(8, len(column)))
            for column in self.columns
        ]
        print(f"{name:<20}", *cells, flush=True)
