"""A plot of each cue, the tilt and the flips over time."""

from pathlib import Path

import numpy as np
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure

from coinkeras.data.masks import PALETTE, SIDES
from coinkeras.data.track_results import FLIPS_FILE, TRACK_FILE, read_rows

# Each panel's axis label, its upper limit, and its columns of track.csv with their legend labels.
PANELS = (
    ("P(obverse)", 1, {"p_obverse": "fused", "p_appearance": "appearance", "p_shape": "shape"}),
    ("P(flip)", 1, {"p_flip": "dynamics"}),
    (
        "tilt (degrees)",
        90,
        {"tilt_deg": "blended", "tilt_outline_deg": "outline", "tilt_texture_deg": "texture"},
    ),
)
LINE_STYLES = (("black", 1.8), ("#009e73", 1.0), ("#cc79a7", 1.0))
MAX_FLIP_MARKERS = 200


def write_timeline(results_directory: Path, path: Path) -> None:
    """Plot the tracking results. Curves have gaps where the object is not visible.

    Args:
        results_directory: The directory that tracking wrote.
        path: The PNG file to write.
    """
    columns = ["time_s", *(column for *_, curves in PANELS for column in curves)]
    table = np.fromiter(
        (
            (("", *SIDES).index(row["side"]), *(float(row[column]) for column in columns))
            for row in read_rows(results_directory / TRACK_FILE)
        ),
        np.dtype([(name, float) for name in ("side", *columns)]),
    )
    flip_times = [float(row["time_s"]) for row in read_rows(results_directory / FLIPS_FILE)]
    times = table["time_s"]

    figure = Figure(figsize=(11, 6), layout="constrained")
    side_axes, *panels = figure.subplots(4, sharex=True, height_ratios=[0.35, 2, 1, 2])
    edges = np.append(times, times[-1] + (np.diff(times).mean() if len(times) > 1 else 1))
    colormap = ListedColormap(np.array([(225, 225, 225), *PALETTE[1:]]) / 255)
    side_axes.pcolorfast(edges, [0, 1], table["side"][None], cmap=colormap, vmin=0, vmax=2)
    side_axes.set(yticks=[], ylabel="side", title=f"Flips: {len(flip_times)}")
    for label, name in enumerate(("not visible", *SIDES)):
        side_axes.plot([], [], "s", color=colormap(label), label=name)
    for axes, (y_label, y_max, curves) in zip(panels, PANELS, strict=True):
        for (column, name), (color, width) in zip(curves.items(), LINE_STYLES, strict=False):
            values = np.where(table["side"] > 0, table[column], np.nan)
            axes.plot(times, values, color=color, linewidth=width, label=name)
        if 0 < len(flip_times) <= MAX_FLIP_MARKERS:
            axes.vlines(flip_times, 0, y_max, colors="#d55e00", linestyles=":", label="flip")
        axes.set(ylabel=y_label, ylim=(-0.04 * y_max, 1.04 * y_max))
    for axes in (side_axes, *panels):
        axes.legend(loc="center left", bbox_to_anchor=(1, 0.5), frameon=False, fontsize="small")
    panels[-1].set(xlabel="time (s)", xlim=(edges[0], edges[-1]))
    figure.savefig(path, format="png", dpi=100)
