"""Metrics of a tracked clip, computed from the files that tracking wrote."""

from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from statistics import fmean

from coinkeras.data.datasets.clip import Clip
from coinkeras.data.masks import check_mask_size, read_labels
from coinkeras.data.track_results import FLIPS_FILE, TRACK_FILE, format_mask_name, read_rows
from coinkeras.errors import InputError
from coinkeras.evaluation.flip_metrics import FlipCounts, count_flips
from coinkeras.evaluation.mask_metrics import compute_boundary_accuracy, compute_region_similarity

# A side is reported with confidence if p_obverse is further than this from 0.5.
_CONFIDENT_MARGIN = 0.4


def score_clip(
    clip: Clip, results_directory: Path, prompt_frames: Collection[int]
) -> dict[str, float]:
    """Compare a results directory with the clip's ground truth.

    Args:
        clip: The ground truth.
        results_directory: The directory that tracking wrote.
        prompt_frames: Frame indices that are not scored.

    Returns:
        "J" and "F" and, where the ground truth allows, "side_accuracy", "confident_errors" (a
        fraction of the same frames), "flip_f1" and "tilt_error" (degrees).
    """
    rows = {int(row["frame"]): row for row in read_rows(results_directory / TRACK_FILE)}
    mask_frames = [index for index in clip.scored_frames if index not in prompt_frames]
    side_frames = [
        index
        for index in clip.side_scored_frames
        if clip.sides[index] and index not in prompt_frames
    ]
    if missing_frames := [index for index in mask_frames + side_frames if index not in rows]:
        raise InputError(
            f"{clip.video} ends before frame {missing_frames[0]} of its ground truth. "
            "Copy it again."
        )
    values: dict[str, list[float]] = {"J": [], "F": [], "side_accuracy": [], "confident_errors": []}
    for index in mask_frames:
        predicted = read_labels(results_directory / format_mask_name(index)) > 0
        truth = check_mask_size(
            clip.read_mask(index), f"The mask of frame {index}", predicted, clip.video
        )
        if clip.read_void:
            predicted &= ~clip.read_void(index)
        values["J"].append(compute_region_similarity(predicted, truth))
        values["F"].append(compute_boundary_accuracy(predicted, truth))
    for index in side_frames:
        side, p_obverse = rows[index]["side"], float(rows[index]["p_obverse"])
        is_confident = bool(side) and abs(p_obverse - 0.5) > _CONFIDENT_MARGIN
        values["side_accuracy"].append(side == clip.sides[index])
        values["confident_errors"].append(is_confident and side != clip.sides[index])
    if clip.has_flips:
        values["flip_f1"] = [count_clip_flips(clip, results_directory).f1]
    if clip.tilts:
        values["tilt_error"] = [
            abs(float(rows[index]["tilt_deg"]) - clip.tilts[index]) for index in side_frames
        ]
    return {name: fmean(column) for name, column in values.items() if column}


def count_clip_flips(clip: Clip, results_directory: Path) -> FlipCounts:
    """Match the flips in a results directory with the true ones.

    Args:
        clip: Ground truth whose `has_flips` is true.
        results_directory: The directory that tracking wrote.

    Returns:
        The numbers of true, reported and matched flips.
    """
    reported_frames = [int(row["frame"]) for row in read_rows(results_directory / FLIPS_FILE)]
    return count_flips(reported_frames, list(clip.sides.values()))


def average_scores(clip_scores: Iterable[Mapping[str, float]]) -> dict[str, float]:
    """Average each metric over the clips that have it.

    Args:
        clip_scores: Each clip's metrics by name.

    Returns:
        The means by name.
    """
    columns: dict[str, list[float]] = {}
    for scores in clip_scores:
        for name, value in scores.items():
            columns.setdefault(name, []).append(value)
    return {name: fmean(values) for name, values in columns.items()}
