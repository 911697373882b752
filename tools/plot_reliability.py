"""Draw reliability diagrams of `p_obverse` and `confidence`, from results of `coinkeras evaluate`.

python tools/plot_reliability.py docs/reliability.png "Real clips=scores" "One box=scores_one_box"
"""

import argparse
import json
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from coinkeras.data.datasets.clips import read_clips
from coinkeras.data.masks import read_labels
from coinkeras.data.track_results import TRACK_FILE, format_mask_name, read_rows
from coinkeras.evaluation.mask_metrics import compute_region_similarity
from coinkeras.models.segmenter.step import MIN_IOU

BIN_EDGES, MIN_BIN_COUNT = (0.7, 0.9, 0.97), 10
AXIS_LABELS = {
    "side": ("Probability given to the reported side", "Fraction with the right side"),
    "mask": ("confidence", "Fraction of masks on the object"),
}


def list_outcomes(directory: Path) -> Iterator[tuple[str, float, bool]]:
    """Yield ("side" or "mask", probability, is right) for each scored frame with a mask."""
    config = json.loads((directory / "summary.json").read_bytes())["config"]
    root, split = Path(config["data"]["root"]), config["data"]["split"]
    for name, clip in read_clips(config["dataset"], root, split, config["clips"]).items():
        results = directory / "clips" / name
        for row in read_rows(results / TRACK_FILE):
            index, p_obverse = int(row["frame"]), float(row["p_obverse"])
            if not row["side"] or index in clip.prompt_frames.values():
                continue
            if index in clip.side_scored_frames and clip.sides[index]:
                yield "side", max(p_obverse, 1 - p_obverse), row["side"] == clip.sides[index]
            if index in clip.scored_frames:
                mask = read_labels(results / format_mask_name(index)) > 0
                iou = compute_region_similarity(mask, clip.read_mask(index))
                yield "mask", float(row["confidence"]), iou > MIN_IOU


def draw_curve(axes: Axes, label: str, outcomes: np.ndarray) -> None:
    """Draw the mean of `outcomes` [N, 2] (probability, is right) in each bin of probability."""
    indices = np.digitize(outcomes[:, 0], BIN_EDGES)
    bins = [outcomes[indices == index] for index in np.unique(indices)]
    bins = [values for values in bins if len(values) >= MIN_BIN_COUNT]
    means = np.array([values.mean(0) for values in bins])
    (line,) = axes.plot(*means.T, label=f"{label} ({len(outcomes):,} frames)")
    axes.scatter(*means.T, s=[3 * len(values) ** 0.5 for values in bins], color=line.get_color())


def main() -> None:
    """Save the figure. A marker's size grows with its number of frames."""
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("output", type=Path, help="the image file")
    parser.add_argument("results", nargs="+", metavar="LABEL=DIRECTORY")
    options = parser.parse_args()
    figure = Figure(figsize=(9, 3.8), layout="constrained")
    panels = dict(zip(AXIS_LABELS, figure.subplots(1, 2), strict=True))
    for label, directory in (argument.split("=", 1) for argument in options.results):
        outcomes = list(list_outcomes(Path(directory)))
        for kind, axes in panels.items():
            draw_curve(axes, label, np.array([x[1:] for x in outcomes if x[0] == kind]))
    for kind, (x_label, y_label) in AXIS_LABELS.items():
        panels[kind].axline((1, 1), slope=1, color="gray", linestyle=":")
        panels[kind].set(xlabel=x_label, ylabel=y_label, xlim=(0.4, 1.02), ylim=(0.2, 1.04))
        panels[kind].legend(loc="lower right", fontsize="small")
    figure.savefig(options.output, dpi=90)


if __name__ == "__main__":
    main()
